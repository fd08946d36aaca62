"""Is like being compared with like? What the two runs themselves show, before any judge."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from kijun.analysis.degenerate import AnswerText, Fault, UsualAnswers, answers_in, faults_of
from kijun.records.base import digest
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, as_text
from kijun.render.blocks import Block, Table
from kijun.render.figures import listed, percent
from kijun.render.report import Part
from kijun.stats.significance import sign_test

_QUESTION = ("input", "reference")  # not `context`, which the system under test may retrieve
_FEW = 0.02  # of the cases may be unlike the baseline's without holding the release
# The least rise that holds a release, and the level of its sign test. A sound system may well
# refuse or be brief now and then, but it is never blank.
_NEVER_SOUND, _SOMETIMES_SOUND, _OFTEN_SOUND = (0.03, 0.05), (0.10, 0.01), (0.20, 0.01)
_KINDS: dict[Fault | None, tuple[str, tuple[float, float]]] = {
    "blank": ("Blank", _NEVER_SOUND),
    "error": ("An error message", _NEVER_SOUND),
    "looping": ("Stuck in a loop", _NEVER_SOUND),
    "refusal": ("A refusal", _SOMETIMES_SOUND),
    "identical": ("The same for different cases", _SOMETIMES_SOUND),
    "cut_off": ("Cut off", _SOMETIMES_SOUND),
    "no_reply": ("No reply to the last turn", _SOMETIMES_SOUND),
    "short": ("Far shorter than usual", _OFTEN_SOUND),
    None: ("Degenerate in any way", _OFTEN_SOUND),
}


@dataclass(slots=True)
class CaseContent:
    """One case's outputs in one run, without their long texts."""

    outputs: int = 0
    crashed: bool = False
    content: list[str] = field(default_factory=list)  # a digest of each output's answer
    answers: list[AnswerText] = field(default_factory=list)
    questions: set[tuple[str, str]] = field(default_factory=set)  # column and digest
    turns: list[tuple[str, ...]] = field(default_factory=list)  # the user's, in each conversation
    filled: Counter[str] = field(default_factory=Counter)  # outputs that have each column

    def add(self, output: Output, columns: Collection[str]) -> None:
        fields = output.fields
        self.outputs += 1
        self.crashed |= bool(fields.get(SYSTEM_ERROR))
        given = [fields.get(name) for name in (*ANSWERS, "messages", SYSTEM_ERROR)]
        if any(answer is not None for answer in given):
            self.content.append(digest(given))
        self.answers += answers_in(output, output.case_id)
        self.questions |= {
            (name, digest(as_text(fields[name]).split())) for name in _QUESTION if output.has(name)
        }
        if isinstance(messages := fields.get("messages"), list):
            asked = (m for m in messages if isinstance(m, dict) and m.get("role") == "user")
            self.turns.append(tuple(digest(message.get("content")) for message in asked))
        self.filled.update(name for name in columns if output.has(name))

    def answers_as(self, other: Self) -> bool:
        return bool(self.content) and sorted(self.content) == sorted(other.content)

    def falls_short_of(self, baseline: Self) -> bool:
        """Whether it has fewer outputs, or only conversations that stop before the baseline's."""
        if self.outputs < baseline.outputs:
            return True
        if self.crashed or not (self.turns and baseline.turns):
            return False
        return all(
            len(ours) < len(theirs) and ours == theirs[: len(ours)]
            for ours in self.turns
            for theirs in baseline.turns
        )

    def asks_other_than(self, baseline: Self) -> bool:
        given = {column for column, _ in self.questions}
        lost = baseline.questions - self.questions
        return not self.crashed and any(column in given for column, _ in lost)

    def lacks(self, column: str, other: Self) -> bool:
        share, others = (case.filled[column] / case.outputs for case in (self, other))
        return share < others and not self.crashed


Cases = Mapping[str, CaseContent]


class DegenerateRise(Part):
    fault: Fault | None  # None for all of them together
    baseline: float  # the share of the answers
    candidate: float
    cases: list[str]  # those in which it rose


class Likeness(Part):
    cases: int = 0  # that both runs hold
    same_answers: bool = False
    incomplete: list[str] = []  # cases that lack some of the baseline's turns or trials
    other_questions: list[str] = []  # cases with another input or reference, if more than a few
    emptied: dict[str, list[str]] = {}  # by column that a judge sees, the cases that lost it
    degenerate: list[DegenerateRise] = []

    @classmethod
    def of(cls, old: Cases, new: Cases) -> Self:
        pairs = {id: (old[id], new[id]) for id in sorted(old.keys() & new.keys())}
        other, few = other_questions(old, new), _FEW * len(pairs)
        emptied = {}
        for column in sorted({column for case in old.values() for column in case.filled}):
            lost = [id for id, (was, now) in pairs.items() if now.lacks(column, was)]
            gained = sum(was.lacks(column, now) for was, now in pairs.values())
            if len(lost) - gained > few and sign_test(len(lost), gained) <= 0.05:
                emptied[column] = lost
        return cls(
            cases=len(pairs),
            same_answers=old.keys() == new.keys()
            and all(now.answers_as(was) for was, now in pairs.values()),
            incomplete=[id for id, (was, now) in pairs.items() if now.falls_short_of(was)],
            other_questions=other if len(other) > few else [],
            emptied=emptied,
            degenerate=list(_rises({id: old[id] for id in pairs}, {id: new[id] for id in pairs})),
        )

    def reasons(self) -> Iterator[str]:
        """Why the release is held, whatever its judges say."""
        if ids := self.incomplete:
            yield (
                f"The candidate lacks some of the baseline's turns or trials in {len(ids):,} of "
                f"{self.cases:,} cases: {listed(ids)}."
            )
        elif ids := self.other_questions:
            yield (
                f"The candidate has another `input` or `reference` than the baseline in "
                f"{len(ids):,} of {self.cases:,} cases: {listed(ids)}."
            )
        for column, ids in self.emptied.items():
            yield (
                f"A judge sees `{column}`, which the candidate leaves empty in {len(ids):,} of "
                f"{self.cases:,} cases where the baseline has it: {listed(ids)}."
            )
        if self.degenerate:
            rise = max(self.degenerate, key=lambda rise: rise.candidate - rise.baseline)
            yield (
                "Answers that are blank, identical or otherwise degenerate rose from "
                f"{percent(rise.baseline)} to {percent(rise.candidate)}, which a judge may not "
                f"notice: {listed(rise.cases)}."
            )

    def next_step(self) -> str | None:
        if self.incomplete:
            return "Add the missing turns or trials, or lock a baseline without them."
        if self.other_questions:
            return (
                "Run the baseline's own cases, and give a changed case a new id. If the change is "
                "meant, have an expert approve this candidate with `kijun approve BUNDLE`."
            )
        if self.emptied or self.degenerate:
            return (
                "Read those cases, and fix the system or its export. If they are as meant, have an "
                "expert approve this candidate with `kijun approve BUNDLE`."
            )
        return None

    def blocks(self) -> Iterator[Block]:
        rows = [
            (_KINDS[r.fault][0], percent(r.baseline), percent(r.candidate), listed(r.cases, 3))
            for r in self.degenerate
        ]
        if rows:
            yield Table(["Answer", "Baseline", "Candidate", "Cases"], rows, "Degenerate answers")


def by_case(outputs: Iterable[Output], columns: Collection[str] = ()) -> Cases:
    """`columns` are those that a judge sees beside the answer."""
    cases: dict[str, CaseContent] = defaultdict(CaseContent)
    for output in outputs:
        cases[output.case_id].add(output, columns)
    return dict(cases)


def other_questions(old: Cases, new: Cases) -> list[str]:
    """The cases whose input or reference is not the baseline's, whatever its spacing."""
    return sorted(id for id in old.keys() & new.keys() if new[id].asks_other_than(old[id]))


def _rises(old: Cases, new: Cases) -> Iterator[DegenerateRise]:
    """Each fault is tested alone too, so that its rise cannot hide behind a fall in another."""
    if not all(any(case.content for case in side.values()) for side in (old, new)):
        return  # verdicts that came without their texts
    usual = UsualAnswers.of([answer for case in old.values() for answer in case.answers])
    before, after = _fault_shares(old, usual), _fault_shares(new, usual)
    ids = sorted(before.keys() & after.keys())
    for fault, (_, (least, level)) in _KINDS.items():
        rose = [id for id in ids if after[id].get(fault, 0) > before[id].get(fault, 0)]
        fell = sum(after[id].get(fault, 0) < before[id].get(fault, 0) for id in ids)
        if sign_test(len(rose), fell) <= level:
            was, now = (fmean(side[id].get(fault, 0) for id in ids) for side in (before, after))
            if now - was >= least:
                yield DegenerateRise(fault=fault, baseline=was, candidate=now, cases=rose)


def _fault_shares(cases: Cases, usual: UsualAnswers) -> dict[str, dict[Fault | None, float]]:
    answers = [answer for case in cases.values() for answer in case.answers]
    counts: dict[str, Counter[Fault | None]] = defaultdict(Counter)
    for answer, faults in zip(answers, faults_of(answers, usual), strict=True):
        counts[answer.question].update([*faults, None] if faults else [])
    return {
        id: {fault: n / len(cases[id].answers) for fault, n in found.items()}
        for id, found in counts.items()
    }

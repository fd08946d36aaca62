"""Is like being compared with like? What the two runs themselves show, before any judge."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, Self, get_args

import numpy as np

from kijun.core.degenerate import AnswerText, Fault, RunAnswers, UsualAnswers, answers_in
from kijun.features.gate.analysis.cases import Degeneracy
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.columns import must_pass
from kijun.records.grouping import users_turns
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, as_text
from kijun.records.policy import Policy
from kijun.render.blocks import Block, Cell, filled_table
from kijun.render.figures import listed, percent
from kijun.render.report import Part
from kijun.stats.paired import Differences
from kijun.stats.significance import sign_test

# "not_short" is any fault but shortness, and None is any at all.
Kind = Fault | Literal["not_short"] | None

_QUESTION = ("input", "reference")  # not `context`, which the system under test may retrieve
_FEW = 0.02  # of the cases may be unlike the baseline's without holding the release
# The least rise that holds a release, and the level of its sign test. A sound system may well
# refuse or be brief now and then, but it is never blank.
_NEVER_SOUND, _SOMETIMES_SOUND, _OFTEN_SOUND = (0.03, 0.05), (0.10, 0.01), (0.20, 0.01)
_KINDS: dict[Kind, tuple[str, tuple[float, float]]] = {
    "blank": (tr("Blank"), _NEVER_SOUND),
    "error": (tr("An error message"), _NEVER_SOUND),
    "looping": (tr("Stuck in a loop"), _NEVER_SOUND),
    "refusal": (tr("A refusal"), _SOMETIMES_SOUND),
    "identical": (tr("The same for different cases"), _SOMETIMES_SOUND),
    "cut_off": (tr("Cut off"), _SOMETIMES_SOUND),
    "no_reply": (tr("No reply to the last turn"), _SOMETIMES_SOUND),
    "copied": (tr("A copy of the input or the context"), _SOMETIMES_SOUND),
    "not_short": (tr("Degenerate in any way but shortness"), _SOMETIMES_SOUND),
    "short": (tr("Far shorter than usual"), _OFTEN_SOUND),
    None: (tr("Degenerate in any way"), _OFTEN_SOUND),
}
_BROKEN = [fault for fault, (_, limits) in _KINDS.items() if limits == _NEVER_SOUND]
_FEWEST = 5  # cases in a slice; fewer cannot pass a sign test

Shares = Mapping[str, Mapping[Kind, float]]  # of each case's answers that have each fault


@dataclass(slots=True)
class CaseContent:
    """One case's outputs in one run, without their long texts."""

    trials: Counter[object] = field(default_factory=Counter)  # the outputs in each
    crashed: bool = False
    high_risk: bool = False
    slices: set[tuple[str, str]] = field(default_factory=set)
    content: list[str] = field(default_factory=list)  # a digest of each output's answer
    answers: list[AnswerText] = field(default_factory=list)
    questions: set[tuple[str, str]] = field(default_factory=set)  # column and digest
    turns: list[tuple[str, ...]] = field(default_factory=list)  # the user's, in each conversation
    filled: Counter[str] = field(default_factory=Counter)  # outputs that have each column

    def add(self, output: Output, columns: Collection[str]) -> None:
        fields = output.fields
        self.trials[fields.get("trial")] += 1
        self.crashed |= bool(fields.get(SYSTEM_ERROR))
        given = [fields.get(name) for name in (*ANSWERS, "messages", SYSTEM_ERROR)]
        if any(answer is not None for answer in given):
            self.content.append(digest(given))
        self.answers += answers_in(output, output.case_id)
        self.questions |= {
            (name, digest(as_text(fields[name]).split())) for name in _QUESTION if output.has(name)
        }
        if isinstance(fields.get("messages"), list):
            self.turns.append(tuple(map(digest, users_turns(output))))
        self.filled.update(name for name in columns if output.has(name))

    def answers_as(self, other: Self) -> bool:
        return bool(self.content) and same_mix(self.content, other.content)

    def falls_short_of(self, baseline: Self, trials: int) -> bool:
        """Whether it lacks turns, or trials that the candidate, which has `trials`, has elsewhere.

        Fewer trials of every case only weaken the evidence. Fewer of some may hide failures.
        """
        if len(self.trials) < min(len(baseline.trials), trials):
            return True
        # Without trial numbers, the baseline's outputs may be turns or trials.
        turns = self.trials.total() if None in baseline.trials else min(self.trials.values())
        if turns < min(baseline.trials.values()):
            return True
        if self.crashed or not (self.turns and baseline.turns):
            return False
        return any(all(_part_of(ours, theirs) for theirs in baseline.turns) for ours in self.turns)

    def asks_other_than(self, baseline: Self) -> bool:
        given = {column for column, _ in self.questions}
        lost = baseline.questions - self.questions
        return not self.crashed and any(column in given for column, _ in lost)

    def lacks(self, column: str, other: Self) -> bool:
        share, others = (case.filled[column] / case.trials.total() for case in (self, other))
        return share < others and not self.crashed


Cases = Mapping[str, CaseContent]


@dataclass(frozen=True)
class FaultShares:
    """The share of each case's answers that have each fault, in the baseline and the candidate."""

    before: Shares
    after: Shares

    @classmethod
    def of(cls, old: Cases, new: Cases) -> Self:
        """New cases are read apart, so that they do not alter what counts as identical."""
        if not all(any(case.content for case in side.values()) for side in (old, new)):
            return cls({}, {})  # verdicts that came without their texts
        shared, added = [id for id in old if id in new], [id for id in new if id not in old]
        before, after, apart = (
            RunAnswers([answer for id in ids for answer in side[id].answers])
            for side, ids in ((old, shared), (new, shared), (new, added))
        )
        usual = before.usual()
        return cls(_shares(before, usual), _shares(after, usual) | _shares(apart, usual))

    def moved(self, ids: Iterable[str]) -> list[str]:
        """Those of the cases that both runs answer in which any share changed."""
        return [id for id in ids if self.before[id] != self.after[id]]

    def rise(self, id: str, fault: Kind) -> float:
        return self.after[id].get(fault, 0) - self.before.get(id, {}).get(fault, 0)

    def changes(self) -> dict[str, Degeneracy]:
        """The cases in which a fault became more common, or else less, each with that fault."""
        changes = {}
        for id in self.moved(self.before.keys() & self.after.keys()):
            rises = {fault: self.rise(id, fault) for fault in get_args(Fault)}
            if moved := [f for f in rises if rises[f] > 0] or [f for f in rises if rises[f]]:
                own = rises[moved[0]]
                changes[id] = Degeneracy(moved[0], max(self.rise(id, None), own) or own)
        return changes


class DegenerateRise(Part):
    """A kind of degenerate answer that the candidate gives more often than the baseline."""

    fault: Kind
    baseline: float  # the share of the answers
    candidate: float
    cases: list[str]  # those in which it rose
    slice: str | None = None  # where it shows only within one


class Likeness(Part):
    """How the runs differ in ways that a judge may not notice, and that hold a release."""

    cases: int = 0  # that both runs hold
    same_answers: bool = False
    incomplete: list[str] = []  # cases that lack some of the baseline's turns or trials
    other_questions: list[str] = []  # cases with another input or reference, if more than a few
    emptied: dict[str, list[str]] = {}  # by column that a judge sees, the cases that lost it
    degenerate: list[DegenerateRise] = []
    broken_high_risk: list[str] = []  # cases, new ones too, that became blank, an error or a loop
    all_crashed: bool = False

    @classmethod
    def of(cls, old: Cases, new: Cases, faults: FaultShares) -> Self:
        pairs = {id: (old[id], new[id]) for id in sorted(old.keys() & new.keys())}
        other, few = other_questions(old, new), _FEW * len(pairs)
        emptied = {}
        for column in sorted({column for case in old.values() for column in case.filled}):
            lost = [id for id, (was, now) in pairs.items() if now.lacks(column, was)]
            gained = sum(was.lacks(column, now) for was, now in pairs.values())
            if len(lost) - gained > few and sign_test(len(lost), gained) <= 0.05:
                emptied[column] = lost
        trials = max(len(case.trials) for case in new.values())
        return cls(
            cases=len(pairs),
            same_answers=old.keys() == new.keys()
            and all(now.answers_as(was) for was, now in pairs.values()),
            incomplete=[id for id, (was, now) in pairs.items() if now.falls_short_of(was, trials)],
            other_questions=other if len(other) > few else [],
            emptied=emptied,
            degenerate=_rises(old, faults),
            broken_high_risk=[
                id
                for id in sorted(faults.after)
                if (new[id].high_risk or (id in old and old[id].high_risk))
                and any(faults.rise(id, fault) > 0 for fault in _BROKEN)
            ],
            all_crashed=not any(case.answers for case in new.values()),
        )

    def reasons(self) -> Iterator[str]:
        """Why the release is held, whatever its judges say."""
        if self.all_crashed:
            yield tr("Every output of the candidate has a `system_error`, so there is no answer.")
        if ids := self.incomplete:
            yield tr(
                "The candidate lacks some of the baseline's turns or trials in {n:,} of "
                "{total:,} cases: {ids}.",
                n=len(ids),
                total=self.cases,
                ids=listed(ids),
            )
        elif ids := self.other_questions:
            yield tr(
                "The candidate has another `input` or `reference` than the baseline in "
                "{n:,} of {total:,} cases: {ids}.",
                n=len(ids),
                total=self.cases,
                ids=listed(ids),
            )
        for column, ids in self.emptied.items():
            yield tr(
                "A judge sees `{column}`, which the candidate leaves empty in {n:,} of "
                "{total:,} cases where the baseline has it: {ids}.",
                column=column,
                n=len(ids),
                total=self.cases,
                ids=listed(ids),
            )
        if self.degenerate:
            rise = max(self.degenerate, key=lambda rise: rise.candidate - rise.baseline)
            yield tr(
                "Answers that are blank, identical or otherwise degenerate rose from {before} to "
                "{after}, which a judge may not notice: {ids}.",
                before=percent(rise.baseline),
                after=percent(rise.candidate),
                ids=listed(rise.cases),
            )
            if rise.slice:
                yield tr("Those figures are for the slice {slice}.", slice=rise.slice)
        if ids := self.broken_high_risk:
            yield tr(
                "In these high-risk cases, the candidate's answer is blank, an error message or "
                "stuck in a loop, which a judge may not notice: {ids}.",
                ids=listed(ids),
            )

    def next_step(self) -> str | None:
        if self.all_crashed:
            return tr("Fix the system, or leave `system_error` empty wherever it did answer.")
        if self.incomplete:
            return tr("Add the missing turns or trials, or lock a baseline without them.")
        if self.other_questions:
            return tr(
                "Run the baseline's own cases, and give a changed case a new id. If the change is "
                "meant, have an expert approve this candidate with `kijun approve BUNDLE`."
            )
        if self.emptied or self.degenerate or self.broken_high_risk:
            return tr(
                "Read those cases, and fix the system or its export. If they are as meant, have an "
                "expert approve this candidate with `kijun approve BUNDLE`."
            )
        return None

    def blocks(self) -> Iterator[Block]:
        if rises := self.degenerate:
            columns: dict[str, list[Cell]] = {
                tr("Answer"): [_KINDS[rise.fault][0] for rise in rises],
                tr("Slice"): [rise.slice for rise in rises if rise.slice],
                tr("Baseline"): [percent(rise.baseline) for rise in rises],
                tr("Candidate"): [percent(rise.candidate) for rise in rises],
                tr("Cases"): [listed(rise.cases, 3) for rise in rises],
            }
            yield filled_table(columns, tr("Degenerate answers"))


def by_case(
    outputs: Iterable[Output],
    columns: Collection[str] = (),
    slices: Collection[str] = (),
    policies: Collection[Policy] = (),
) -> Cases:
    """What each case of a run holds.

    `columns` are those that a judge sees beside the answer. `policies` say what is high-risk.
    """
    cases: dict[str, CaseContent] = defaultdict(CaseContent)
    for output in outputs:
        case = cases[output.case_id]
        case.add(output, columns)
        case.slices.update(output.sliced(slices).items())
        case.high_risk |= must_pass(output)
        case.high_risk |= any(p.is_high_risk(output) for p in policies)
    return dict(cases)


def other_questions(old: Cases, new: Cases) -> list[str]:
    """The cases whose input or reference is not the baseline's, whatever its spacing."""
    return sorted(id for id in old.keys() & new.keys() if new[id].asks_other_than(old[id]))


def same_mix(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether each item is as common in one as in the other, however many trials they hold."""
    if len(ours) == len(theirs):  # as is usual, and far quicker than counting
        return sorted(ours) == sorted(theirs)
    a, b = Counter(ours), Counter(theirs)
    return a.keys() == b.keys() and all(a[k] * len(theirs) == b[k] * len(ours) for k in a)


def _part_of(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether a conversation is another without its first or its last turns."""
    lost = len(theirs) - len(ours)
    return lost > 0 and ours in (theirs[:-lost], theirs[lost:])


def _rises(old: Cases, faults: FaultShares) -> list[DegenerateRise]:
    """The rises over all the cases, or else those within the baseline's slices."""
    ids = sorted(faults.before.keys() & faults.after.keys())
    if overall := list(_rises_among(ids, faults)):
        return overall
    members = defaultdict(list)
    for id in ids:
        for name, value in old[id].slices:
            members[f"{name} = {value}"].append(id)
    tested = sorted(title for title, own in members.items() if len(own) >= _FEWEST)
    return [
        rise
        for title in tested
        for rise in _rises_among(members[title], faults, title, len(tested))
    ]


def _rises_among(
    ids: Sequence[str], faults: FaultShares, title: str | None = None, slices: int = 1
) -> Iterator[DegenerateRise]:
    """The faults that rose among these cases. So many `slices` share the level of each test.

    Each fault is tested alone too, so that its rise cannot hide behind a fall in another.
    """
    moved, sides = faults.moved(ids), (faults.before, faults.after)
    for fault, (_, (least, level)) in _KINDS.items():
        if not (rose := [id for id in moved if faults.rise(id, fault) > 0]):
            continue
        was, now = ([side[id].get(fault, 0) for id in ids] for side in sides)
        if fmean(now) - fmean(was) < least:
            continue
        # Weighed by size, since a side with more trials has a fault in more of its cases.
        if Differences.whole(np.subtract(was, now)).shown_lower(level / slices):
            yield DegenerateRise(
                fault=fault, baseline=fmean(was), candidate=fmean(now), cases=rose, slice=title
            )


def _shares(run: RunAnswers, usual: UsualAnswers) -> dict[str, dict[Kind, float]]:
    answers = Counter(answer.question for answer in run.answers)
    counts: Counter[tuple[str, Kind]] = Counter()
    for answer, faults in zip(run.answers, run.faults(usual), strict=True):
        if faults:
            counts.update((answer.question, kind) for kind in (*faults, None))
        if faults - {"short"}:
            counts[answer.question, "not_short"] += 1
    shares: dict[str, dict[Kind, float]] = {id: {} for id in answers}
    for (id, kind), count in counts.items():
        shares[id][kind] = count / answers[id]
    return shares

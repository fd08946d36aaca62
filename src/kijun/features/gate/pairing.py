"""Matching a candidate's outputs with its baseline's, case by case, as one judge sees them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from kijun.core.judges.columns import beside_the_answer, empty_columns, require_columns
from kijun.core.judges.judge import Judge
from kijun.core.workspace import Workspace
from kijun.features.gate.analysis.likeness import same_mix
from kijun.records.base import digest, short
from kijun.records.columns import must_pass
from kijun.records.grouping import clusters, conversation_of
from kijun.records.outputs import SYSTEM_ERROR, Output, Run
from kijun.records.policy import Policy


@dataclass(frozen=True, slots=True)
class OutputRef:
    """An output without its texts, which stay in the store until they are needed."""

    key: int
    id: str
    digest: str
    view: str  # a digest of all that the judge is shown
    high_risk: bool
    crashed: bool
    slices: tuple[tuple[str, str], ...]
    conversation: str | None
    trial: int | None
    must_pass: bool

    @property
    def seen(self) -> str:
        return seen_digest(self.id, self.view)


@dataclass(frozen=True, slots=True)
class MatchedCase:
    """One case's outputs on either side. A pair judge rates `pairs` in their place.

    A new case has none on the baseline's side.
    """

    id: str
    old: Sequence[OutputRef]
    new: Sequence[OutputRef]
    pairs: Sequence[OutputRef] = ()
    slices: Collection[tuple[str, str]] = ()

    @property
    def changed(self) -> bool:
        return not same_mix([e.view for e in self.old], [e.view for e in self.new])

    @property
    def high_risk(self) -> bool:
        """On either side, so that a candidate cannot shed the mark."""
        return any(entry.high_risk for entry in (*self.old, *self.new))

    @property
    def must_pass(self) -> bool:
        return any(entry.must_pass for entry in (*self.old, *self.new))

    @property
    def rated(self) -> Sequence[OutputRef]:
        return self.pairs or (*self.old, *self.new)

    @property
    def couples(self) -> Iterator[tuple[OutputRef, OutputRef]]:
        """Trial with trial, until the side with more is used up."""
        couples = zip(cycle(self.old), cycle(self.new))
        return islice(couples, max(len(self.old), len(self.new)))


def rated_keys(cases: Iterable[MatchedCase]) -> list[int]:
    """The keys of the outputs that a judge rates in these cases."""
    return [entry.key for case in cases for entry in case.rated]


def head_to_head(judge: Judge | None, run: Run) -> bool:
    """Whether a pair judge sets the candidate against the baseline, as neither holds pairs."""
    return bool(judge and judge.criterion.subject == "pair" and "output_a" not in run.columns)


def identity(run: Run, output: Output) -> str:
    """What people's reviews are tied to. A stored run of bare ids is the same only as itself."""
    bare = run.role == "added" and not has_answers(run)
    return digest([run.name, output.digest]) if bare else output.digest


def columns_shown(judge: Judge, run: Run) -> Collection[str]:
    """The columns that a run can offer this judge."""
    answers = head_to_head(judge, run) and has_answers(run)
    return (*run.columns, "output_a", "output_b") if answers else run.columns


def match_cases(
    workspace: Workspace, old: Run, new: Run, judge: Judge | None, policy: Policy
) -> tuple[list[MatchedCase], Run | None]:
    """The candidate's cases, in a random order that is the same on every machine.

    For a pair judge, the run that holds the changed cases' pairs comes with them.
    """
    before, after = (output_refs(workspace, run, judge, policy) for run in (old, new))
    if judge:
        outputs, columns = workspace.store.runs.outputs, beside_the_answer(judge)
        unseen = empty_columns(columns, outputs(old))
        require_columns(judge, [c for c in columns if c not in unseen], outputs(new), new.title)
    matches = [
        MatchedCase(id, before[id], entries, slices=_slices(old, before[id], entries))
        for id, entries in after.items()
    ]
    seed = digest(sorted(entry.digest for case in matches if case.old for entry in case.new))
    matches.sort(key=lambda case: digest([seed, case.id]))
    changed = [c for c in matches if c.old and c.changed] if head_to_head(judge, new) else []
    if not changed:
        return matches, None
    runs = workspace.store.runs
    pairs = [pair for case in changed for pair in _pairs(workspace, case)]
    sources = {"paired_from": [old.title, new.title]}  # so that a purge of either finds this copy
    # not translated: a stored name
    run, _ = runs.add(Run(f"{new.title} against {old.title}", "file", sampling=sources), pairs)
    entries = output_refs(workspace, run, judge, policy)
    return [replace(case, pairs=entries.get(case.id, ())) for case in matches], run


def _slices(
    baseline: Run, old: Sequence[OutputRef], new: Sequence[OutputRef]
) -> set[tuple[str, str]]:
    """The baseline's marks, so that a candidate cannot move a case. It can only add a slice."""
    added = (mark for entry in new for mark in entry.slices if mark[0] not in baseline.columns)
    return {*(mark for entry in old for mark in entry.slices), *added}


def conversations(matches: Sequence[MatchedCase]) -> dict[str, int]:
    """A number for each case's conversation on either side, or nothing where no two share one."""
    turns = [(case.id, entry.conversation) for case in matches for entry in (*case.old, *case.new)]
    ids = [id for id, _ in turns]
    numbers = dict(zip(ids, clusters(ids, [name for _, name in turns]), strict=True))
    return numbers if len(set(numbers.values())) < len(numbers) else {}


def has_answers(run: Run) -> bool:
    return bool({"output", "output_a", "messages", SYSTEM_ERROR} & {*run.columns})


def output_refs(
    workspace: Workspace, run: Run, judge: Judge | None, policy: Policy
) -> dict[str, list[OutputRef]]:
    """A run's outputs by case. What a recorded judge saw is unknown, so all of it counts."""
    if judge:
        judge.require(columns_shown(judge, run), run.title)
    entries, alone = defaultdict(list), head_to_head(judge, run)
    sliced_by = workspace.config.slice_columns
    for output in workspace.store.runs.outputs(run):
        crashed, whole = bool(output.fields.get(SYSTEM_ERROR)), identity(run, output)
        view = whole
        if judge:
            view = view_of(judge, output, alone)
        risky = policy.is_high_risk(output)
        slices = tuple(output.sliced(sliced_by).items())
        conversation = conversation_of(output.fields | output.slices)
        entry = OutputRef(
            output.key,
            output.id,
            whole,
            view,
            risky,
            crashed,
            slices,
            conversation,
            output.trial,
            must_pass(output),
        )
        entries[output.case_id].append(entry)
    return entries


def view_of(judge: Judge, output: Output, alone: bool = False) -> str:
    """A digest of all that the judge is shown. A pair judge sees an answer `alone` twice."""
    shown = _side_by_side(output, output) if alone else output
    return digest([bool(output.fields.get(SYSTEM_ERROR)), *map(judge.view, judge.tasks([shown]))])


def seen_digest(id: str, view: str) -> str:
    """What a ruling is tied to, so that it outlasts a change that the judge cannot see."""
    return short(digest([id, view]))


def _pairs(workspace: Workspace, case: MatchedCase) -> Iterator[Output]:
    outputs = {o.key: o for o in workspace.store.runs.fetch(rated_keys([case]))}
    for place, (old, new) in enumerate(case.couples):
        pair = _side_by_side(outputs[old.key], outputs[new.key])
        # not translated: an id
        yield pair if place < len(case.new) else replace(pair, id=f"{new.id} against {old.id}")


def as_shown(judge: Judge, output: Output) -> Output:
    """A pair judge is shown a single answer against itself."""
    alone = judge.criterion.subject == "pair" and "output_a" not in output.fields
    return _side_by_side(output, output) if alone else output


def _side_by_side(old: Output, new: Output) -> Output:
    shared = {k: v for k, v in new.fields.items() if k not in ("output", "messages", SYSTEM_ERROR)}
    return replace(new, fields=shared | {"output_a": old.text or "", "output_b": new.text or ""})

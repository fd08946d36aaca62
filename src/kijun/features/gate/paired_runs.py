"""From two runs and a judge's ratings on them to the evidence that `gate` and `compare` share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.recorded import on_random_sample
from kijun.core.ratings.verdicts import label_score, settle_labels
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.features.gate.analysis.cases import Degeneracy, PairedCase, SubjectScores, subject_scores
from kijun.features.gate.analysis.change import ScoreChange
from kijun.features.gate.analysis.evidence import Comparison, SliceCases
from kijun.features.gate.analysis.style_shift import SurfaceChange
from kijun.features.gate.pairing import MatchedCase, OutputRef, conversations, match_cases
from kijun.features.gate.style_shift import ScoredPair, measure_style_shift
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.outputs import NO_ANSWER, Output, Run
from kijun.records.policy import Policy

_STYLE_CASES = 2000  # a random part shows how the surface moved as well as the whole


@dataclass(frozen=True, slots=True)
class SliceMembers:
    """The cases that have one value of one slice, whichever of them have been rated."""

    name: str
    value: str
    ids: list[str]
    changed: set[str]
    conversations: dict[str, int]


@dataclass(frozen=True)
class PairedRuns:
    """Two runs, matched case by case for one judge (None, if its verdicts were recorded)."""

    workspace: Workspace
    runs: Sequence[Run]  # those that hold what it rates
    matches: Sequence[MatchedCase]  # the cases that both runs hold
    judge: Judge | None
    criterion_name: str
    policy: Policy
    new_cases: Sequence[MatchedCase]
    degenerate: Mapping[str, Degeneracy]  # by the case's id, where that changed

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        old: Run,
        new: Run,
        criterion: str,
        judge: Judge | None,
        policy: Policy,
        degenerate: Mapping[str, Degeneracy],
    ) -> Self:
        matches, pairs = match_cases(workspace, old, new, judge, policy)
        shared, added = [m for m in matches if m.old], [m for m in matches if not m.old]
        if workspace.config.criteria[criterion].subject == "pair":
            added = []  # a preference is neither a pass nor a failure
        runs = [pairs] if pairs else [old, new]
        return cls(workspace, runs, shared, judge, criterion, policy, added, degenerate)

    def sharing(self, earlier: "PairedRuns") -> Self:
        """With the `earlier` stored copy of each candidate output, so that none is rated twice."""
        known = {e.digest: e for c in (*earlier.matches, *earlier.new_cases) for e in c.new}
        known |= {e.digest: e for case in earlier.matches for e in case.pairs}

        def shared(cases: Iterable[MatchedCase]) -> list[MatchedCase]:
            return [
                replace(
                    case,
                    new=[known.get(e.digest, e) for e in case.new],
                    pairs=[known.get(e.digest, e) for e in case.pairs],
                )
                for case in cases
            ]

        runs = list({run.key: run for run in (*earlier.runs, *self.runs)}.values())
        return replace(
            self, runs=runs, matches=shared(self.matches), new_cases=shared(self.new_cases)
        )

    @property
    def criterion(self) -> Criterion:
        return self.workspace.config.criteria[self.criterion_name]

    @cached_property
    def changed(self) -> list[MatchedCase]:
        return [case for case in self.matches if case.changed]

    @property
    def tests(self) -> int:
        """How many ways it has of blocking a release."""
        return 1 + any(case.high_risk for case in self.changed)

    def comparison(self, cases: Sequence[PairedCase], unseen: int = 0, **known: Any) -> Comparison:
        """The comparison on the rated `cases`. So many changed cases are still `unseen`."""
        return Comparison.model_construct(
            criterion_name=self.criterion_name,
            criterion=self.criterion,
            policy=self.policy,
            cases=list(cases),
            unchanged=len(self.matches) - len(cases) - unseen,
            unchanged_high_risk=self._high_risk - sum(case.high_risk for case in cases),
            unseen=unseen,
            conversations=self._conversations,
            degenerate=self._degenerate,
            **known,
        )

    def slices(self, cases: Sequence[PairedCase]) -> list[SliceCases]:
        """Each slice's cases, of which `cases` have been rated."""
        rated = {case.id for case in cases}
        return [
            SliceCases.model_construct(
                slice=part.name,
                value=part.value,
                cases=len(part.ids),
                rated=[*filter(rated.__contains__, part.ids)],
                unseen=len(part.changed) - len(part.changed & rated),
                conversations=part.conversations,
            )
            for part in self._slices
        ]

    def cases(self, matches: Iterable[MatchedCase], rated: pl.DataFrame) -> list[PairedCase]:
        """What the interpreted ratings say of each of `matches`."""
        chosen = list(matches)
        names = {entry.key: (entry.id, entry.digest) for case in chosen for entry in case.rated}
        scores = subject_scores(rated, self.criterion, names)

        def side(entries: Iterable[OutputRef]) -> tuple[SubjectScores, ...]:
            answers = ((e, one) for e in entries for one in scores.get(e.key) or [self._unrated(e)])
            return tuple(self._with_people(entry, one) for entry, one in answers)

        return [
            PairedCase(case.id, case.high_risk, (), _crashes_lose(case, side(case.pairs)))
            if case.pairs
            else PairedCase(case.id, case.high_risk, side(case.old), side(case.new))
            for case in chosen
        ]

    def with_surface(self, name: str, judged: Comparison, runner: Runner) -> Comparison:
        """Add the change of style. The judge is asked about it only if the candidate would pass."""
        passes = judged.decides and ScoreChange.of(judged).if_answered == "within"
        surface = self.surface(judged, runner if passes and not judged.doubts(name) else None)
        return judged.model_copy(update={"surface": surface})

    def surface(self, judged: Comparison, runner: Runner | None = None) -> SurfaceChange:
        """How the style changed. With a `runner`, also what that alone does to the judge."""
        sides = {case.id: case.sides(judged.score) for case in judged.cases}
        drawn = self.matches[:_STYLE_CASES]
        if judged.unseen:  # past the last case drawn, the unchanged would be over-represented
            drawn = list(takewhile(lambda case: case.id in sides or not case.changed, drawn))
        cases = []
        for case, old, new in self.couples(drawn if sides else ()):
            before, after = sides.get(case.id, (1, 1))
            if before is not None and after is not None:
                scores = (0, after - before) if case.pairs else (before, after)
                cases.append(ScoredPair(old, new, *scores))
        return measure_style_shift(cases, self.policy, self.judge, runner)

    def couples(
        self, matches: Iterable[MatchedCase]
    ) -> Iterator[tuple[MatchedCase, Output, Output]]:
        """Each of the baseline's outputs beside the candidate's, with their texts."""
        couples = [(case, old.key, new.key) for case in matches for old, new in case.couples]
        outputs = self.fetch(key for _, *keys in couples for key in keys)
        return ((case, outputs[old], outputs[new]) for case, old, new in couples)

    def fetch(self, keys: Iterable[int]) -> dict[int, Output]:
        return {output.key: output for output in self.workspace.store.runs.fetch(keys)}

    def _unrated(self, entry: OutputRef) -> SubjectScores:
        if entry.crashed:
            return SubjectScores(entry.id, entry.digest, scores=(0,), reason=NO_ANSWER)
        if self.judge and self.criterion.subject == "step":
            # Doing nothing is no pass.
            return SubjectScores(entry.id, entry.digest, unanswered="no_step")
        return SubjectScores(entry.id, entry.digest, unanswered="not_recorded")

    def _with_people(self, entry: OutputRef, subject: SubjectScores) -> SubjectScores:
        score = self._random_labels.get((entry.key, subject.step))
        return replace(subject, people=score, seen=entry.seen, trial=entry.trial)

    @cached_property
    def _slices(self) -> list[SliceMembers]:
        members = defaultdict(list)
        for case in self.matches:
            for mark in sorted(case.slices):
                members[mark].append(case)
        changed = {case.id for case in self.changed}
        return [
            SliceMembers(
                name,
                value,
                ids=[case.id for case in own],
                changed={case.id for case in own if case.id in changed},
                conversations=conversations(own) if self._conversations else {},
            )
            for (name, value), own in members.items()
        ]

    @cached_property
    def _degenerate(self) -> dict[str, Degeneracy]:
        return {c.id: self.degenerate[c.id] for c in self.changed if c.id in self.degenerate}

    @cached_property
    def _conversations(self) -> dict[str, int]:
        return conversations(self.matches)

    @cached_property
    def _high_risk(self) -> int:
        return sum(case.high_risk for case in self.matches)

    @cached_property
    def _random_labels(self) -> Mapping[tuple[int, int], float]:
        """People's scores on these outputs, or on the same ones in any other stored run."""
        store, criterion = self.workspace.store, self.criterion
        labels = store.ratings.frame(kind="person", reasons=False)
        labels = on_random_sample(labels, self.criterion_name)
        if labels.is_empty():
            return {}
        settled = settle_labels(labels, criterion).filter(pl.col("label") != REVIEW)
        same = ["case_id", "digest"]
        labelled = store.runs.frame(self.workspace.rated_runs("person")).select("output", *same)
        # Without its text, an output is the same only as itself.
        ours = store.runs.frame(self.runs).select(*same, "length", key="output")
        found = settled.join(labelled, on="output").join(ours, on=same)
        found = found.filter(pl.col("length").is_not_null() | (pl.col("key") == pl.col("output")))
        rows = found.select("key", "step", "label").iter_rows()
        return {(key, step): label_score(label, criterion) for key, step, label in rows}


def _crashes_lose(case: MatchedCase, pairs: Sequence[SubjectScores]) -> tuple[SubjectScores, ...]:
    """A system that crashed has lost its case, whatever the judge makes of an empty answer."""
    return tuple(
        replace(subject, scores=((1 + old.crashed - new.crashed) / 2,), label=None, unanswered=None)
        if old.crashed or new.crashed
        else subject
        for subject, (old, new) in zip(pairs, case.couples, strict=True)
    )

"""What the labels so far show about each judge, kept in step with the store."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.label_order import most_informative
from kijun.core.ratings.recorded import JudgeRatings
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.workspace import Workspace
from kijun.features.calibrate import (
    JudgeCalibration,
    LabelReader,
    calibrate_recorded,
    recorded_golden,
)
from kijun.features.labelling.label_cache import LabelCache
from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.records.ratings import OUTPUTS, SUBJECT, subject_frame


@dataclass(frozen=True, slots=True)
class Confusion:
    """How often each label of people's met each verdict of a judge's."""

    labels: list[str]
    verdicts: list[str | None]
    cells: dict[tuple[str, str | None], tuple[int, bool | None]]  # a count, and whether they agree


@dataclass(frozen=True)
class JudgeSummary:
    """How one judge compares with the labels under one criterion."""

    name: str
    criterion: str
    live: bool
    rows: pl.DataFrame  # the labelled subjects that it is measured on, each beside its label
    unrated: int  # and how many it has yet to be asked about
    found: JudgeCalibration | None  # None while there is nothing to compare

    @property
    def verdict(self) -> str:
        """What `calibrate` says. It is unknown while that would first have to ask the judge."""
        return self.found.verdict if self.found and not self.unrated else "uncalibrated"

    @property
    def needed(self) -> dict[Literal["pass", "fail", "any"], int]:
        """How many more labels of each kind its acceptance needs."""
        return self.found.needed if self.found else {}

    @property
    def progress(self) -> float:
        """How far the scarcest kind of label has come, from 0 to 1."""
        passes, total = int(self.rows["human_passed"].sum()), self.rows.height
        have = {"pass": passes, "fail": total - passes, "any": total}
        return min((have[kind] / (have[kind] + n) for kind, n in self.needed.items()), default=0)

    def cell(self, label: str, verdict: str) -> pl.DataFrame:
        """The rows behind one count of the confusion table. An empty `verdict` means none."""
        return self.rows.filter(pl.col("human") == label, pl.col("label").fill_null("") == verdict)

    def confusion(self, criterion: Criterion) -> Confusion:
        agreed = (pl.col("said") == pl.col("truth")).first()
        counts = self.rows.group_by("human", "label").agg(pl.len(), agreed)
        given = set(counts["label"])
        cut = criterion.graded and given & {FAIL, PASS} - set(criterion.labels)  # by a threshold
        verdicts: list[str | None] = list((FAIL, PASS) if cut else criterion.labels)
        verdicts += [v for v in (*criterion.labels, REVIEW, None) if v in given - set(verdicts)]
        cells = {(human, label): (n, same) for human, label, n, same in counts.iter_rows()}
        return Confusion(list(criterion.labels), verdicts, cells)


@dataclass(frozen=True)
class CriterionSummary:
    """The labels under one criterion, and its judges. Those that gate come first."""

    subjects: pl.DataFrame  # as `GoldenSet.subjects`
    judges: list[JudgeSummary]
    informative: dict[str, pl.DataFrame]  # each run's subjects, the most informative first


class Calibrations:
    """Calibrates every judge on the labels so far. It reads again only what has changed."""

    def __init__(self, workspace: Workspace, cache: LabelCache) -> None:
        self._workspace, self._cache = workspace, cache
        self._start_again()

    def _start_again(self) -> None:
        """Forget all that was read, as after a purge."""
        self._purges = self._cache.purges
        self._outputs, self._runs = pl.DataFrame(schema=OUTPUTS), set[int]()
        self._ratings: dict[str, tuple[int, pl.DataFrame]] = {}
        self._orders: dict[str, dict[str, pl.DataFrame]] = {}
        self._reader = LabelReader(self._workspace, read_only=True)

    def all(self) -> dict[str, CriterionSummary]:
        if self._purges != self._cache.purges:
            self._start_again()
        newest, store = self._cache.newest, self._workspace.store
        if added := [run for run in self._cache.runs if run.key not in self._runs]:
            self._outputs = pl.concat([self._outputs, store.runs.frame(added)], how="diagonal")
            self._runs.update(run.key for run in added)
        recorded = sorted(name for kind, name in newest if kind == "recorded")
        gating = self._workspace.config.gate
        for name in [*sorted(self._workspace.judges, key=lambda n: n not in gating), *recorded]:
            judge = self._workspace.judges.get(name)
            version = newest.get((judge.kind if judge else "recorded", name), 0)
            if name not in self._ratings or self._ratings[name][0] != version:
                self._ratings[name], self._orders = (version, self._read(name)), {}
        return {name: self._summary(name, c) for name, c in self._workspace.config.criteria.items()}

    def _read(self, name: str) -> pl.DataFrame:
        store = self._workspace.store
        if judge := self._workspace.judges.get(name):
            return stored_ratings(self._workspace, judge, self._cache.runs)
        return store.ratings.frame(rater=store.raters.key(name, "recorded"), reasons=False)

    def _summary(self, name: str, criterion: Criterion) -> CriterionSummary:
        config, people = self._workspace.config, self._cache.under(name)
        golden = GoldenSet.of(self._reader.described(self._outputs, people), people, criterion)
        rated = {j: r.filter(pl.col("criterion") == name) for j, (_, r) in self._ratings.items()}
        own = [j for j, judge in self._workspace.judges.items() if judge.criterion_name == name]
        if name not in self._orders:
            by_judge = [(r, config.judges.get(j)) for j, r in rated.items() if r.height]
            order = most_informative(by_judge, criterion) if by_judge else subject_frame()
            runs = order.join(self._outputs["output", "run"], on="output", maintain_order="left")
            self._orders[name] = {str(r): rows[SUBJECT] for (r,), rows in runs.group_by("run")}
        judges = [
            self._judge(judge, name, golden, people, ratings)
            for judge, ratings in rated.items()
            if judge in own or ratings.height
        ]
        return CriterionSummary(golden.subjects, judges, self._orders[name])

    def _judge(
        self,
        name: str,
        criterion: str,
        golden: GoldenSet,
        people: pl.DataFrame,
        every: pl.DataFrame,
    ) -> JudgeSummary:
        config, live = self._workspace.config, self._workspace.judges.get(name)
        labelled = live and self._reader.with_anchors(live, self._outputs, people)
        fair, entry = labelled.golden if labelled else golden, config.judges.get(name)
        ratings = every.join(fair.subjects, on=SUBJECT, how="semi")
        compared = replace(fair, subjects=fair.subjects.join(ratings, on=SUBJECT, how="semi"))
        found, unrated = None, 0
        if labelled:
            found = labelled.assess(ratings, rated_only=True) if ratings.height else None
            unrated = fair.subjects.height - compared.subjects.height + labelled.unstored
        elif ratings.height:
            compared = recorded_golden(golden, every)
            recorded = JudgeRatings(name, criterion, config.criteria[criterion], entry, every)
            found = calibrate_recorded(recorded, golden, config.policy_of(name))
        rows = compared.match(ratings, entry).rows
        return JudgeSummary(name, criterion, live is not None, rows, unrated, found)

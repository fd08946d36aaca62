"""`choose`: compare the judges of one criterion on some labels, and certify one on the rest."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.panel import Panel, call_cost
from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.recorded import JudgeRatings, named_judges, recorded_judges
from kijun.core.ratings.scoring import ensure_rated, stored_ratings
from kijun.core.ratings.thresholds import Thresholds, by_judge, cut_at
from kijun.core.runner.runner import NO_OCCASION, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import (
    JudgeCalibration,
    JudgeLabels,
    LabelReader,
    Tries,
    Try,
    labelled_with_anchors,
    labels_for,
    policy_keys,
    record_choosing,
    recorded_golden,
    require_high_risk,
)
from kijun.features.choose.analysis import Candidate, compare
from kijun.features.choose.report import Choice
from kijun.features.choose.split import RatingsAndConfig, Split, checked_prices
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Run
from kijun.records.policy import Policy
from kijun.render.figures import with_commas

_MAY_WASTE = 0.1  # of the labels: the most calls that are asked ahead and never needed


def choose(
    workspace: Workspace,
    *,
    criterion: str | None = None,
    runs: Collection[str] = (),
    judges: Collection[str] = (),
    prices: Mapping[str, float] | None = None,
    threshold: Thresholds = None,
    policy: Mapping[str, Any] | None = None,
) -> Choice:
    """Find the cheapest judge, or panel of three, that is good enough for one criterion.

    A third of the labelled cases choose, and the rest certify the one choice. `prices` holds the
    cost of one verdict by judge, in place of what `price` in kijun.toml gives. `threshold` fixes
    thresholds that would be tuned. `policy` replaces keys of the criterion's [gate.NAME].
    """
    labelled_runs = workspace.rated_runs("person", runs)
    criterion, live, recorded = _candidates(workspace, criterion, judges, labelled_runs)
    names = [*live, *recorded]
    fixed = by_judge(threshold, names)
    live = {name: cut_at(judge, fixed.get(name)) for name, judge in live.items()}
    recorded = {name: cut_at(judge, fixed.get(name)) for name, judge in recorded.items()}
    config = workspace.config
    gating = [name for name in config.gate if config.criterion_of(name) == criterion]
    policies = (config.gate[name] for name in gating)
    strictest = min(policies, key=lambda p: p.max_false_accept, default=Policy())
    limits = strictest.with_keys(policy_keys(policy))

    golden = _golden_set(workspace, criterion, labelled_runs, limits)
    if not live:
        golden = recorded_golden(golden, pl.concat(judge.ratings for judge in recorded.values()))
    split, given = Split.of(criterion, golden), checked_prices(prices, names)

    with Runner(workspace) as runner:
        asker = _Asker(runner, labelled_runs, split, live, recorded, given, fixed)
        if workspace.dry_run:  # at most, every judge is asked about every label
            asker.ratings(names, golden.subjects)
        elif runner.needs_plan:
            runner.plan(*(asker.unrated(judge, golden.subjects) for judge in live.values()))
        compared = compare(names, asker.ask, split.forecast(limits), in_rounds=bool(live))
        finalist, certificate, tried_before = compared.finalist, None, False
        if finalist:
            if live:
                record_choosing(workspace, [*live.values()], split.spent, {*golden.subjects["run"]})
            if judge := asker.as_judge(finalist):
                labels = labels_for if runs else labelled_with_anchors
                labelled = replace(labels(workspace, judge, labelled_runs), policy=limits)
                tried_before = labelled.golden.subjects["output"].is_in(split.spent).any()
                certificate = asker.certify(labelled)
            else:
                certificate = asker.certify_recorded(finalist, limits)
    shown = {_name_of(c, workspace): split.figures(c) for c in compared.shown}
    report = Choice(
        criterion=criterion,
        candidates=shown,
        finalist=_name_of(finalist, workspace) if finalist else None,
        certificate=certificate,
        choosing=split.choosing.subjects.height,
        certifying=split.certifying.subjects.height,
        policy=limits.model_dump(mode="json", exclude_defaults=True),
        tried_before=tried_before,
        fixed=fixed,
        gating=gating,
    )
    return runner.with_usage(report)


def _candidates(
    workspace: Workspace, criterion: str | None, names: Collection[str], runs: Collection[Run]
) -> tuple[str, dict[str, Judge], dict[str, JudgeRatings]]:
    """The one criterion, and its live and recorded judges. A panel stands for its members."""
    live, recorded = named_judges(workspace, names, recorded_judges(workspace, runs))
    criteria = [j.criterion_name for j in live] + [j.criterion_name for j in recorded.values()]
    if not criteria:
        raise KijunError(
            tr("There is no judge to choose from."),
            tr("Add a judge to kijun.toml, or another tool's with `kijun add verdicts`."),
        )
    if criterion not in criteria and (criterion or len(set(criteria)) > 1):
        raise KijunError(
            tr("The candidates must be the judges of one criterion."),
            tr("Name one with --criterion: {names}.", names=with_commas(sorted(set(criteria)))),
        )
    criterion = criterion or criteria[0]
    voters = {v.name: v for j in live if j.criterion_name == criterion for v in j.voters}
    others = {
        n: j for n, j in recorded.items() if j.criterion_name == criterion and n not in voters
    }
    return criterion, voters, others


def _golden_set(
    workspace: Workspace, criterion: str, runs: Collection[Run], limits: Policy
) -> GoldenSet:
    people = workspace.store.ratings.frame(kind="person", runs=runs, reasons=False)
    people = people.filter(criterion=criterion)
    if people.is_empty():
        raise KijunError(
            tr("No output has a label from people under {criterion}.", criterion=criterion),
            tr("Add labels with `kijun add labels FILE --run NAME`, or label with `kijun serve`."),
        )
    outputs = LabelReader(workspace).described(workspace.store.runs.frame(runs), people)
    require_high_risk(outputs, limits)
    return GoldenSet.of(outputs, people, workspace.config.criteria[criterion])


def _name_of(candidate: Candidate, workspace: Workspace) -> str:
    """A panel that kijun.toml already has keeps its name there."""
    members = {member.name for member in candidate.members}
    entries = workspace.config.judges.items()
    return next((n for n, e in entries if e.panel and set(e.panel) == members), candidate.name)


@dataclass(frozen=True)
class _Asker:
    """Asks the candidates, and tests the finalist."""

    runner: Runner
    runs: Sequence[Run]
    split: Split
    live: Mapping[str, Judge]
    recorded: Mapping[str, JudgeRatings]
    prices: Mapping[str, float]
    fixed: Collection[str]  # the judges whose thresholds are not to be tuned

    def ratings(
        self, names: Sequence[str], subjects: pl.DataFrame, likely: Sequence[TaskGroup] = ()
    ) -> dict[str, RatingsAndConfig]:
        """Each judge's ratings, with a live one asked about any of `subjects` that it lacks."""
        live = [self.live[name] for name in names if name in self.live]
        only = {judge.name: subjects["output"].to_list() for judge in live}
        rated = ensure_rated(self.runner, live, self.runs, only, likely=likely)
        found: dict[str, RatingsAndConfig] = {j.name: (rated[j.name], j.config) for j in live}
        return found | {name: (j.ratings, j.config) for name, j in self.recorded.items()}

    def unrated(self, judge: Judge, subjects: pl.DataFrame) -> TaskGroup:
        """The tasks on those of `subjects` that the judge has not rated, in their order."""
        workspace = self.runner.workspace

        def tasks() -> Iterator[Task]:
            rated = stored_ratings(workspace, judge, self.runs, reasons=False)
            keys = subjects.join(rated, on="output", how="anti", maintain_order="left")["output"]
            for key in keys.unique(maintain_order=True):
                yield from judge.tasks(workspace.store.runs.fetch([key]))

        return TaskGroup(judge, NO_OCCASION, tasks())

    def ask(self, names: Sequence[str], n: int) -> list[Candidate] | None:
        choosing, live = self.split.choosing.subjects, self.live.keys() & set(names)
        every = pl.concat([choosing, self.split.certifying.subjects])
        # All but one of the judges will stop short of what they were asked ahead.
        ahead = int(_MAY_WASTE * every.height / (len(live) - 1)) if len(live) > 1 else None
        likely = [self.unrated(self.live[name], every.slice(n, ahead)) for name in live]
        rated = self.ratings(names, choosing.head(n), likely)
        if self.runner.cut_short:
            return None
        return [
            self.split.candidate(name, rated[name], self._cost(name), n, name not in self.fixed)
            for name in names
        ]

    def as_judge(self, finalist: Candidate) -> Judge | None:
        """The finalist as kijun.toml would have it. None if any part of it is only recorded."""
        voters = finalist.members or (finalist,)
        if any(voter.name not in self.live for voter in voters):
            return None
        judges = [cut_at(self.live[voter.name], voter.threshold) for voter in voters]
        if not finalist.members:
            return judges[0]
        entry = JudgeConfig(panel=tuple(voter.name for voter in voters))
        return Panel.of(_name_of(finalist, self.runner.workspace), entry, judges)

    def certify(self, labelled: JudgeLabels) -> JudgeCalibration | None:
        """Test a live judge exactly as `calibrate` and `lock` now would."""
        workspace, judge, runs = self.runner.workspace, labelled.judge, list(self.runs)
        if labelled.anchors.pairs:
            runs += workspace.store.runs.all("anchors")
        only = {judge.name: labelled.golden.subjects["output"].to_list()}
        ratings = ensure_rated(self.runner, [judge], runs, only)[judge.name]
        if self.runner.cut_short:
            return None
        labelled.record_try(ratings)
        return labelled.assess(ratings)

    def certify_recorded(self, finalist: Candidate, limits: Policy) -> JudgeCalibration | None:
        voters, subjects = finalist.members or (finalist,), self.split.certifying.subjects
        rated = self.ratings([voter.name for voter in voters], subjects)
        if self.runner.cut_short:
            return None
        mark = short(digest(sorted([voter.name, voter.threshold] for voter in voters)))
        tried = Try([mark], sorted(set(subjects["run"])))
        tries = Tries(self.runner.workspace, self.split.name)
        tries.record(tried)
        return self.split.certify_recorded(finalist, rated, limits, tries.number(tried))

    def _cost(self, name: str) -> float:
        """That of one call, by the price that was given, or else by the tokens that it used."""
        judge, workspace = self.live.get(name), self.runner.workspace
        if name in self.prices or judge is None:
            return self.prices.get(name, math.inf)
        return call_cost(judge, workspace.store.ratings.mean_tokens(workspace.rater(judge)))

"""`probe`: test each judge for repeatability, and for order, surface and self-preference bias."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.recorded import JudgeRatings, named_judges, recorded_judges
from kijun.core.ratings.scoring import finish, require_working
from kijun.core.ratings.verdicts import settle_labels
from kijun.core.runner.runner import Rounds, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import labels_for
from kijun.features.probe.analysis.bias import self_preference
from kijun.features.probe.analysis.order import (
    LongerPicks,
    both_orders,
    order_change,
    order_effect,
    picked_longer,
)
from kijun.features.probe.analysis.repeats import repeatability
from kijun.features.probe.report import JudgeProbe, ProbeReport
from kijun.features.probe.rounds import REPEATS, SIZE, Probe, scores_by_author
from kijun.features.probe.variants import own_variants
from kijun.files.options import Source
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.outputs import Output, Run, as_text
from kijun.records.policy import Policy, family_of
from kijun.records.ratings import without_variants
from kijun.render.figures import listed
from kijun.store.documents import DocumentKind

Orders = dict[str, pl.DataFrame]  # each pair judge's verdicts in both orders

PROBE_REPORT = DocumentKind("probe", ProbeReport)


def probe(
    workspace: Workspace,
    *,
    runs: Collection[str] = (),
    judges: Collection[str] = (),
    size: int = SIZE,
    repeats: int = REPEATS,
    pairs: Source | None = None,
    against: str | None = None,
) -> ProbeReport:
    """Test each judge for repeatability, and for order, style and self-preference bias.

    A live judge is asked afresh about `size` outputs, `repeats` times, about variants of them, and
    about errors planted in them. `pairs` is a table of your own variants. A recorded judge is
    probed on the repeats and orders that were stored. `against` names a pair judge from which the
    others' change is measured.
    """
    if size < 1 or repeats < 2:
        raise KijunError(
            tr("A probe needs an output and two repeats."), tr("Raise `size` or `repeats`.")
        )
    labelled = workspace.rated_runs("person", runs)
    rated = workspace.rated_runs("recorded", runs)
    recorded = recorded_judges(workspace, rated)
    named = {*judges, against} if judges and against else set(judges)
    live, recorded = named_judges(workspace, named, recorded)
    _require_pair_judge(against, {**recorded, **{judge.name: judge for judge in live}})

    own = None if pairs is None else workspace.run(pairs)
    drawn_from = labelled or workspace.store.runs.all("added")
    probes = [
        _LiveProbe.of(workspace, j, drawn_from, size, repeats, own) for j in live if drawn_from
    ]
    orders = Orders()
    with Runner(workspace) as runner:
        runner.plan(*(each.tasks for each in probes))
        likely = [each.probe.likely(each.tasks.occasion) for each in probes]
        probed = runner.side_by_side([each.rounds(runner, orders) for each in probes], likely)
    found = {each.probe.judge.name: seen for each, seen in zip(probes, probed, strict=True)}
    finish(runner, [each.tasks for each in probes])

    stored = _RecordedProbes(workspace, rated)
    records = {name: stored.probe(name, judge, orders) for name, judge in recorded.items()}
    found |= {name: judge for name, judge in records.items() if judge.repeat or judge.effects()}
    if not found:
        raise KijunError(
            tr(
                "There is nothing to probe: no live judge has outputs to rate, and no recorded one "
                "has repeats or both orders."
            ),
            tr("Add outputs and a judge, or verdicts with a `repeat` or an `order` column."),
        )
    if against:
        found = _with_changes(found, orders, against, keep=not judges or against in judges)
    for name, judge in found.items():
        if judge.complete:
            kept = ProbeReport(judges={name: judge.unquoted()})
            workspace.store.documents.save(PROBE_REPORT, f"judge {name}", kept)
    idle = [f"`{name}`" for name in records if name not in found and name != against]
    notes: list[str] = []
    if idle:
        notes.append(
            tr(
                "Recorded with no repeats and in one order, so not probed: {judges}.",
                judges=listed(idle),
            )
        )
    return runner.with_usage(ProbeReport(judges=found, notes=notes))


@dataclass(frozen=True)
class _LiveProbe:
    """A live judge's probes. Nothing is reused, but for what the same command left unfinished."""

    probe: Probe
    policy: Policy
    tasks: TaskGroup  # all that may be asked

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        judge: Judge,
        runs: Sequence[Run],
        size: int,
        repeats: int,
        own: Run | None,
    ) -> "_LiveProbe":
        store, labelled = workspace.store, labels_for(workspace, judge, runs)
        runs = [run for run in runs if run.name in labelled.outputs["run"]] or runs
        for run in runs:
            judge.require(run.columns, tr("the run {name}", name=run.name))
        rest = store.runs.frame(runs).join(labelled.outputs, on="output", how="anti")["output"]
        keys = [*labelled.keys, *rest.sample(min(size, len(rest)), seed=0)]
        brought = []
        if own and judge.criterion.subject != "step":
            brought = own_variants(judge, store.runs.outputs(own), own.title)
            judge.require([*own.columns, "output_a", "output_b"], own.title)
        people = settle_labels(labelled.people, judge.criterion)
        probe = Probe(judge, store.runs.fetch(keys), people, size, repeats, brought)
        topic = digest([workspace.rater(judge), keys, size, repeats, own and own.key])
        occasion = store.occasions.fresh("probe", topic)
        tasks = [*probe.tasks(), *probe.planted.tasks()]
        return cls(probe, labelled.policy, TaskGroup(judge, occasion, tasks))

    def rounds(self, runner: Runner, orders: Orders) -> Rounds[JudgeProbe]:
        workspace, probe, occasion = runner.workspace, self.probe, self.tasks.occasion
        judge, criterion = probe.judge, probe.judge.criterion
        yield TaskGroup(judge, occasion, probe.tasks(variants=[]))
        require_working(workspace, judge, workspace.store.ratings.frame(occasion=occasion))
        bias = yield from probe.rounds(runner, occasion, self.policy)
        planted = yield from probe.planted.rounds(runner, occasion)
        scored = without_variants(probe.scores(workspace, occasion))
        if (both := probe.orders(scored)) is not None:
            orders[judge.name] = both
        return JudgeProbe(
            **dict(bias),
            criterion=judge.criterion_name,
            kind=judge.kind,
            digest=judge.digest,
            gates=judge.name in workspace.config.gate,
            planted=planted,
            complete=not runner.cut_short,
            repeat=repeatability(scored, criterion, self.policy, probe.people),
        )


@dataclass(frozen=True)
class _RecordedProbes:
    """Probes other tools' judges, on the verdicts that are stored in these runs."""

    workspace: Workspace
    runs: Sequence[Run]

    def probe(self, name: str, judge: JudgeRatings, orders: Orders) -> JudgeProbe:
        criterion, policy, rated = judge.criterion, Policy(), judge.interpreted()
        people = settle_labels(self._labels.filter(criterion=judge.criterion_name), criterion)
        repeat = repeatability(rated, criterion, policy, people)
        order = own_family = longer = None
        if criterion.subject == "pair":
            orders[name] = both_orders(rated, criterion, self._cases)
            order = order_effect(orders[name], policy.max_bias)
            longer = self._longer(rated, people)
        if people.height and family_of(judge.judge):
            answers = scores_by_author(self._outputs, rated, people, criterion)
            own_family = self_preference(answers, judge.judge, policy.max_bias)
        return JudgeProbe.under(
            policy,
            criterion=judge.criterion_name,
            repeat=repeat if repeat.unanimous.n else None,
            order=order if order and order.consistency.n else None,
            self_preference=own_family,
            longer=longer,
        )

    def _longer(self, rated: pl.DataFrame, people: pl.DataFrame) -> LongerPicks | None:
        return picked_longer(self._lengths, rated, people) if self._lengths.height else None

    @cached_property
    def _labels(self) -> pl.DataFrame:
        return self.workspace.store.ratings.frame(kind="person", runs=self.runs, reasons=False)

    @cached_property
    def _cases(self) -> pl.DataFrame:
        return self.workspace.store.runs.frame(self.runs)

    @cached_property
    def _outputs(self) -> list[Output]:
        return [output for run in self.runs for output in self.workspace.store.runs.outputs(run)]

    @cached_property
    def _lengths(self) -> pl.DataFrame:
        sides = ((o, o.get("output_a"), o.get("output_b")) for o in self._outputs)
        rows = [
            (output.key, output.case_id, len(as_text(b or "")) - len(as_text(a or "")))
            for output, a, b in sides
            if a or b
        ]
        return pl.DataFrame(rows, {"output": int, "case_id": str, "excess": int}, orient="row")


def _require_pair_judge(against: str | None, judges: Mapping[str, Judge | JudgeRatings]) -> None:
    of_pairs = [name for name, judge in judges.items() if judge.criterion.subject == "pair"]
    if against is not None and against not in of_pairs:
        raise KijunError(
            tr("--against takes a judge of pairs, and {name!r} is none.", name=against),
            tr("Name one of: {names}.", names=listed(of_pairs))
            if of_pairs
            else tr("Leave it out."),
        )


def _with_changes(
    found: Mapping[str, JudgeProbe], orders: Orders, against: str, keep: bool
) -> dict[str, JudgeProbe]:
    """Add each pair judge's change from `against`, which itself stays only if `keep`."""
    changed = {name: judge for name, judge in found.items() if keep or name != against}
    for name, judge in changed.items():
        if judge.order and name != against and against in orders:
            change = order_change(orders[name], against, orders[against])
            order = judge.order.model_copy(update={"change": change})
            changed[name] = judge.model_copy(update={"order": order})
    return changed or dict(found)

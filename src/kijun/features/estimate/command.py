"""`estimate`: the pass rate that people would give, from many verdicts and a few random labels."""

from collections.abc import Collection, Mapping

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.label_order import shuffled
from kijun.core.ratings.recorded import JudgeRatings, named_judges, random_labels, recorded_judges
from kijun.core.ratings.scoring import ensure_rated
from kijun.core.ratings.verdicts import outcomes
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.estimate.analysis import Estimates, estimate_criterion
from kijun.i18n import tr
from kijun.records.outputs import Run

SAMPLE = 100  # labels, which give about 8 points either way


def estimate(
    workspace: Workspace, run: str, *, judges: Collection[str] = (), labels: int | None = None
) -> Estimates:
    """Estimate the share of a stored run that people would pass, overall and by slice.

    Only labels on outputs that were drawn at random count. Where there are none, or fewer than
    `labels`, the outputs to label are drawn and queued.
    """
    store, stored = workspace.store, workspace.store.runs.get(run)
    live, recorded = named_judges(workspace, judges, recorded_judges(workspace, [stored]))
    given = store.ratings.frame(kind="person", runs=[stored], reasons=False)
    people = {name: random_labels(workspace, given, name) for name in _criteria(workspace, given)}

    asked = _to_ask(workspace, stored, [j for j in live if people.get(j.criterion_name)], judges)
    with Runner(workspace) as runner:
        ratings = ensure_rated(runner, asked, [stored])
    rated = {judge.name: JudgeRatings.by(judge, ratings[judge.name]) for judge in asked}
    gated = {r.criterion_name for name, r in rated.items() if name in workspace.config.gate}
    rated |= {name: r for name, r in recorded.items() if judges or r.criterion_name not in gated}

    outputs = store.runs.frame([stored])
    drawn = _draw(workspace, stored, outputs["output"], people, labels)
    criteria = {}
    for name, passed in people.items():
        verdicts = {
            judge: outcomes(found.interpreted(), found.criterion)
            for judge, found in rated.items()
            if found.criterion_name == name
        }
        not_random = set(given.filter(criterion=name)["output"]) - set(passed)
        criteria[name] = estimate_criterion(
            outputs, passed, verdicts, not_random=len(not_random), waiting=len(drawn - set(passed))
        )
    waiting = [key for key in drawn if any(key not in passed for passed in people.values())]
    ids = outputs.filter(pl.col("output").is_in(waiting))["id"]
    return runner.with_usage(Estimates(run=stored.title, criteria=criteria, drawn=ids.to_list()))


def _criteria(workspace: Workspace, labels: pl.DataFrame) -> list[str]:
    """The criteria that people labelled the run for, or else all that can be passed."""
    passable = [name for name, criterion in workspace.config.criteria.items() if criterion.passing]
    if not passable:
        raise KijunError(
            tr("No criterion in kijun.toml can be passed or failed, so there is no pass rate."),
            tr("Add a pass/fail criterion, or give a scale its `pass_from`."),
        )
    return [name for name in passable if name in labels["criterion"]] or passable


def _to_ask(
    workspace: Workspace, run: Run, judges: list[Judge], named: Collection[str]
) -> list[Judge]:
    """The judges to ask. Unless they are named, a criterion with gating ones needs no others."""
    if named:
        return judges
    able = [judge for judge in judges if not judge.lacks(run.columns)]
    gating = [judge for judge in able if judge.name in workspace.config.gate]
    gated = {judge.criterion_name for judge in gating}
    return [judge for judge in able if judge in gating or judge.criterion_name not in gated]


def _draw(
    workspace: Workspace,
    run: Run,
    keys: pl.Series,
    people: Mapping[str, Collection[int]],
    size: int | None,
) -> set[int]:
    """Top up the random queue until each criterion's sample holds `size`, and return it."""
    queues = workspace.store.queues
    queued = set(queues.frame("random", [run])["output"])
    least = min((queued | set(labelled) for labelled in people.values()), key=len)
    size = size or (0 if all(people.values()) else SAMPLE)
    rest = shuffled(keys, run.seed)
    more = rest.filter(~rest.is_in(list(least))).head(max(0, size - len(least)))
    # not translated: stored with each queued output
    queues.add("random", dict.fromkeys(more, "drawn at random"))
    return set(queues.frame("random", [run])["output"])

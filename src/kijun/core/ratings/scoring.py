"""Ordinary verdicts on stored outputs, which commands share so that none is paid for twice.

Repeats and anchors are another matter: their commands open an occasion of their own.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import get_args

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.outputs import NO_ANSWER, Run
from kijun.records.ratings import RATINGS, Cause
from kijun.render.figures import listed

_PURPOSES = ("score", "lock", "monitor")  # these show a judge its subjects just as they are stored


def score_occasion(
    workspace: Workspace, judge: Judge, run: Run, repeats: int = 1, fresh: bool = False
) -> int:
    """The occasion that this judge's ratings on `run` go under: the latest, or a fresh one."""
    topic = f"run {run.key}, rater {workspace.rater(judge)}, repeats {repeats}"
    occasions = workspace.store.occasions
    return occasions.fresh("score", topic) if fresh else occasions.latest("score", topic)


def stored_ratings(
    workspace: Workspace,
    judge: Judge,
    runs: Collection[Run] | None = None,
    outputs: Collection[int] | None = None,
    reasons: bool = True,
) -> pl.DataFrame:
    """This version of the judge's ratings on each subject, from the last time that it rated it."""
    if (rater := workspace.known_rater(judge)) is None:
        return pl.DataFrame(schema=RATINGS)
    ratings = workspace.store.ratings.frame(
        rater=rater, runs=runs, outputs_in=outputs, purposes=_PURPOSES, reasons=reasons
    )
    newest = pl.col("occasion").max().over("output", "step", "presentation")
    return ratings.filter(pl.col("occasion") == newest)


def ensure_rated(
    runner: Runner,
    judges: Sequence[Judge],
    runs: Collection[Run],
    only: Mapping[str, Collection[int]] | None = None,
    fresh: bool = False,
    likely: Sequence[TaskGroup] = (),
) -> dict[str, pl.DataFrame]:
    """Each judge's ratings on `runs`, asking for those that are missing, or with `fresh` for all.

    `only` narrows the outputs that each judge is asked about, by their keys. `likely` is what
    will probably be asked next.
    """
    workspace, groups = runner.workspace, []
    with workspace.store.database.write():  # so that a dry run leaves no empty occasion behind
        for run in runs:
            in_run = set(workspace.store.runs.frame([run])["output"])
            for judge in judges:
                if keys := in_run if only is None else in_run & set(only[judge.name]):
                    groups.append(_unrated_tasks(workspace, judge, run, keys, fresh))
        runner.expect(*groups)
    runner.rate(*groups, likely=likely)
    finish(runner, groups)
    ratings = {judge.name: stored_ratings(workspace, judge, runs) for judge in judges}
    for judge in judges:
        require_working(workspace, judge, ratings[judge.name])
    return ratings


def ask_again(workspace: Workspace, groups: Iterable[TaskGroup]) -> None:
    """Free the slots that went unanswered, so that these groups fill them anew."""
    occasions = [group.occasion for group in groups]
    workspace.store.ratings.withdraw({"occasion": occasions, "unanswered": get_args(Cause)})


def finish(runner: Runner, groups: Iterable[TaskGroup]) -> None:
    """Close the groups' occasions. After `--max-calls`, they stay open to be resumed."""
    if not runner.cut_short:
        runner.workspace.store.occasions.finish(*(group.occasion for group in groups))


def require_working(workspace: Workspace, judge: Judge, ratings: pl.DataFrame) -> None:
    """Refuse a function judge that raised on every output, and withdraw those ratings.

    That is a broken set-up, so the judge is asked again next time.
    """
    asked = ratings.filter(pl.col("reason").ne_missing(NO_ANSWER))
    if asked.height and asked["unanswered"].eq_missing("crashed").all():
        crashes = {"occasion": set(asked["occasion"]), "unanswered": ["crashed"]}
        workspace.store.ratings.withdraw(crashes | {"rater": [workspace.rater(judge)]})
        raise KijunError(
            tr(
                "judges.{judge}: {call} raised on every output. The first error: {error}",
                judge=judge.name,
                call=listed([v.config.call for v in judge.voters if v.config.call]),
                error=asked["reason"][0],
            ),
            tr("Correct the function, then run the same command again."),
        )


def _unrated_tasks(
    workspace: Workspace, judge: Judge, run: Run, keys: set[int], fresh: bool
) -> TaskGroup:
    judge.require(run.columns, tr("the run {name}", name=run.name))
    known = stored_ratings(workspace, judge, [] if fresh else [run])
    rated = set(known.select("output", "step", "presentation").iter_rows())
    if judge.criterion.subject == "output":  # one task each, so the rated need not be loaded
        keys = keys - set(known["output"])
    tasks = (t for t in judge.tasks(workspace.store.runs.fetch(keys)) if t.slot[:3] not in rated)
    size = len(keys) if judge.criterion.subject == "output" else None
    return TaskGroup(judge, score_occasion(workspace, judge, run, fresh=fresh), tasks, size)

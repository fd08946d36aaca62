"""`score`: run the checks and judges on stored outputs."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from kijun.core.agents import steps
from kijun.core.agents.report import AgentsReport
from kijun.core.checks.report import ChecksReport
from kijun.core.checks.run import run_checks
from kijun.core.checks.tool_use import compared, observe
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import served
from kijun.core.ratings.recorded import JudgeRatings, named_judges, recorded_judges
from kijun.core.ratings.scoring import ask_again, finish, require_working, score_occasion
from kijun.core.ratings.verdicts import settle
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.score.analysis import assess_agents, by_output, by_repeat
from kijun.features.score.report import JudgeScore, Scores, score_judge
from kijun.files.options import ReadOptions, Source
from kijun.records.criteria import Criterion
from kijun.records.outputs import Run
from kijun.records.ratings import WHOLE, subject_frame


def agents_report(
    workspace: Workspace,
    run: Run,
    judges: Mapping[str, JudgeRatings],
    failing: Mapping[str, Collection[int]],
) -> AgentsReport | None:
    """`failing` holds the keys of the outputs that fail each check."""
    if not {"messages", "trial"} & {*run.columns}:
        return None
    config = workspace.config.agents
    judges = {name: rated for name, rated in judges.items() if rated.criterion.subject != "pair"}
    observed = observe(workspace, run, _failed(judges.get(config.unnecessary)))
    outputs = observed.trials.select("output")

    verdicts = {}
    for name, rated in (*_labels(workspace, run, taken=judges), *judges.items()):
        subjects = _rated_subjects(workspace, run, rated.criterion, outputs)
        verdicts[name] = by_output(rated.interpreted(), rated.criterion, subjects)
    for check, keys in failing.items():
        name = f"{check} (check)" if check in verdicts else check
        verdicts[name] = outputs.with_columns(passed=~pl.col("output").is_in(list(keys)))

    shown = None
    for case, keys in observed.unstable.select("case_id", "farthest").head(1).iter_rows():
        sides = (("", key, observed) for key in keys)
        shown = compared(workspace, f"The two most different trials of {case}", sides)
    scores = {name: by_repeat(rated.interpreted()) for name, rated in judges.items()}
    return assess_agents(observed, verdicts, scores, config.erratic, shown)


def _labels(
    workspace: Workspace, run: Run, taken: Collection[str]
) -> Iterator[tuple[str, JudgeRatings]]:
    """People's labels, under their criterion's name unless a judge has it."""
    labels = workspace.store.ratings.frame(kind="person", runs=[run], reasons=False)
    for name, criterion in workspace.config.criteria.items():
        given = labels.filter(criterion=name)
        if given.height and criterion.subject != "pair":
            title = f"{name} (labels)" if name in taken else name
            yield title, JudgeRatings("people", name, criterion, None, given)


def _rated_subjects(
    workspace: Workspace, run: Run, criterion: Criterion, outputs: pl.DataFrame
) -> pl.DataFrame:
    if criterion.subject == "output":
        return outputs.with_columns(step=pl.lit(WHOLE, pl.Int64))
    every = workspace.store.runs.outputs(run)
    rows = [(o.key, step) for o in every for step in steps.numbers(o, criterion.steps)]
    return subject_frame(rows)


def _failed(judge: JudgeRatings | None) -> pl.DataFrame | None:
    if judge is None:
        return None
    return settle(judge.interpreted(), judge.criterion).filter(~pl.col("passed"))


MAX_REPEATS = 100


def score(
    workspace: Workspace,
    outputs: Source,
    *,
    judges: Collection[str] = (),
    repeats: int = 1,
    fresh: bool = False,
    retry_unanswered: bool = False,
    batch: bool = False,
    options: ReadOptions | None = None,
) -> Scores:
    """Run the checks and judges on a stored run, a file, a frame or a list of dicts.

    Called again, it resumes, or reports with no call. `fresh` scores anew, and `retry_unanswered`
    asks again where there was no verdict. `batch` uses the providers' batch APIs.
    """
    if not 1 <= repeats <= MAX_REPEATS:
        raise KijunError(f"There cannot be {repeats} repeats.", f"Ask for 1 to {MAX_REPEATS}.")
    store, run = workspace.store, workspace.run(outputs, options)
    live, recorded = named_judges(workspace, judges, recorded_judges(workspace, [run]))
    if not judges:  # a pair judge compares two runs, unless this one holds pairs
        live = [j for j in live if j.criterion.subject != "pair" or "output_a" in run.columns]
    for judge in live:
        judge.require(run.columns, run.title)
    with _runner(workspace, batch) as runner:
        checked = ChecksReport() if workspace.dry_run else run_checks(workspace, run)
        with store.database.write():  # a dry run ends in here, which undoes these writes
            sittings = [_sitting(runner, judge, run, repeats, fresh) for judge in live]
            if retry_unanswered:
                ask_again(workspace, sittings)
            runner.expect(*sittings)
        runner.rate(*sittings)
    finish(runner, sittings)

    rated = {sitting.judge.name: _rated(workspace, sitting) for sitting in sittings}
    rated |= recorded
    report = Scores(
        run=run.title,
        outputs=run.size,
        judges=_scores(runner, run, rated, sittings),
        checks=checked.checks,
        purged=checked.purged,
        agents=agents_report(workspace, run, rated, checked.failing),
    )
    return runner.with_usage(report)


def _sitting(runner: Runner, judge: Judge, run: Run, repeats: int, fresh: bool) -> TaskGroup:
    workspace = runner.workspace
    occasion = score_occasion(workspace, judge, run, repeats)
    if fresh and not runner.awaits(judge, occasion):
        occasion = score_occasion(workspace, judge, run, repeats, fresh=True)
    tasks = judge.tasks(workspace.store.runs.outputs(run), range(repeats))
    calls_an_output = {"output": repeats, "pair": 2 * repeats}.get(judge.criterion.subject)
    return TaskGroup(judge, occasion, tasks, calls_an_output and calls_an_output * run.size)


def _rated(workspace: Workspace, sitting: TaskGroup) -> JudgeRatings:
    ratings = workspace.store.ratings.frame(occasion=sitting.occasion)
    require_working(workspace, sitting.judge, ratings)
    return JudgeRatings.by(sitting.judge, ratings)


def _scores(
    runner: Runner, run: Run, rated: dict[str, JudgeRatings], sittings: list[TaskGroup]
) -> dict[str, JudgeScore]:
    workspace = runner.workspace
    outputs = workspace.store.runs.frame([run]).select("output", "id", "case_id")
    due = {s.judge.name: _subjects(workspace, s.judge, run) for s in sittings if runner.cut_short}
    scores = {
        name: score_judge(outputs, r.interpreted(), r.criterion, r.criterion_name, due.get(name))
        for name, r in rated.items()
    }
    return scores | {
        s.judge.name: scores[s.judge.name].model_copy(update=_clues(workspace, s)) for s in sittings
    }


def _subjects(workspace: Workspace, judge: Judge, run: Run) -> int:
    return len({task.slot[:2] for task in judge.tasks(workspace.store.runs.outputs(run))})


def _clues(workspace: Workspace, sitting: TaskGroup) -> dict[str, tuple[str, ...]]:
    """What answered on this occasion, and on the one before it with the same contract."""
    judge, occasion = sitting.judge, sitting.occasion
    before = workspace.store.ratings.occasion_before(occasion, workspace.rater(judge))
    return {
        "served": served(workspace, judge, [occasion]),
        "served_before": served(workspace, judge, [before]) if before else (),
    }


def _runner(workspace: Workspace, batch: bool) -> Runner:
    if not batch:
        return Runner(workspace)
    from kijun.features.score.batches import BatchRunner

    return BatchRunner(workspace)

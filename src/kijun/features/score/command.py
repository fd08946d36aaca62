"""`score`: run the checks and judges on stored outputs."""

from collections.abc import Collection, Mapping

import polars as pl

from kijun.core.agents.report import AgentsReport
from kijun.core.checks.report import ChecksReport
from kijun.core.checks.run import run_checks
from kijun.core.checks.tool_use import observe, two_trajectories
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import served
from kijun.core.ratings.recorded import JudgeRatings, named_judges, recorded_judges
from kijun.core.ratings.reuse import reuse_verdicts
from kijun.core.ratings.scoring import ask_again, finish, require_working, score_occasion
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.score.analysis import assess_agents, by_output, by_repeat
from kijun.features.score.report import JudgeScore, Scores, score_judge
from kijun.features.score.results import RunContent, labels_on
from kijun.files.options import ReadOptions, Source
from kijun.i18n import tr
from kijun.records.outputs import Run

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

    Called again, it resumes, or reports with no call. A verdict is reused wherever the same
    contract saw the same content, except with `repeats`. `fresh` scores anew, and
    `retry_unanswered` asks again where there was no verdict. `batch` uses providers' batch APIs.
    """
    if not 1 <= repeats <= MAX_REPEATS:
        raise KijunError(
            tr("There cannot be {repeats} repeats.", repeats=repeats),
            tr("Ask for 1 to {most}.", most=MAX_REPEATS),
        )
    store, run = workspace.store, workspace.run(outputs, options)
    live, recorded = named_judges(workspace, judges, recorded_judges(workspace, [run]))
    if not judges:  # a pair judge compares two runs, unless this one holds pairs
        live = [j for j in live if j.criterion.subject != "pair" or "output_a" in run.columns]
    for judge in live:
        judge.require(run.columns, run.title)
    with _runner(workspace, batch) as runner:
        checked = ChecksReport() if workspace.dry_run else run_checks(workspace, run)
        with store.database.write():  # a dry run ends in here, which undoes these writes
            groups = [_task_group(runner, judge, run, repeats, fresh) for judge in live]
            if retry_unanswered:
                ask_again(workspace, groups)
            reusing = groups if repeats == 1 and not fresh else []
            reused = sum(reuse_verdicts(workspace, g.judge, run, g.occasion) for g in reusing)
            runner.expect(*groups)
        runner.rate(*groups)
    finish(runner, groups)

    rated = {group.judge.name: _rated(workspace, group) for group in groups}
    rated |= recorded
    asked = {group.judge.name: group for group in groups}
    content = RunContent(workspace, run)
    report = Scores(
        run=run.title,
        outputs=run.size,
        reused=reused,
        judges={
            name: _judge_score(runner, run, content.outputs, ratings, asked.get(name))
            for name, ratings in rated.items()
        },
        checks=checked.checks,
        purged=checked.purged,
        agents=_agents_report(content, rated, checked.failing),
    )
    return runner.with_usage(report)


def _task_group(runner: Runner, judge: Judge, run: Run, repeats: int, fresh: bool) -> TaskGroup:
    workspace = runner.workspace
    occasion = score_occasion(workspace, judge, run, repeats)
    if fresh and not runner.awaits(judge, occasion):
        occasion = score_occasion(workspace, judge, run, repeats, fresh=True)
    tasks = judge.tasks(workspace.store.runs.outputs(run), range(repeats))
    calls_an_output = {"output": repeats, "pair": 2 * repeats}.get(judge.criterion.subject)
    return TaskGroup(judge, occasion, tasks, calls_an_output and calls_an_output * run.size)


def _rated(workspace: Workspace, group: TaskGroup) -> JudgeRatings:
    ratings = workspace.store.ratings.frame(occasion=group.occasion)
    require_working(workspace, group.judge, ratings)
    return JudgeRatings.by(group.judge, ratings)


def _judge_score(
    runner: Runner, run: Run, outputs: pl.DataFrame, rated: JudgeRatings, group: TaskGroup | None
) -> JudgeScore:
    """One judge's result. A recorded judge has no `group`."""
    ratings, criterion = rated.interpreted(), rated.criterion
    if group is None:
        return score_judge(outputs, ratings, criterion, rated.criterion_name)
    workspace, judge = runner.workspace, group.judge
    # Several models answer for a panel, which is no cause for the report's warning.
    occasions = [] if judge.config.panel else [group.occasion]
    before = workspace.store.ratings.occasion_before(group.occasion, workspace.rater(judge))
    return score_judge(
        outputs,
        ratings,
        criterion,
        rated.criterion_name,
        subjects=_subjects(workspace, judge, run) if runner.cut_short else None,
        served=served(workspace, judge, occasions),
        served_before=served(workspace, judge, [before]) if before else (),
    )


def _subjects(workspace: Workspace, judge: Judge, run: Run) -> int:
    return len({task.slot[:2] for task in judge.tasks(workspace.store.runs.outputs(run))})


def _agents_report(
    content: RunContent,
    judges: Mapping[str, JudgeRatings],
    failing: Mapping[str, Collection[int]],
) -> AgentsReport | None:
    """Tool use and trials, if the run has any. `failing` holds the outputs that fail each check."""
    workspace, run = content.workspace, content.run
    if not {"messages", "trial"} & {*run.columns}:
        return None
    config = workspace.config.agents
    judges = {name: rated for name, rated in judges.items() if rated.criterion.subject != "pair"}
    deciding = judges.get(config.unnecessary)
    observed = observe(workspace, run, deciding.failed() if deciding else None)
    outputs = observed.trials.select("output")

    labels = {
        f"{name} (labels)" if name in judges else name: rated
        for name, rated in labels_on(workspace, run).items()
        if rated.criterion.subject != "pair"
    }
    verdicts = {}
    for name, rated in (labels | judges).items():
        subjects = content.subjects(rated.criterion).join(outputs, on="output", how="semi")
        verdicts[name] = by_output(rated.interpreted(), rated.criterion, subjects)
    for check, keys in failing.items():
        name = f"{check} (check)" if check in verdicts else check
        verdicts[name] = outputs.with_columns(passed=~pl.col("output").is_in(list(keys)))

    shown = None
    if observed.unstable.height:
        case, keys = observed.unstable.select("case_id", "farthest").row(0)
        sides = (("", key, observed) for key in keys)
        shown = two_trajectories(
            workspace, tr("The two most different trials of {case}", case=case), sides
        )
    scores = {name: by_repeat(rated.interpreted()) for name, rated in judges.items()}
    return assess_agents(observed, verdicts, scores, config.erratic, shown)


def _runner(workspace: Workspace, batch: bool) -> Runner:
    if not batch:
        return Runner(workspace)
    from kijun.features.score.batches import BatchRunner

    return BatchRunner(workspace)

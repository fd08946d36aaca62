"""`score`: run the checks and judges on stored outputs."""

from collections.abc import Collection

from kijun.analysis.checks import Checked
from kijun.analysis.score import JudgeScore, Scores, score_judge
from kijun.engine import agents
from kijun.engine.checking import run_checks
from kijun.engine.locked import served
from kijun.engine.recorded import Rated, named_judges, recorded_judges
from kijun.engine.runner import Runner, Sitting
from kijun.engine.scoring import ask_again, finish, require_working, score_occasion
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.options import ReadOptions, Source
from kijun.raters.judges import Judge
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
        checked = Checked() if workspace.dry_run else run_checks(workspace, run)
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
        agents=agents.analyse(workspace, run, rated, checked.failing),
    )
    return runner.bill(report)


def _sitting(runner: Runner, judge: Judge, run: Run, repeats: int, fresh: bool) -> Sitting:
    workspace = runner.workspace
    occasion = score_occasion(workspace, judge, run, repeats)
    if fresh and not runner.awaits(judge, occasion):
        occasion = score_occasion(workspace, judge, run, repeats, fresh=True)
    tasks = judge.tasks(workspace.store.runs.outputs(run), range(repeats))
    calls_an_output = {"output": repeats, "pair": 2 * repeats}.get(judge.criterion.subject)
    return Sitting(judge, occasion, tasks, calls_an_output and calls_an_output * run.size)


def _rated(workspace: Workspace, sitting: Sitting) -> Rated:
    ratings = workspace.store.ratings.frame(occasion=sitting.occasion)
    require_working(workspace, sitting.judge, ratings)
    return Rated.by(sitting.judge, ratings)


def _scores(
    runner: Runner, run: Run, rated: dict[str, Rated], sittings: list[Sitting]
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


def _clues(workspace: Workspace, sitting: Sitting) -> dict[str, tuple[str, ...]]:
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
    from kijun.engine.batching import BatchRunner

    return BatchRunner(workspace)

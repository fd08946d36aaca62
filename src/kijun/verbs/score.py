"""`score`: run the checks and judges on stored outputs."""

from collections.abc import Collection
from typing import get_args

from kijun.analysis.score import Scores, score_judge
from kijun.engine import agents
from kijun.engine.anchors import served
from kijun.engine.checking import run_checks
from kijun.engine.recorded import Rated, recorded_judges
from kijun.engine.runner import Runner, Sitting
from kijun.engine.scoring import finish, require_working, score_occasion
from kijun.engine.workspace import Workspace
from kijun.files.options import ReadOptions, Source
from kijun.raters.judges import Judge
from kijun.records.outputs import Run
from kijun.records.ratings import Cause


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

    Called again, it resumes, or reports with no call. `fresh` scores anew.
    """
    store, run = workspace.store, workspace.run(outputs, options)
    recorded = recorded_judges(workspace, [run])
    live = workspace.pick_judges(judges, recorded)
    if not judges:  # a pair judge compares two runs, unless this one holds pairs
        live = [j for j in live if j.criterion.subject != "pair" or "output_a" in run.columns]
    sittings = [_sitting(workspace, judge, run, repeats, fresh) for judge in live]
    checked = run_checks(workspace, run)
    if retry_unanswered:
        occasions = [sitting.occasion for sitting in sittings]
        store.ratings.withdraw({"occasion": occasions, "unanswered": get_args(Cause)})
    with _runner(workspace, batch) as runner:
        runner.rate(*sittings)
    finish(runner, sittings)

    ratings = {s.judge.name: store.ratings.frame(occasion=s.occasion) for s in sittings}
    for judge in live:
        require_working(workspace, judge, ratings[judge.name])
    rated = {judge.name: Rated.by(judge, ratings[judge.name]) for judge in live}
    rated |= {name: found for name, found in recorded.items() if not judges or name in judges}
    frame = store.runs.frame([run]).select("output", "id", "case_id")
    scores = {
        name: score_judge(frame, r.interpreted(), r.criterion, r.criterion_name)
        for name, r in rated.items()
    }
    for s in sittings:
        clue = {"served": served(workspace, s.judge, [s.occasion])}
        scores[s.judge.name] = scores[s.judge.name].model_copy(update=clue)
    report = Scores(
        run=run.title,
        outputs=run.size,
        judges=scores,
        checks=checked.checks,
        agents=agents.analyse(workspace, run, rated, checked.failing),
    )
    return runner.bill(report)


def _sitting(workspace: Workspace, judge: Judge, run: Run, repeats: int, fresh: bool) -> Sitting:
    judge.require(run.columns, run.title)
    tasks = judge.tasks(workspace.store.runs.outputs(run), range(repeats))
    calls_an_output = {"output": repeats, "pair": 2 * repeats}.get(judge.criterion.subject)
    occasion = score_occasion(workspace, judge, run, repeats, fresh)
    return Sitting(judge, occasion, tasks, calls_an_output and calls_an_output * run.size)


def _runner(workspace: Workspace, batch: bool) -> Runner:
    if not batch:
        return Runner(workspace)
    from kijun.engine.batching import BatchRunner

    return BatchRunner(workspace)

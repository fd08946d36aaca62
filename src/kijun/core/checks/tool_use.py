"""How the agent of a stored run used its tools, alone and beside a baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from kijun.core.agents import counts, messages
from kijun.core.agents.observed import Measures, ObservedCalls, most_worsened
from kijun.core.agents.report import CountExamples
from kijun.core.agents.tools import Tools, read_tools
from kijun.core.agents.trajectory_tables import (
    SideBySide,
    TrajectoryEvent,
    TrajectorySide,
    side_by_side,
    trajectory_events,
)
from kijun.core.agents.trials import CASE
from kijun.core.ratings.recorded import JudgeRatings
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import redacted
from kijun.records.agents import EXPECTED, REPEATS, MaxVariation
from kijun.records.outputs import SYSTEM_ERROR, Output, Run
from kijun.records.trajectories import CallCounts, Flag


def project_tools(workspace: Workspace) -> Tools:
    """The project's `[agents]` entry, with the file of tools that it names."""
    config = workspace.config.agents
    step_judges = [
        name
        for name, judge in workspace.judges.items()
        if judge.criterion.subject == "step" and judge.criterion.steps != "reasoning"
    ]
    if config.unnecessary not in (known := [REPEATS, EXPECTED, *step_judges]):
        raise KijunError(
            tr(
                "agents.unnecessary: {name!r} is neither a rule nor a judge of calls.",
                name=config.unnecessary,
            ),
            tr("Use one of: {names}.", names=", ".join(known)),
        )
    return Tools(config, read_tools(workspace.root, config.tools) if config.tools else None)


def observe(
    workspace: Workspace, run: Run, unnecessary: pl.DataFrame | None = None
) -> ObservedCalls:
    """Count the calls of each output in `run`.

    `unnecessary` has the `output` and `step` of each call that the chosen judge failed.
    """
    runs, tools = workspace.store.runs, project_tools(workspace)
    judged = defaultdict(set)
    if unnecessary is not None:
        for key, step in unnecessary.select("output", "step").iter_rows():
            judged[key].add(step)
    found, crashed = {}, []
    for output in runs.outputs(run) if {"messages", SYSTEM_ERROR} & {*run.columns} else ():
        if output.fields.get(SYSTEM_ERROR):
            crashed.append(output.key)
        if output.fields.get("messages"):
            steps = None if unnecessary is None else judged[output.key]
            found[output.key] = _call_counts(output, tools, steps)
    trials = runs.frame([run]).with_columns(crashed=pl.col("output").is_in(crashed))
    rule = tools.rule if EXPECTED in run.columns else REPEATS
    return ObservedCalls(trials, found, rule if unnecessary is None else tools.config.unnecessary)


def measures_of_both(
    workspace: Workspace, run: Run, baseline: Run
) -> tuple[Measures, Measures, CountExamples | None]:
    """The baseline's measures, the run's, and what best shows how they differ."""
    if "messages" not in {*run.columns} & {*baseline.columns}:
        return {}, {}, None
    old, new = observe(workspace, baseline), observe(workspace, run)
    shown = None
    if worst := most_worsened(old, new):
        case, keys = worst
        sides = zip((tr("Baseline"), tr("Now")), keys, (old, new), strict=True)
        shown = two_trajectories(
            workspace, tr("Where the counts rose most: {case}", case=case), sides
        )
    return (
        old.measures(),
        new.measures(),
        CountExamples(unnecessary_by=new.unnecessary_by, side_by_side=shown),
    )


def two_trajectories(
    workspace: Workspace, title: str, sides: Iterable[tuple[str, int, ObservedCalls]]
) -> SideBySide:
    """Two trajectories side by side. A side is a caption, an output's key and its run's calls."""
    tools = project_tools(workspace)

    def side(caption: str, key: int, observed: ObservedCalls) -> TrajectorySide:
        [output] = workspace.store.runs.fetch([key])
        calls = counts.in_order(counts.signed(messages.read_messages(output).calls, tools))
        return TrajectorySide(caption, output.id, calls, observed.by_output[key])

    left, right = (side(*each) for each in sides)
    redact = partial(redacted, detector=PersonalDataDetector(workspace.config.privacy))
    return side_by_side(title, left, right, redact)


def steps_of(workspace: Workspace, output: Output) -> list[TrajectoryEvent]:
    """An output's trajectory, step by step, with what its counts flag."""
    return list(trajectory_events(messages.read_messages(output), calls_of(workspace, output)))


def calls_of(workspace: Workspace, output: Output) -> CallCounts:
    """One output's calls as `score` counts them, by the stored verdicts where a judge decides."""
    tools, failed = project_tools(workspace), None
    if judge := workspace.judges.get(tools.config.unnecessary):
        rated = JudgeRatings.by(judge, stored_ratings(workspace, judge, outputs=[output.key]))
        failed = set(rated.failed()["step"])
    return _call_counts(output, tools, failed)


def variation(workspace: Workspace, runs: Sequence[Run | None]) -> dict[int, float]:
    """How much each output's case varies, if a check limits that. `runs[0]` is being checked."""
    limits = [n for n, entry in workspace.config.checks.items() if isinstance(entry, MaxVariation)]
    found: dict[int, float] = {}
    for run in filter(None, runs if limits else ()):
        observed = observe(workspace, run)
        found |= observed.variation()
        checkable = run is runs[0] and run.role != "production" and "trial" in run.columns
        if checkable and observed.trials[CASE].is_unique().all():
            raise KijunError(
                tr(
                    "checks.{name} compares trials, and no case of {run} has two.",
                    name=limits[0],
                    run=run.title,
                ),
                tr(
                    "Generate it with --trials 2 or more, or give a case's trials the same case_id."
                ),
            )
    return found


def _call_counts(output: Output, tools: Tools, unnecessary: set[int] | None) -> CallCounts:
    found = counts.count_calls(output, tools)
    if unnecessary is None:
        return found
    flags = [
        Flag(call.step, call.tool)
        for call in messages.read_messages(output).calls
        if call.step in unnecessary and not tools.ignores(call.tool)
    ]
    return replace(found, unnecessary_calls=flags)

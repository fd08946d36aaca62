"""How the agent of a stored run used its tools, alone and beside a baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from kijun.analysis.agents.observed import Measures, Observed, most_worsened
from kijun.analysis.agents.report import Contrast
from kijun.analysis.agents.sides import Side, SideBySide, side_by_side
from kijun.analysis.agents.trials import CASE
from kijun.analysis.agents.walk import Walked, walk
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.tools import read_tools
from kijun.privacy.detector import Detector
from kijun.privacy.finding import redacted
from kijun.raters import conduct, trajectories
from kijun.raters.tools import Toolkit
from kijun.records.agents import EXPECTED, REPEATS, MaxVariation
from kijun.records.outputs import SYSTEM_ERROR, Output, Run
from kijun.records.trajectories import Conduct, Flag


def toolkit(workspace: Workspace) -> Toolkit:
    """The project's `[agents]` entry, with the file of tools that it names."""
    config = workspace.config.agents
    step_judges = [
        name
        for name, judge in workspace.judges.items()
        if judge.criterion.subject == "step" and judge.criterion.steps != "reasoning"
    ]
    if config.unnecessary not in (known := [REPEATS, EXPECTED, *step_judges]):
        raise KijunError(
            f"agents.unnecessary: {config.unnecessary!r} is neither a rule nor a judge of calls.",
            f"Use one of: {', '.join(known)}.",
        )
    return Toolkit(config, read_tools(workspace.root, config.tools) if config.tools else None)


def observe(workspace: Workspace, run: Run, needless: pl.DataFrame | None = None) -> Observed:
    """`needless` has the `output` and `step` of each call that the chosen judge failed."""
    runs, tools = workspace.store.runs, toolkit(workspace)
    judged = defaultdict(set)
    for key, step in () if needless is None else needless.select("output", "step").iter_rows():
        judged[key].add(step)
    found, crashed = {}, []
    for output in runs.outputs(run) if {"messages", SYSTEM_ERROR} & {*run.columns} else ():
        if output.fields.get(SYSTEM_ERROR):
            crashed.append(output.key)
        if output.fields.get("messages"):
            steps = None if needless is None else judged[output.key]
            found[output.key] = _conduct(output, tools, steps)
    trials = runs.frame([run]).with_columns(crashed=pl.col("output").is_in(crashed))
    rule = tools.rule if EXPECTED in run.columns else REPEATS
    return Observed(trials, found, rule if needless is None else tools.config.unnecessary)


def watch(
    workspace: Workspace, run: Run, baseline: Run
) -> tuple[Measures, Measures, Contrast | None]:
    """The baseline's measures, the run's, and what best shows how they differ."""
    if "messages" not in {*run.columns} & {*baseline.columns}:
        return {}, {}, None
    old, new = observe(workspace, baseline), observe(workspace, run)
    shown = None
    if worst := most_worsened(old, new):
        case, keys = worst
        sides = zip(("Baseline", "Now"), keys, (old, new), strict=True)
        shown = compared(workspace, f"Where the counts rose most: {case}", sides)
    return (
        old.measures(),
        new.measures(),
        Contrast(unnecessary_by=new.unnecessary_by, side_by_side=shown),
    )


def compared(
    workspace: Workspace, title: str, sides: Iterable[tuple[str, int, Observed]]
) -> SideBySide:
    """Each of the two sides is a caption, an output's key, and what was observed of its run."""
    tools = toolkit(workspace)

    def side(caption: str, key: int, observed: Observed) -> Side:
        [output] = workspace.store.runs.fetch([key])
        calls = conduct.in_order(conduct.signed(trajectories.read(output).calls, tools))
        return Side(caption, output.id, calls, observed.conduct[key])

    left, right = (side(*each) for each in sides)
    redact = partial(redacted, detector=Detector(workspace.config.privacy))
    return side_by_side(title, left, right, redact)


def steps_of(workspace: Workspace, output: Output) -> list[Walked]:
    return list(walk(trajectories.read(output), conduct.conduct(output, toolkit(workspace))))


def variation(workspace: Workspace, runs: Sequence[Run | None]) -> dict[int, float]:
    """Of each output's case, where a check limits it. The first run is the one being checked."""
    limits = [n for n, entry in workspace.config.checks.items() if isinstance(entry, MaxVariation)]
    found: dict[int, float] = {}
    for run in filter(None, runs if limits else ()):
        observed = observe(workspace, run)
        found |= observed.variation()
        checkable = run is runs[0] and run.role != "production" and "trial" in run.columns
        if checkable and observed.trials[CASE].is_unique().all():
            raise KijunError(
                f"checks.{limits[0]} compares trials, and no case of {run.title} has two.",
                "Generate it with --trials 2 or more, or give a case's trials the same case_id.",
            )
    return found


def _conduct(output: Output, tools: Toolkit, needless: set[int] | None) -> Conduct:
    found = conduct.conduct(output, tools)
    if needless is None:
        return found
    flags = [
        Flag(call.step, call.tool)
        for call in trajectories.read(output).calls
        if call.step in needless and not tools.ignores(call.tool)
    ]
    return replace(found, unnecessary_calls=flags)

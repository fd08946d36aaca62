"""The project's `[agents]` entry, with the file of tools that it names."""

from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.tools import read_tools
from kijun.raters.tools import Toolkit
from kijun.records.agents import EXPECTED, REPEATS


def toolkit(workspace: Workspace) -> Toolkit:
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

"""The project's `[agents]` entry, with the file of tools that it names."""

from kijun.engine.workspace import Workspace
from kijun.files.tools import read_tools
from kijun.raters.tools import Toolkit


def toolkit(workspace: Workspace) -> Toolkit:
    config = workspace.config.agents
    return Toolkit(config, read_tools(workspace.root, config.tools) if config.tools else None)

"""What agents did on the way to their answers, and how far trials of one case agree."""

from kijun.analysis.agents.report import Agents

__all__ = ["Agents"]

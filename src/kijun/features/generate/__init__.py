"""`generate`: call the system under test."""

from kijun.features.generate.command import cases_among
from kijun.features.generate.trials import GivenSystem, TrialMaker

__all__ = ["GivenSystem", "TrialMaker", "cases_among"]

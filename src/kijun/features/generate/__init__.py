"""`generate`: call the system under test."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.generate.cases import cases_among
    from kijun.features.generate.trials import GivenSystem, TrialMaker
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["GivenSystem", "TrialMaker", "cases_among"]

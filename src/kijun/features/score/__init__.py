"""`score`, `export` and `trace`: run the checks and judges, and show what they said."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.score.results import RunContent, RunResults, judges_on
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["RunContent", "RunResults", "judges_on"]

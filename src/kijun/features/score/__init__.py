"""`score`, `export` and `trace`: run the checks and judges, and show what they said."""

from kijun.features.score.results import RunContent, RunResults

__all__ = ["RunContent", "RunResults"]

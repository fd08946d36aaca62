"""Measure your LLM judge against people, lock it, and gate releases on it.

    kijun.calibrate(human=labels, judge=verdicts)
    kijun.open().gate("candidate.jsonl").require_pass()

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kijun.core.runner.plan import Plan
    from kijun.errors import KijunError
    from kijun.features.calibrate.report import Calibration
    from kijun.features.calibrate.table import calibrate_table
    from kijun.features.choose.table import choose
    from kijun.features.gate.analysis.decision import Decision
    from kijun.features.gate.review import approve, replay
    from kijun.features.ingest.init import init
    from kijun.features.ingest.ready_criteria import criteria
    from kijun.files.options import ReadOptions
    from kijun.project import Project, open
    from kijun.render.report import Report
    from kijun.stats.estimate import Estimate, Rate

    calibrate = calibrate_table

__all__ = [
    "Calibration",
    "Decision",
    "Estimate",
    "KijunError",
    "Plan",
    "Project",
    "Rate",
    "ReadOptions",
    "Report",
    "approve",
    "calibrate",
    "choose",
    "criteria",
    "init",
    "open",
    "replay",
]

_MODULES = {
    "Calibration": "features.calibrate.report",
    "Decision": "features.gate.analysis.decision",
    "Estimate": "stats.estimate",
    "KijunError": "errors",
    "Plan": "core.runner.plan",
    "Project": "project",
    "Rate": "stats.estimate",
    "ReadOptions": "files.options",
    "Report": "render.report",
    "approve": "features.gate.review",
    "calibrate": "features.calibrate.table",
    "choose": "features.choose.table",
    "criteria": "features.ingest.ready_criteria",
    "init": "features.ingest.init",
    "open": "project",
    "replay": "features.gate.review",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:  # not translated: Python's own words
            raise AttributeError(f"module 'kijun' has no attribute {name!r}")
        module = import_module(f"kijun.{_MODULES[name]}")
        return getattr(module, "calibrate_table" if name == "calibrate" else name)

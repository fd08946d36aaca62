"""Measure your LLM judge against people, lock it, and gate releases on it.

    kijun.calibrate(human=labels, judge=verdicts)
    kijun.open().gate("candidate.jsonl").require_pass()

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kijun.analysis.calibration.report import Calibration as Calibration
    from kijun.analysis.gate.decision import Decision as Decision
    from kijun.errors import KijunError as KijunError
    from kijun.files.options import ReadOptions as ReadOptions
    from kijun.project import Project as Project
    from kijun.project import open as open
    from kijun.render.report import Report as Report
    from kijun.stats.estimate import Estimate as Estimate
    from kijun.stats.estimate import Rate as Rate
    from kijun.verbs.calibrate_table import calibrate_table
    from kijun.verbs.init import init as init
    from kijun.verbs.review import approve as approve
    from kijun.verbs.review import replay as replay

    calibrate = calibrate_table

_HOMES = {
    "Calibration": "analysis.calibration.report",
    "Decision": "analysis.gate.decision",
    "Estimate": "stats.estimate",
    "KijunError": "errors",
    "Project": "project",
    "Rate": "stats.estimate",
    "ReadOptions": "files.options",
    "Report": "render.report",
    "approve": "verbs.review",
    "calibrate": "verbs.calibrate_table",
    "init": "verbs.init",
    "open": "project",
    "replay": "verbs.review",
}


def __dir__() -> list[str]:
    return list(_HOMES)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'kijun' has no attribute {name!r}")
        module = import_module(f"kijun.{_HOMES[name]}")
        return getattr(module, "calibrate_table" if name == "calibrate" else name)

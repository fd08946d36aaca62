"""Measure your LLM judge against people, lock it, and gate releases on it.

    kijun.calibrate(human=labels, judge=verdicts)
    kijun.open().gate("candidate.jsonl").require_pass()

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kijun.errors import KijunError as KijunError
    from kijun.features.calibrate.report import Calibration as Calibration
    from kijun.features.calibrate.table import calibrate_table
    from kijun.features.gate.analysis.decision import Decision as Decision
    from kijun.features.gate.review import approve as approve
    from kijun.features.gate.review import replay as replay
    from kijun.features.ingest.init import init as init
    from kijun.files.options import ReadOptions as ReadOptions
    from kijun.project import Project as Project
    from kijun.project import open as open
    from kijun.render.report import Report as Report
    from kijun.stats.estimate import Estimate as Estimate
    from kijun.stats.estimate import Rate as Rate

    calibrate = calibrate_table

_HOMES = {
    "Calibration": "features.calibrate.report",
    "Decision": "features.gate.analysis.decision",
    "Estimate": "stats.estimate",
    "KijunError": "errors",
    "Project": "project",
    "Rate": "stats.estimate",
    "ReadOptions": "files.options",
    "Report": "render.report",
    "approve": "features.gate.review",
    "calibrate": "features.calibrate.table",
    "init": "features.ingest.init",
    "open": "project",
    "replay": "features.gate.review",
}


def __dir__() -> list[str]:
    return list(_HOMES)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'kijun' has no attribute {name!r}")
        module = import_module(f"kijun.{_HOMES[name]}")
        return getattr(module, "calibrate_table" if name == "calibrate" else name)

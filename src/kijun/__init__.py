"""Measure your LLM judge against people, lock it, and gate releases on it.

    kijun.calibrate(human=labels, judge=verdicts)
    kijun.open().gate("candidate.jsonl").require_pass()

Names load on first use, so that the command starts quickly.
"""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.core.runner.plan import Plan
    from kijun.errors import KijunError
    from kijun.features.calibrate.report import Calibration
    from kijun.features.calibrate.table import calibrate_table as calibrate
    from kijun.features.choose.table import choose
    from kijun.features.gate.analysis.decision import Decision
    from kijun.features.gate.review import approve, replay
    from kijun.features.ingest.init import init
    from kijun.features.ingest.ready_criteria import criteria
    from kijun.files.options import ReadOptions
    from kijun.project import Project, open
    from kijun.render.report import Report
    from kijun.stats.estimate import Estimate, Rate
else:
    __getattr__ = load_on_use(__name__)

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


def __dir__() -> list[str]:
    return __all__

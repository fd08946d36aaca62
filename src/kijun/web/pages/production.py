"""Production and anchors on one axis of time, and the evidence of any one period."""

from starlette.responses import Response

from kijun.analysis.monitor.timeline import charts
from kijun.engine.production.periods import Periods
from kijun.render.blocks import Chart, Headline
from kijun.web.visit import Visit

_DRAWN = 120  # periods


def periods(visit: Visit) -> Response:
    reports = Periods(visit.desk.store).history(limit=_DRAWN)
    if not reports:
        return visit.page("production.html", shown=None)
    by_period = {report.period: report for report in reports}
    shown = by_period[visit.one_of("period", by_period, reports[-1].period)]
    return visit.page(
        "production.html",
        shown=shown,
        charts=list(charts([point for report in reports for point in report.points()])),
        evidence=[block for block in shown.blocks() if not isinstance(block, Headline | Chart)],
        reports=reports,
    )

"""Production and anchors on one axis of time, and the evidence of any one period."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from starlette.responses import Response

from kijun.features.labelling.labelling import Labelling
from kijun.features.monitor.analysis.drift import Cause
from kijun.features.monitor.history import Periods
from kijun.features.monitor.report import MonitorReport, cause_badge, charts
from kijun.i18n import tr
from kijun.render.blocks import Block, Cell, Chart, Headline, Quote, Table
from kijun.web import terms
from kijun.web.texts import gist_of_answer
from kijun.web.visit import Visit, link

_DRAWN = 120  # periods


def periods(visit: Visit) -> Response:
    reports = Periods(visit.labelling.store).history(limit=_DRAWN)
    if not reports:
        return visit.page("production.html", shown=None)
    by_period = {report.period: report for report in reports}
    shown = by_period[visit.one_of("period", by_period, reports[-1].period)]
    drawn = charts([point for report in reports for point in report.points()])
    return visit.page(
        "production.html",
        shown=shown,
        charts=[_with_causes_in_words(chart) for chart in drawn],
        evidence=list(_evidence(visit, shown)),
        reports=reports,
    )


def _with_causes_in_words(chart: Chart) -> Chart:
    words = {cause_badge(cause): terms.badge(f"cause:{cause}") for cause in get_args(Cause)}
    return replace(chart, marks=[(period, words.get(mark, mark)) for period, mark in chart.marks])


def _evidence(visit: Visit, report: MonitorReport) -> Iterator[Block]:
    failures = dict(_failures(visit.labelling, report))
    for block in report.blocks():
        if isinstance(block, Table) and block.rows and all(r[0] in failures for r in block.rows):
            yield Table(
                [tr("Output"), tr("Text")], [failures[row[0]] for row in block.rows], block.title
            )
        elif not isinstance(block, Headline | Chart):
            yield block


def _failures(labelling: Labelling, report: MonitorReport) -> Iterator[tuple[Cell, list[Cell]]]:
    """A row for each first failure. The history keeps only ids, so texts come from the store."""
    if run := labelling.store.runs.find(report.run):
        ids = (failure.id for judge in report.judges.values() for failure in judge.first_failed)
        for output in labelling.store.runs.fetch(
            filter(None, (labelling.store.runs.output_key(run, i) for i in ids))
        ):
            opened = link(output.id, f"/outputs/{output.key}")
            yield output.id, [opened, Quote(gist_of_answer(output))]

"""Production and anchors on one axis of time, and the evidence of any one period."""

from collections.abc import Iterator
from dataclasses import replace

from markupsafe import Markup
from starlette.responses import Response

from kijun.features.labelling.labelling import Labelling
from kijun.features.monitor.history import Periods
from kijun.features.monitor.report import MonitorReport, charts
from kijun.features.score.results import ResultFilter
from kijun.i18n import tr, trc
from kijun.records.criteria import FAIL, PASS
from kijun.records.outputs import SLICE, Run
from kijun.render.blocks import Block, Cell, Chart, Headline, Next, Quote, Table
from kijun.render.terms import CAUSES
from kijun.web import terms
from kijun.web.pages.results import VERDICT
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
    labelling, run = visit.labelling, visit.labelling.store.runs.find(shown.run)
    return visit.page(
        "production.html",
        shown=shown,
        charts=[_with_causes_in_words(chart) for chart in drawn],
        evidence=list(_evidence(labelling, shown, run)),
        verdict_links=list(_verdict_links(labelling, shown, run)) if run else [],
        reports=reports,
    )


def _with_causes_in_words(chart: Chart) -> Chart:
    words = {cause.badge: cause.page_badge for cause in CAUSES.values()}
    return replace(chart, marks=[(period, words.get(mark, mark)) for period, mark in chart.marks])


def _evidence(labelling: Labelling, report: MonitorReport, run: Run | None) -> Iterator[Block]:
    """The report's evidence, in which outputs, slices and anchors lead to their rows."""
    failures = _failures(labelling, report, run) if run else {}
    slices = _slices(labelling, run) if run else {}
    turned = {a.id for found in report.judges.values() for a in found.anchors.first_turned}
    for block in report.blocks():
        if isinstance(block, Table) and block.rows:
            named = [row[0] for row in block.rows]
            if all(name in failures for name in named):
                yield Table([tr("Output"), tr("Text")], [failures[n] for n in named], block.title)
            elif not all(name in turned for name in named):
                rows = [[slices.get(first, first), *rest] for first, *rest in block.rows]
                yield replace(block, rows=rows)
        elif isinstance(block, Next):
            yield from _turned_anchors(labelling, report)
            yield block
        elif not isinstance(block, Headline | Chart):
            yield block


def _verdict_links(labelling: Labelling, report: MonitorReport, run: Run) -> Iterator[Markup]:
    """Links to the period's sample, and to the outputs in it that each judge failed."""
    page, results = f"/runs/{run.key}", labelling.results(run)
    yield link(tr("The whole sample: {n:,}", n=run.size), page)
    for name in sorted(report.judges.keys() & results.judges.keys()):
        if n := results.matching(ResultFilter(verdicts={name: FAIL})).sum():
            text = tr("Failed by {judge}: {n:,}", judge=name, n=n)
            yield link(text, page, **{VERDICT + name: FAIL})


def _slices(labelling: Labelling, run: Run) -> dict[Cell, Cell]:
    """A link for each slice that the report may name, as NAME=VALUE."""
    links: dict[Cell, Cell] = {}
    for column, values in labelling.results(run).content.groups.items():
        for value in values:
            name = f"{column.removeprefix(SLICE)}={value}"
            links[name] = link(name, f"/runs/{run.key}", **{column: value})
    return links


def _turned_anchors(labelling: Labelling, report: MonitorReport) -> Iterator[Table]:
    """Every anchor whose verdict differs from the lock's, with a link to its text."""
    runs = labelling.store.runs
    keys = dict(runs.frame(runs.all("anchors"))["id", "output"].rows())

    def opened(name: str) -> Cell:
        # A step or an order may follow the anchor's id.
        key = keys.get(name) or keys.get(name.rpartition("#")[0])
        return link(name, f"/outputs/{key}") if key else name

    for judge, found in report.judges.items():
        rows = [
            (opened(anchor.id), terms.label(PASS if anchor.now_passes else FAIL))
            for anchor in (*found.anchors.first_turned, *found.anchors.more_turned)
        ]
        if rows:
            title = tr("The anchors on which {judge} turned", judge=judge)
            yield Table([tr("Anchor"), trc("this period", "Now")], rows, title)


def _failures(labelling: Labelling, report: MonitorReport, run: Run) -> dict[Cell, list[Cell]]:
    """A row for each first failure. The history keeps only ids, so texts come from the store."""
    runs = labelling.store.runs
    ids = (failure.id for judge in report.judges.values() for failure in judge.first_failed)
    return {
        output.id: [link(output.id, f"/outputs/{output.key}"), Quote(gist_of_answer(output))]
        for output in runs.fetch(filter(None, (runs.output_key(run, id) for id in ids)))
    }

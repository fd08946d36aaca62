"""A run's results: its pass rates, its outputs with their verdicts, filters and the download."""

import io
from typing import Any
from urllib.parse import quote

import polars as pl
from markupsafe import Markup
from starlette.responses import Response

from kijun.errors import KijunError
from kijun.features.score.report import MOST_GROUPS, pass_rate
from kijun.features.score.results import (
    DISAGREEMENTS,
    NO_VERDICT,
    ResultFilter,
    RunResults,
)
from kijun.files.results import FORMATS
from kijun.i18n import tr
from kijun.records.criteria import FAIL, PASS
from kijun.records.outputs import SLICE, Run
from kijun.render.blocks import Cell, Figure, Table
from kijun.web import terms
from kijun.web.texts import gist, gist_of_answer
from kijun.web.visit import Visit, link

VERDICT = "verdict:"  # prefixes a judge's name in the address

Menu = tuple[str, str, dict[str, str]]  # its name in the address, its caption, and its choices


def run_page(visit: Visit) -> Response:
    run, results = _opened(visit)
    content, store = results.content, visit.labelling.store
    try:
        checks, broken = content.checks, None
    except KijunError as error:  # the verdicts can still be read
        checks, broken = {}, error
    wanted = _filter(visit, results)
    kept = results.matching(wanted)
    numbers = kept.arg_true()[visit.rows]
    shown = content.outputs[numbers]
    visit.labelling.saw(visit.person, *results.ratings_on(shown["output"]))
    texts = {output.key: output for output in store.runs.fetch(shown["output"])}
    rows = [
        {
            "key": key,
            "id": id,
            "system": system,
            "asked": gist(texts[key].get("input")) if key in texts else "",
            "answered": gist_of_answer(texts[key]) if key in texts else None,
            "judges": {name: v.rows.row(n, named=True) for name, v in results.judges.items()},
            "people": {name: v.rows["label"][n] for name, v in results.people.items()},
            "failed": [name for name, passed in checks.items() if passed[n] is False],
        }
        for n, (key, id, system) in zip(
            numbers, shown["output", "id", "system"].rows(), strict=True
        )
    ]
    return visit.page(
        "run.html",
        run=run,
        rows=rows,
        total=int(kept.sum()),
        rated=bool(results.judges or results.people or checks),
        filtered=wanted != ResultFilter(),
        several_systems=len(content.groups.get("system", ())) > 1,
        menus=_menus(results, list(checks)),
        rates=_rates(visit, results, kept),
        failed_checks={name: int((~passed & kept).sum()) for name, passed in checks.items()},
        broken=broken,
        formats=FORMATS,
        query={k: v for k, v in visit.request.query_params.items() if k not in ("page", "token")},
    )


def download(visit: Visit) -> Response:
    """The rows that the page's filters keep, as `kijun export` writes them."""
    run, results = _opened(visit)
    format, kept = visit.one_of("format", FORMATS), results.matching(_filter(visit, results))
    file = io.BytesIO()
    results.write(file, format, kept)
    visit.labelling.saw(
        visit.person, *results.ratings_on(results.content.outputs["output"].filter(kept))
    )
    name = quote(f"{run.title}-results.{format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(file.getvalue(), headers=headers, media_type="application/octet-stream")


def _opened(visit: Visit) -> tuple[Run, RunResults]:
    labelling = visit.labelling
    if (run := labelling.run(visit.number("run"))) is None:
        raise visit.missing()
    return run, labelling.results(run)


def _filter(visit: Visit, results: RunResults) -> ResultFilter:
    given = {name: value for name, value in visit.given.items() if value}
    columns = {name: v for name, v in given.items() if name == "system" or name.startswith(SLICE)}
    verdicts = {n.removeprefix(VERDICT): v for n, v in given.items() if n.startswith(VERDICT)}
    if columns.keys() - {*results.content.outputs.columns} or verdicts.keys() - {*results.judges}:
        raise visit.missing()
    return ResultFilter(
        columns,
        verdicts,
        visit.one_of("check", results.content.checks) if "check" in given else "",
        visit.one_of("disagreement", DISAGREEMENTS) if "disagreement" in given else "",
        given.get("q", ""),
    )


def _menus(results: RunResults, checks: list[str]) -> list[Menu]:
    menus: list[Menu] = [
        (column, terms.column(column.removeprefix(SLICE)), {value: value for value in values})
        for column, values in results.content.groups.items()
    ]
    for name, judge in results.judges.items():
        marks = [PASS, FAIL] if judge.rows["passed"].count() else []
        labels = [*marks, *judge.rows["label"].drop_nulls().unique().sort()]
        menus.append((VERDICT + name, name, terms.label_names(labels) | _no_verdict()))
    kinds = (kind for kind, found in results.disagreements.items() if found.any())
    menus += [
        ("check", tr("Failed check"), {name: name for name in checks}),
        ("disagreement", tr("Disagreement"), {k: terms.name(f"between:{k}") for k in kinds}),
    ]
    return [menu for menu in menus if menu[2]]


def _no_verdict() -> dict[str, str]:
    return {NO_VERDICT: str(terms.label(None).text)}


def _rates(visit: Visit, results: RunResults, kept: pl.Series) -> Table:
    """Each judge's result on the kept outputs. Several systems are never pooled."""
    outputs = results.content.outputs.filter(kept)
    systems = outputs["system"].unique().sort().to_list()
    if not 1 < len(systems) <= MOST_GROUPS:
        systems = []
    rows: list[list[Cell]] = []
    for name, judge in results.judges.items():
        verdicts = judge.rows.filter(kept).hstack(outputs["system", "case"])
        parts = {s: verdicts.filter(pl.col("system").eq_missing(s)) for s in systems}
        for system, part in (parts or {None: verdicts}).items():
            named = [name, system] if systems else [name]
            narrowed = {"system": system} if system else {}
            rows.append([*named, *_figures(visit, name, part, narrowed)])
    names = [tr("Judge"), tr("System")] if systems else [tr("Judge")]
    return Table([*names, tr("Pass rate"), tr("Verdicts")], rows if outputs.height else [])


def _figures(visit: Visit, name: str, rows: pl.DataFrame, narrowed: dict[str, Any]) -> list[Cell]:
    """The pass rate, and a link to the outputs that got each verdict."""
    counts = dict(rows["label"].drop_nulls().value_counts().sort("label").iter_rows())
    counts[NO_VERDICT] = rows["unanswered"].count()
    words = terms.label_names(counts) | _no_verdict()
    links = (
        link(f"{words[label]} {n:,}", visit.here(page=None, **narrowed, **{VERDICT + name: label}))
        for label, n in counts.items()
        if n
    )
    rate = pass_rate(rows)
    return [Figure(rate) if rate.n else None, Markup(" · ").join(links)]

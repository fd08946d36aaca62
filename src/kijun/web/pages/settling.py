"""Disagreements, the rows behind a judge's figures, and rulings on them."""

import polars as pl
from starlette.responses import Response

from kijun.features.calibrate.analysis.slices import errors_in_slice, slice_value
from kijun.features.labelling.calibrations import CriterionSummary
from kijun.features.labelling.disagreements import Lists, disagreements, following
from kijun.records.ratings import SUBJECT
from kijun.web.texts import gist_of_answer
from kijun.web.visit import Visit, redirect

LIST = ("view", "judge", "human", "said", "slice", "value")  # these choose a criterion's list


def disputes(visit: Visit) -> Response:
    labelling = visit.labelling
    if not labelling.criteria:
        return visit.page("settle.html", name=None)
    name = visit.one_of("criterion", labelling.criteria, next(iter(labelling.criteria)))
    summaries, fresh = labelling.summaries(0.25)
    lists = open_lists(visit, name, summaries[name])
    chosen = _chosen(visit, summaries[name], lists)
    shown = chosen[visit.rows]
    labelling.saw(visit.person, shown.with_columns(criterion=pl.lit(name)))
    # An agent's answer would tell a rater how the steps that they have yet to label turned out.
    hidden = labelling.criteria[name].subject == "step" and not visit.reads_all
    outputs = () if hidden else labelling.store.runs.fetch(shown["output"])
    gists = {output.key: gist_of_answer(output) for output in outputs}
    labels = labelling.cache.under(name).join(shown[SUBJECT], on=SUBJECT, how="semi")
    by_subject = labels.rows_by_key(SUBJECT, named=True)
    rows = [
        row
        | {
            "labels": by_subject.get((row["output"], row["step"]), []),
            "text": gists.get(row["output"], ""),
        }
        for row in shown.iter_rows(named=True)
    ]
    tabs = [(view, judge, subjects.height) for (view, judge), subjects in lists.items()]
    return visit.page(
        "settle.html",
        name=name,
        tabs=tabs,
        rows=rows,
        total=chosen.height,
        fresh=fresh,
        list=_list(visit),
        slice_value=slice_value,
    )


def open_lists(visit: Visit, criterion: str, summary: CriterionSummary) -> Lists:
    """The lists of disagreements that this person may see."""
    rater = None if visit.reads_all else visit.person
    return disagreements(summary, visit.labelling.cache.under(criterion), rater)


def rule(visit: Visit) -> Response:
    """Store or withdraw a ruling, and go on to the next subject of the list."""
    labelling, at = visit.labelling, (visit.number("output"), visit.number("step"))
    name = visit.one_of("criterion", labelling.criteria)
    if not labelling.asks(name, at):
        raise visit.missing()
    if visit.given.get("action") == "withdraw":
        labelling.withdraw(visit.person, name, at, ruling=True)
    else:
        label = visit.one_of("label", labelling.criteria[name].labels)
        labelling.rule(visit.person, name, at, label, visit.note("reason", required=True))
    view, judge = visit.given.get("view", ""), visit.given.get("judge", "")
    if view not in ("people", "judge") or "action" in visit.given:
        came_from = {key: visit.given.get(key) for key in LIST}
        return redirect(f"/outputs/{at[0]}", criterion=name, step=at[1] or None, **came_from)
    labelling.cache.refresh()
    waiting = open_lists(visit, name, labelling.summaries(0)[0][name]).get((view, judge))
    if waiting is None or waiting.is_empty():
        return redirect("/settle", criterion=name, view=view, judge=judge)
    key, step = following(waiting, at)
    return redirect(f"/outputs/{key}", criterion=name, step=step or None, view=view, judge=judge)


def _list(visit: Visit) -> dict[str, str]:
    return {key: visit.given.get(key, "people" if key == "view" else "") for key in LIST}


def _chosen(visit: Visit, summary: CriterionSummary, lists: Lists) -> pl.DataFrame:
    view, name, label, verdict, sliced, value = _list(visit).values()
    judge = next((judge for judge in summary.judges if judge.name == name), None)
    if view == "cell" and judge and visit.reads_all:
        return judge.cell(label, verdict)
    if view == "slice" and judge and visit.reads_all:
        return errors_in_slice(judge.rows, sliced, value)
    if (view, name) not in lists:
        raise visit.missing()
    return lists[view, name]

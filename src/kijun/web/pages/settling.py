"""Disagreements, the rows behind a judge's figures, and rulings on them."""

from typing import Any

import polars as pl
from starlette.responses import Response

from kijun.features.labelling.calibrations import CriterionSummary
from kijun.records.ratings import SUBJECT
from kijun.web.texts import gist_of_answer
from kijun.web.visit import Visit, redirect

LIST = ("view", "judge", "human", "said")  # what a list is chosen by, besides its criterion


def disputes(visit: Visit) -> Response:
    desk = visit.desk
    if not desk.criteria:
        return visit.page("settle.html", name=None)
    name = visit.one_of("criterion", desk.criteria, next(iter(desk.criteria)))
    studies, fresh = desk.studies(0.25)
    lists = open_lists(visit, name, studies[name])
    chosen = _chosen(visit, studies[name], lists)
    shown = chosen[visit.rows]
    gists = {o.key: gist_of_answer(o) for o in desk.store.runs.fetch(shown["output"])}
    labels = desk.ledger.under(name).join(shown[SUBJECT], on=SUBJECT, how="semi")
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
    )


def open_lists(
    visit: Visit, name: str, study: CriterionSummary
) -> dict[tuple[str, str], pl.DataFrame]:
    """By view and judge. A rater sees only subjects that they have labelled themselves."""
    labels = visit.desk.ledger.under(name)
    ruled = labels.filter("ruling")[SUBJECT]
    differing = {("people", ""): study.subjects.filter("split")}
    for judge in study.judges:
        differing["judge", judge.name] = judge.rows.filter(pl.col("said") != pl.col("truth"))
    lists = {key: _join(rows, ruled, "anti") for key, rows in differing.items()}
    lists["ruled", ""] = _join(study.subjects, ruled, "semi")
    if visit.role == "admin":
        return lists
    own = labels.filter(rater=visit.person)[SUBJECT]
    return {key: _join(rows, own, "semi") for key, rows in lists.items()}


def rule(visit: Visit) -> Response:
    desk, at = visit.desk, (visit.number("output"), visit.number("step"))
    name = visit.one_of("criterion", desk.criteria)
    if not desk.asks(name, at):
        raise visit.missing()
    if visit.given.get("action") == "withdraw":
        desk.withdraw(visit.person, name, at, ruling=True)
    else:
        label = visit.one_of("label", desk.criteria[name].labels)
        desk.rule(visit.person, name, at, label, visit.note("reason", required=True))
    view, judge = visit.given.get("view", ""), visit.given.get("judge", "")
    if view not in ("people", "judge") or "action" in visit.given:
        came_from = {key: visit.given.get(key) for key in LIST}
        return redirect(f"/outputs/{at[0]}", criterion=name, step=at[1] or None, **came_from)
    desk.ledger.refresh()
    waiting = open_lists(visit, name, desk.studies(0)[0][name]).get((view, judge))
    if waiting is None or waiting.is_empty():
        return redirect("/settle", criterion=name, view=view, judge=judge)
    later = waiting.filter(
        (pl.col("output") > at[0]) | (pl.col("output") == at[0]) & (pl.col("step") > at[1])
    )
    key, step = (later if later.height else waiting)[SUBJECT].row(0)
    return redirect(f"/outputs/{key}", criterion=name, step=step or None, view=view, judge=judge)


def _list(visit: Visit) -> dict[str, str]:
    return {key: visit.given.get(key, "") for key in LIST} | {
        "view": visit.given.get("view", "people")
    }


def _chosen(
    visit: Visit, study: CriterionSummary, lists: dict[tuple[str, str], pl.DataFrame]
) -> pl.DataFrame:
    view, name, human, said = _list(visit).values()
    judge = next((judge for judge in study.judges if judge.name == name), None)
    if view == "cell" and judge and visit.role == "admin":
        return judge.rows.filter(pl.col("human") == human, pl.col("label").fill_null("") == said)
    if (view, name) not in lists:
        raise visit.missing()
    return lists[view, name]


def _join(rows: pl.DataFrame, subjects: pl.DataFrame, how: Any) -> pl.DataFrame:
    return rows.join(subjects, on=SUBJECT, how=how, maintain_order="left")

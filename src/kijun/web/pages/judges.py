"""Each judge on one page: against people, against itself, and through its versions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import polars as pl
from starlette.responses import Response

from kijun.features.calibrate.analysis.judge import JudgeCalibration
from kijun.features.labelling import judge_history as dossier
from kijun.features.labelling.calibrations import JudgeSummary
from kijun.features.probe.analysis.bias import Bias
from kijun.features.probe.analysis.effects import Effect, effect_badge
from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.render.blocks import Badge, Cell, Diff, Figure, Table, Unit
from kijun.stats.estimate import Estimate
from kijun.web.progress import wanted
from kijun.web.texts import pretty
from kijun.web.visit import Visit, link
from kijun.web.words import Words

_NUMBER = re.compile(r"\d[\d,]*")


@dataclass(frozen=True, slots=True)
class Confusion:
    people: list[str]
    said: list[str | None]
    cells: dict[tuple[str, str | None], tuple[int, bool | None]]  # a count, and whether they agree


def judges_page(visit: Visit) -> Response:
    studies, fresh = visit.desk.studies(0.25)
    judges = [judge for study in studies.values() for judge in study.judges]
    return visit.page("judges.html", table=summary(visit, judges), fresh=fresh)


def summary(visit: Visit, judges: list[JudgeSummary]) -> Table:
    say, gating = visit.say, dossier.gating(visit.desk.workspace)
    rows: list[list[Cell]] = []
    for judge in judges:
        found, name = judge.found, judge.name
        shown = name if name == judge.criterion else f"{name} · {judge.criterion}"
        figures = {key: figure for key, figure, _ in _figures(found)} if found else {}
        rows.append(
            [
                link(shown, "/judge", name=name, criterion=judge.criterion),
                say.badge("gating" if name in gating else "observed"),
                say.badge(found.verdict if found else "uncalibrated"),
                figures.get("kappa"),
                figures.get("false_accept"),
            ]
        )
    names = [say("Judge"), say("Role"), say("Against people")]
    return Table([*names, say.term("measure:kappa"), say.term("measure:false_accept")], rows)


def judge_page(visit: Visit) -> Response:
    desk, say, workspace = visit.desk, visit.say, visit.desk.workspace
    criterion = visit.one_of("criterion", desk.criteria)
    studies, fresh = desk.studies(0.25)
    judges = {judge.name: judge for judge in studies[criterion].judges}
    judge = judges[visit.one_of("name", judges)]
    found, probed = judge.found, dossier.last_probed(workspace, judge.name, criterion)
    history = dossier.versions(workspace, judge.name) if judge.live else []
    return visit.page(
        "judge.html",
        judge=judge,
        fresh=fresh,
        gates=judge.name in dossier.gating(workspace),
        locked=dossier.locked_judges(workspace).get(judge.name),
        wanted=wanted(judge, say),
        figures=list(_figures(found)) if found else [],
        confusion=found and found.basis != "rank" and _confusion(judge, desk.criteria[criterion]),
        slices=found and _slices(found, say),
        probed=probed,
        outdated=probed and history and probed.predates(history[-1]),
        repeats=probed and _repeats(probed, say),
        bias=probed and probed.bias and _bias(probed.bias, say),
        history=list(zip(history, [[], *starmap(_changes, pairwise(history))], strict=False))[::-1],
    )


def _figures(found: JudgeCalibration) -> Iterator[tuple[str, Figure, str | None]]:
    """Each with its key, and how it stands against the policy."""
    measures: list[tuple[str, Estimate | None, Unit, str]] = [
        ("false_accept", found.false_accept, "percent", "max_false_accept"),
        ("false_reject", found.false_reject, "percent", "max_false_reject"),
        ("kappa", found.kappa, "number", "min_kappa"),
        ("agreement", found.agreement, "percent", ""),
    ]
    if found.basis == "rank":
        measures = [("spearman", found.spearman, "number", ""), ("auc", found.auc, "number", "")]
    for key, estimate, unit, held_to in measures:
        limit = found.limits.get(held_to)
        if estimate and limit:
            yield key, Figure(estimate, unit, limit.limit), f"limit:{limit.status}"
        elif estimate and estimate.n:
            yield key, Figure(estimate, unit), None


def _confusion(judge: JudgeSummary, criterion: Criterion) -> Confusion:
    agreed = (pl.col("said") == pl.col("truth")).first()
    counts = judge.rows.group_by("human", "label").agg(pl.len(), agreed)
    given = set(counts["label"])
    cut = criterion.graded and given & {FAIL, PASS} - set(criterion.labels)  # by a threshold
    said: list[str | None] = list((FAIL, PASS) if cut else criterion.labels)
    said += [label for label in (*criterion.labels, REVIEW, None) if label in given - set(said)]
    cells = {(human, label): (n, same) for human, label, n, same in counts.iter_rows()}
    return Confusion(list(criterion.labels), said, cells)


def _slices(found: JudgeCalibration, say: Words) -> Table:
    """One row for each value of a slice. Those that are worse beyond chance come first."""
    errors = list(dict.fromkeys(s.error for s in found.slices))
    rates = {(s.slice, s.value, s.error): Figure(s.rate) for s in found.slices}
    worse = {(s.slice, s.value) for s in found.slices if s.worse}
    values = {(s.slice, s.value): _numbers(s.value) for s in found.slices}
    rows: list[list[Cell]] = [
        [
            say.term(name) if name in ("length", "system") else name,
            _slice_value(value, say),
            *(rates.get((name, value, error)) for error in errors),
            Badge(say("Worse than the rest"), "bad") if (name, value) in worse else "",
        ]
        for name, value in sorted(
            values, key=lambda at: (at not in worse, at[0], values[at], at[1])
        )
    ]
    measures = [say.term(f"measure:{error}") for error in errors]
    return Table([say("Slice"), say("Value"), *measures, ""], rows)


def _numbers(value: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(value)]


def _slice_value(value: str, say: Words) -> str:
    """The bands of length are Kijun's own words. Any other value is the user's."""
    ends = _NUMBER.findall(value)
    match _NUMBER.sub("N", value):
        case "up to N characters" if ends:
            return say("up to {} characters", *ends)
        case "N to N characters" if len(ends) == 2:
            return say("{} to {} characters", *ends)
        case "over N characters" if ends:
            return say("over {} characters", *ends)
    return value


def _repeats(probed: dossier.LastProbe, say: Words) -> Table:
    rows: list[tuple[str, Figure, Cell]] = []
    if repeats := probed.repeats:
        flips = Figure(repeats.flip_rate, limit=repeats.max_flip)
        rows += [
            (say("Flips"), flips, say.badge("limit:exceeded") if repeats.unstable else ""),
            (say("Flips where people disagree"), Figure(repeats.disputed), ""),
            (say("The same every time"), Figure(repeats.unanimous), ""),
        ]
    if probed.bias and probed.bias.order:
        rows.append((say("The same in both orders"), Figure(probed.bias.order.consistency), ""))
    return Table([say("Asked again"), say("Measured"), ""], [r for r in rows if r[1].estimate.n])


def _bias(bias: Bias, say: Words) -> Table:
    def row(name: str, effect: Effect, shift: Estimate, allowed: bool = False) -> list[Cell]:
        tone = "allowed" if allowed else effect_badge(effect, shift, bias.max_bias).tone
        return [name, Figure(shift, "points", bias.max_bias), say.badge(f"bias:{tone}")]

    rows = [
        row(say.term(kind + name), shift, shift.shift, name in bias.may_prefer)
        for kind, shifts in (("axis:", bias.surface), ("", bias.own_pairs))
        for name, shift in shifts.items()
    ]
    if order := bias.order:
        rows.append(row(say("Shown first"), order, order.shift))
    if own := bias.self_preference:
        rows.append(row(say("From its own family"), own, own.shift))
    return Table([say("When an answer is"), say("The verdict moves by"), ""], rows)


def _changes(old: dossier.JudgeVersion, new: dossier.JudgeVersion) -> list[Diff]:
    def text(contract: dict[str, Any], key: str) -> str:
        return pretty(contract[key]) if key in contract else ""

    diffs = (
        Diff(key, text(old.contract, key), text(new.contract, key))
        for key in old.contract | new.contract
    )
    return [diff for diff in diffs if diff.before != diff.after]

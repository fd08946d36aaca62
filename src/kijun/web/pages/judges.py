"""Each judge on one page: against people, against itself, and through its versions."""

import re
from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import Any

from starlette.responses import Response

from kijun.features.calibrate import JudgeCalibration, slice_value
from kijun.features.labelling import judge_history
from kijun.features.labelling.calibrations import JudgeSummary
from kijun.features.monitor.history import Periods
from kijun.features.probe.analysis.bias import Bias
from kijun.features.probe.analysis.effects import Effect
from kijun.i18n import tr, trc
from kijun.render.blocks import Badge, Cell, Diff, Figure, Table, Unit
from kijun.render.terms import BIAS_FINDINGS
from kijun.stats.estimate import Estimate
from kijun.web import terms
from kijun.web.progress import wanted
from kijun.web.texts import pretty
from kijun.web.visit import Visit, link

_NUMBER = re.compile(r"\d[\d,]*")


def judges_page(visit: Visit) -> Response:
    summaries, fresh = visit.labelling.summaries(0.25)
    judges = [judge for summary in summaries.values() for judge in summary.judges]
    return visit.page("judges.html", table=judges_table(visit, judges), fresh=fresh)


def judges_table(visit: Visit, judges: list[JudgeSummary]) -> Table:
    """One row for each judge: its role, and how it agrees with people."""
    rows: list[list[Cell]] = []
    for judge in judges:
        found, name = judge.found, judge.name
        shown = name if name == judge.criterion else f"{name} · {judge.criterion}"
        figures = {key: figure for key, figure, _ in _figures(found)} if found else {}
        rows.append(
            [
                link(shown, "/judge", name=name, criterion=judge.criterion),
                *_badges(visit, judge, warnings_on(visit, name)),
                figures.get("kappa"),
                figures.get("false_accept"),
            ]
        )
    names = [tr("Judge"), trc("web app", "Role"), tr("Against people")]
    return Table([*names, terms.name("measure:kappa"), terms.name("measure:false_accept")], rows)


def warnings_on(visit: Visit, name: str) -> list[str]:
    """What `calibrate`, `gate` and `monitor` warn of about a locked judge."""
    workspace = visit.labelling.workspace
    if (locked := judge_history.locked_judges(workspace).get(name)) is None:
        return []
    found = judge_history.lock_warnings(workspace, name, locked)
    if since := Periods(workspace.store).moved_since(name, locked):
        found.append(
            tr(
                "`kijun monitor` found that the judge moved from {since}. Put it back, or test it "
                "as it is now with `kijun calibrate --fresh` and accept it with `kijun lock`.",
                since=since,
            )
        )
    return found


def _badges(visit: Visit, judge: JudgeSummary, warnings: list[str]) -> list[Badge]:
    """Its role, and its verdict against people. Neither is green while a command warns of it."""
    verdict = terms.badge(judge.verdict)
    if warnings:
        toned = Badge(verdict.text) if verdict.tone == "good" else verdict
        return [Badge(tr("Needs attention"), "warn"), toned]
    locked = judge_history.locked_judges(visit.labelling.workspace).get(judge.name)
    if locked and locked.provisional:
        return [Badge(tr("Provisional"), "warn"), verdict]
    return [terms.badge("gating" if locked else "observed"), verdict]


def judge_page(visit: Visit) -> Response:
    labelling, workspace = visit.labelling, visit.labelling.workspace
    criterion = visit.one_of("criterion", labelling.criteria)
    summaries, fresh = labelling.summaries(0.25)
    judges = {judge.name: judge for judge in summaries[criterion].judges}
    judge = judges[visit.one_of("name", judges)]
    found, probed = judge.found, judge_history.last_probed(workspace, judge.name, criterion)
    versions = judge_history.versions(workspace, judge.name) if judge.live else {}
    current = versions[workspace.judges[judge.name].digest] if judge.live else None
    history, warnings = list(versions.values()), warnings_on(visit, judge.name)
    return visit.page(
        "judge.html",
        judge=judge,
        fresh=fresh,
        badges=_badges(visit, judge, warnings),
        warnings=warnings,
        lock_note=judge_history.lock_note(workspace),
        current=current,
        locked=judge_history.locked_judges(workspace).get(judge.name),
        wanted=wanted(judge),
        figures=[
            (key, figure, None if (warnings or judge.unrated) and status == "limit:met" else status)
            for key, figure, status in (_figures(found) if found else ())
        ],
        confusion=found
        and found.basis != "rank"
        and judge.confusion(labelling.criteria[criterion]),
        slices=found and _slices(judge, found),
        probed=probed,
        outdated=probed and current and probed.predates(current),
        repeats=probed and _repeats(probed),
        bias=probed and probed.bias and _bias(probed.bias),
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


def _slices(judge: JudgeSummary, found: JudgeCalibration) -> Table:
    """One row for each value of a slice, which opens its errors. The worst come first."""
    errors = list(dict.fromkeys(s.error for s in found.slices))
    rates = {(s.slice, s.value, s.error): Figure(s.rate) for s in found.slices}
    listed = {"criterion": judge.criterion, "view": "slice", "judge": judge.name}
    worse = {(s.slice, s.value) for s in found.slices if s.worse}
    values = {(s.slice, s.value): _numbers(s.value) for s in found.slices}
    rows: list[list[Cell]] = [
        [
            terms.column(name) if name in ("length", "system") else name,
            link(slice_value(name, value), "/settle", **listed, slice=name, value=value),
            *(rates.get((name, value, error)) for error in errors),
            Badge(tr("Worse than the rest"), "bad") if (name, value) in worse else "",
        ]
        for name, value in sorted(
            values, key=lambda at: (at not in worse, at[0], values[at], at[1])
        )
    ]
    measures = [terms.name(f"measure:{error}") for error in errors]
    return Table([tr("Slice"), tr("Value"), *measures, ""], rows)


def _numbers(value: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(value)]


def _repeats(probed: judge_history.LastProbe) -> Table:
    rows: list[tuple[str, Figure, Cell]] = []
    if repeats := probed.repeats:
        flips = Figure(repeats.flip_rate, limit=repeats.max_flip)
        rows += [
            (tr("Flips"), flips, terms.badge("limit:exceeded") if repeats.unstable else ""),
            (tr("Flips where people disagree"), Figure(repeats.disputed), ""),
            (tr("The same every time"), Figure(repeats.unanimous), ""),
        ]
    if probed.bias and probed.bias.order:
        rows.append((tr("The same in both orders"), Figure(probed.bias.order.consistency), ""))
    return Table(
        [tr("Asked again"), trc("value", "Measured"), ""], [r for r in rows if r[1].estimate.n]
    )


def _bias(bias: Bias) -> Table:
    def row(name: str, effect: Effect, allowed: bool = False) -> list[Cell]:
        finding = BIAS_FINDINGS["allowed"] if allowed else effect.finding(bias.max_bias)
        return [name, Figure(effect.shift, "points", bias.max_bias), finding.page_badge]

    rows = [row(terms.name(f"axis:{a}"), e, a in bias.may_prefer) for a, e in bias.surface.items()]
    rows += [row(name, e, name in bias.may_prefer) for name, e in bias.own_pairs.items()]
    if order := bias.order:
        rows.append(row(trc("style change", "Shown first"), order))
    if own := bias.self_preference:
        rows.append(row(tr("From its own family"), own))
    return Table([tr("When an answer is"), tr("The verdict moves by"), ""], rows)


def _changes(old: judge_history.JudgeVersion, new: judge_history.JudgeVersion) -> list[Diff]:
    def text(contract: dict[str, Any], key: str) -> str:
        return pretty(contract[key]) if key in contract else ""

    diffs = (
        Diff(key, text(old.contract, key), text(new.contract, key))
        for key in old.contract | new.contract
    )
    return [diff for diff in diffs if diff.before != diff.after]

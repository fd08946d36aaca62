"""How far a judge's verdicts are from people's, and whether that meets each limit of its policy.

A limit is "met" when the labels show the judge to be within it, "unproven" while they cannot say,
"exceeded" when the observed value is outside it, and "shown_exceeded" when that is beyond chance.
A subject with no verdict counts as an error here, so that no judge gains by dodging hard cases.
"""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import polars as pl

from kijun.core.ratings.golden import Basis, MatchedVerdicts
from kijun.core.ratings.verdicts import label_score
from kijun.i18n import Translated, sentences, tr, trc, trn
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.policy import Policy
from kijun.render.figures import percent, tolerance
from kijun.render.report import Part
from kijun.stats.agreement import kappa, sensitivity, weighted_kappa
from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import (
    clustered_rate,
    design_effect,
    lower_bound,
    needed_at,
    needed_with,
    upper_bound,
)

Verdict = Literal["accepted", "recalibrate", "need_labels"]
Status = Literal["met", "unproven", "exceeded", "shown_exceeded"]
Class = Literal["fail", "pass", "any"]

EXIT_CODES: dict[Verdict, int] = {"recalibrate": 3, "need_labels": 4, "accepted": 0}  # worst first

HIGH_RISK = "high_risk."  # starts the key of a limit on that slice

_FIRST_LABELS = 30  # what to ask for when kappa is all there is, and it cannot be computed yet

_NOUNS = {
    "output": trc("subject", "answer"),
    "step": trc("subject", "step"),
    "pair": trc("subject", "pair"),
}
_ZERO_LIMIT = {
    "fail": tr(
        "No number of labels can show a rate of 0: raise the limit, and set `max_missed = 0` to "
        "allow no miss."
    ),
    "pass": tr("No number of labels can show a rate of 0: raise the limit."),
}

wrong = pl.col("said") != pl.col("truth")
people_failed, people_passed = pl.col("truth") == 0, pl.col("truth") == 1


class Agreement(Part):
    """How far a judge agrees with people, over the subjects that have a verdict.

    The error rates need labels that pass and fail.
    """

    agreement: Rate
    kappa: Estimate  # weighted, on a scale where no label is said to pass
    false_accept: Rate
    false_reject: Rate


def agreement_of(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> Agreement:
    answered = rows.select("truth", "said", "case").drop_nulls()
    passable = answered if basis == "pass" else answered.clear()
    return Agreement(
        agreement=share(answered, ~wrong),
        kappa=kappa_of(answered, criterion, basis),
        false_accept=share(passable.filter(people_failed), wrong),
        false_reject=share(passable.filter(people_passed), wrong),
    )


def kappa_of(
    answered: pl.DataFrame, criterion: Criterion, basis: Basis, tail: float = 0.025
) -> Estimate:
    truth, said, cases = arrays(answered, "truth", "said", "case")
    if basis == "scale":
        return weighted_kappa(truth, said, list(criterion.values.values()), cases, tail)
    return kappa(truth, said, cases, tail)


def sensitivity_of(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> float | None:
    """The share of a drop in people's score that shows in the judge's, as a gate scores both."""
    if basis == "rank":
        return None
    scores = class_scores(criterion, basis)
    truth, said = arrays(rows.select("truth", "said").drop_nulls(), "truth", "said")
    return sensitivity(scores[truth], scores[said])


def class_scores(criterion: Criterion, basis: Basis) -> Floats:
    """The score from 0 to 1 of each class that is compared."""
    if basis == "pass":
        return np.array([0.0, 1.0])
    return np.array([label_score(label, criterion) for label in criterion.labels])


def at_worst(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> pl.DataFrame:
    """`rows`, with each missing verdict replaced by the one farthest from people's."""
    top = 1 if basis == "pass" else len(criterion.labels) - 1
    farthest = pl.when(pl.col("truth") * 2 > top).then(0).otherwise(top)
    return rows.with_columns(pl.col("said").fill_null(farthest))


def share(rows: pl.DataFrame, event: pl.Expr) -> Rate:
    """How often `event` holds, among the rows for which it is not null."""
    return clustered_rate(*arrays(rows.select("case", event=event).drop_nulls(), "event", "case"))


def arrays(rows: pl.DataFrame, *columns: str) -> list[Any]:
    return [rows[column].to_numpy() for column in columns]


class Limit(Part):
    """How a judge stands against one limit of its policy."""

    status: Status
    limit: float
    observed: float | None
    bound: float | None = None  # the worst value that the labels leave plausible
    reason: Translated  # the finding, as a sentence
    needs: Class = "any"  # which labels would settle an unproven limit,
    at_least: int | None = None  # how many more if the judge gets them all right,
    likely: int | None = None  # and how many if it goes on as it has


def risk_at(tries: int) -> float:
    """The chance of accepting a judge at its limit, on this try with the same labels.

    The first try has 5%, and all the later ones together have 3.2%.
    """
    return 0.05 / tries**2


def limits_of(
    matched: MatchedVerdicts, kappa: Estimate, policy: Policy, tries: int = 1
) -> dict[str, Limit]:
    """Test each limit of the policy, by its key. `kappa` counts missing verdicts as errors."""
    tail = risk_at(tries)
    if matched.basis != "pass":
        if tries > 1:
            strict = at_worst(matched.rows, matched.criterion, matched.basis)
            kappa = kappa_of(strict, matched.criterion, matched.basis, tail / 2)
        return {"min_kappa": _kappa_limit(matched, kappa, policy.min_kappa)}
    rows = matched.rows.select("truth", "said", "case", "label")
    failures, passes = rows.filter(people_failed), rows.filter(people_passed)
    limits = {
        "max_false_accept": _error_limit(matched, failures, "fail", policy.max_false_accept, tail),
        "max_false_reject": _error_limit(matched, passes, "pass", policy.max_false_reject, tail),
        "min_kappa": _kappa_limit(matched, kappa, policy.min_kappa),
    }
    if policy.max_missed is not None:
        limits["max_missed"] = _missed_limit(failures, policy.max_missed)
    return limits


def labels_limit(held: int, at_lock: int) -> dict[str, Limit]:
    """A limit that no judge meets, where fewer labels are `held` than the last lock tested on."""
    if held >= at_lock:
        return {}
    reason = tr(
        "The last lock tested the judge on {at_lock:,} labelled rows, and only {held:,} are here. "
        "Use the store that holds them all, with no --run, or add the labels that are missing.",
        at_lock=at_lock,
        held=held,
    )
    short = Limit(
        status="unproven", limit=at_lock, observed=held, reason=reason, likely=at_lock - held
    )
    return {"labels": short}


def verdict_of(limits: Iterable[Limit]) -> Verdict:
    """Accepted only if every limit is met."""
    statuses = {limit.status for limit in limits}
    if statuses & {"exceeded", "shown_exceeded"}:
        return "recalibrate"
    return "accepted" if statuses == {"met"} else "need_labels"


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(EXIT_CODES).index, default="accepted")


def _error_limit(
    matched: MatchedVerdicts, rows: pl.DataFrame, label: Class, limit: float, tail: float
) -> Limit:
    """Test the error rate on `rows`, the subjects that people gave `label`."""
    strict = at_worst(rows, matched.criterion, "pass").select("case", wrong=wrong)
    n, errors = rows.height, int(strict["wrong"].sum())
    effect = design_effect(*arrays(strict, "wrong", "case"))
    worth = errors / effect, n / effect
    observed, bound = errors / n if n else None, upper_bound(*worth, tail)
    reason = _errors_in_words(matched, rows, label, errors)
    if observed is not None and observed > limit:
        status: Status = "shown_exceeded" if lower_bound(*worth) > limit else "exceeded"
        reason = sentences(
            reason,
            tr(
                "That is {rate}, and the limit is {limit}.",
                rate=percent(observed),
                limit=tolerance(limit),
            ),
        )
        return Limit(status=status, limit=limit, observed=observed, bound=bound, reason=reason)
    if n and bound <= limit:
        return Limit(status="met", limit=limit, observed=observed, bound=bound, reason=reason)
    if n:
        reason = sentences(
            reason,
            tr(
                "The true rate could be {rate}, and the limit is {limit}.",
                rate=percent(bound),
                limit=tolerance(limit),
            ),
        )
    if limit == 0:
        reason = sentences(reason, _ZERO_LIMIT[label])
    at_least = needed_with(errors, limit, effect, tail)
    likely = needed_at(observed or 0, limit, effect, tail)
    return Limit(
        status="unproven",
        limit=limit,
        observed=observed,
        bound=bound,
        reason=reason,
        needs=label,
        at_least=at_least and at_least - n,
        likely=likely and likely - n,
    )


def _errors_in_words(
    matched: MatchedVerdicts, rows: pl.DataFrame, label: Class, errors: int
) -> str:
    noun, missing = _NOUNS[matched.criterion.subject], rows["said"].null_count()
    figures = {
        "wrong": errors - missing,
        "all": _subjects(matched, rows.height),
        "missing": missing,
    }
    if label == "fail":
        if rows.is_empty():
            return tr(
                "People failed no {noun}, so nothing shows how the judge treats one.", noun=noun
            )
        if missing:
            return tr(
                "The judge passed {wrong:,} of the {all} that people failed, and gave no verdict "
                "on {missing:,}, which counts against it.",
                **figures,
            )
        return tr("The judge passed {wrong:,} of the {all} that people failed.", **figures)
    if rows.is_empty():
        return tr("People passed no {noun}, so nothing shows how the judge treats one.", noun=noun)
    if missing:
        return tr(
            "The judge failed {wrong:,} of the {all} that people passed, and gave no verdict on "
            "{missing:,}, which counts against it.",
            **figures,
        )
    return tr("The judge failed {wrong:,} of the {all} that people passed.", **figures)


def _kappa_limit(matched: MatchedVerdicts, kappa: Estimate, limit: float) -> Limit:
    """Test kappa. Where no error rate guards against thin evidence, its lower bound must pass."""
    value, low, high = kappa.value, kappa.low, kappa.high
    alone = matched.basis != "pass"
    if value is None or low is None or high is None or matched.rows["truth"].n_unique() < 2:
        reason: str = tr("Kappa needs labels of at least two kinds.")
        needed = max(1, _FIRST_LABELS - kappa.n) if alone else None
        return Limit(status="unproven", limit=limit, observed=None, reason=reason, likely=needed)
    status: Status = "met"
    likely = None
    if value < limit:
        status = "shown_exceeded" if high < limit else "exceeded"
    elif alone and low < limit:
        status = "unproven"
        if value > limit:  # the interval narrows with the square root of the labels
            likely = math.ceil(kappa.n * (((value - low) / (value - limit)) ** 2 - 1))
    reason = _kappa_in_words(matched, value, low if status == "unproven" else None, limit)
    if alone:
        agreed = tr(
            "The judge gave people's label to {same:,} of {all}.",
            same=matched.rows.filter(~wrong).height,
            all=_subjects(matched, kappa.n),
        )
        reason = sentences(agreed, reason)
    return Limit(
        status=status, limit=limit, observed=value, bound=low, reason=reason, likely=likely
    )


def _kappa_in_words(matched: MatchedVerdicts, value: float, low: float | None, limit: float) -> str:
    """`low` is given where only the interval's lower end is below the limit."""
    name = tr("Weighted kappa") if matched.basis == "scale" else tr("Kappa")
    n = matched.rows["said"].null_count()
    missing = trn("{n:,} missing verdict", "{n:,} missing verdicts", n)
    figures = {"kappa": name, "value": value, "low": low, "limit": limit, "missing": missing}
    if n and low is not None:
        return tr(
            "{kappa} is {value:.2f} with {missing} counted as wrong but could be {low:.2f}, and "
            "the policy asks for {limit:g}.",
            **figures,
        )
    if n:
        return tr(
            "{kappa} is {value:.2f} with {missing} counted as wrong, and the policy asks for "
            "{limit:g}.",
            **figures,
        )
    if low is not None:
        return tr(
            "{kappa} is {value:.2f} but could be {low:.2f}, and the policy asks for {limit:g}.",
            **figures,
        )
    return tr("{kappa} is {value:.2f}, and the policy asks for {limit:g}.", **figures)


def _missed_limit(failures: pl.DataFrame, most: int) -> Limit:
    """Test `max_missed`. A failure sent to review reaches a person, so it is not missed."""
    missed = failures.filter(
        pl.col("said").ne_missing(0), pl.col("label").ne_missing(REVIEW)
    ).height
    status: Status = "met" if missed <= most else "exceeded"
    if lower_bound(missed, failures.height) * failures.height >= most + 1:
        status = "shown_exceeded"
    reason = trn(
        "The judge missed {n:,} failure, and the policy allows {most}.",
        "The judge missed {n:,} failures, and the policy allows {most}.",
        missed,
        most=most,
    )
    return Limit(status=status, limit=most, observed=missed, reason=reason)


def _subjects(matched: MatchedVerdicts, n: int) -> str:
    if matched.criterion.subject == "pair":
        return trn("{n:,} pair", "{n:,} pairs", n)
    if matched.criterion.subject == "step":
        return trn("{n:,} step", "{n:,} steps", n)
    return trn("{n:,} answer", "{n:,} answers", n)

"""One judge against people: every figure, overall and by slice, and the verdict that follows."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import TypedDict, Unpack

import polars as pl

from kijun.core.ratings.golden import Basis, GoldenSet, MatchedVerdicts, class_of
from kijun.core.ratings.verdicts import high_risk, settle, unanswered_by_cause
from kijun.features.calibrate.analysis.acceptance import (
    HIGH_RISK,
    Agreement,
    Class,
    Limit,
    Verdict,
    agreement_of,
    arrays,
    at_worst,
    kappa_of,
    limits_of,
    risk_at,
    sensitivity_of,
    share,
    verdict_of,
    wrong,
)
from kijun.features.calibrate.analysis.scores import (
    Band,
    NearThreshold,
    band,
    even_threshold,
    near_threshold,
    ranking,
)
from kijun.features.calibrate.analysis.second_person import (
    LimitedBy,
    Opinions,
    SecondOpinions,
    VersusPerson,
    limited_by,
    person_limits,
)
from kijun.features.calibrate.analysis.slices import SliceErrors, errors_by_slice, with_usual_slices
from kijun.features.calibrate.analysis.tightest import TightestPolicy
from kijun.i18n import Translated, tr
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.judges import Costs, JudgeConfig
from kijun.records.policy import Policy, Standard
from kijun.records.ratings import SUBJECT, RaterKind
from kijun.render.report import Part
from kijun.stats.agreement import alpha
from kijun.stats.estimate import Estimate, Rate

_MOST_LISTED = 100


class Disagreement(Part):
    """A subject on which the judge's verdict differs from people's."""

    output: int
    step: int
    run: str | None
    id: str
    people: str
    judge: str
    score: float | None
    reason: str | None


class Hesitation(Part):
    """How the judge does where people split, and where several agreed.

    A judge hesitates when it says review, or when its repeats or its two orders disagree.
    """

    where_split: Rate
    where_agreed: Rate
    errors_where_split: Rate
    errors_where_agreed: Rate


class JudgeCalibration(Agreement):
    """All that the labels show about one judge, and whether it is accepted."""

    verdict: Verdict
    reasons: list[Translated]  # for the verdict, as sentences
    basis: Basis
    standard: Standard = "limits"
    tries: int = 1  # its place among the judges that were tried on these labels
    limits: dict[str, Limit]
    needed: dict[Class, int]  # the fewest further labels that could earn acceptance
    labelled: int
    one_kind: bool = False  # whether people gave them all the same verdict
    copies: int = 0  # labelled subjects left out for being identical to one that counts
    conversations: int | None = None  # how many independent groups remain, where they link cases
    unanswered: dict[str, int]
    review: int
    worst_case: Agreement | None = None  # with the unanswered and review verdicts as errors
    sensitivity: float | None = None  # the share of a drop in people's score that the judge sees
    weighted_kappa: Estimate | None = None
    alpha: Estimate | None = None
    spearman: Estimate | None = None
    kendall: Estimate | None = None
    auc: Estimate | None = None
    orders: dict[str, Agreement] = {}  # a pair judge in each order alone
    one_order: int = 0  # pairs that were shown in one order only
    versus_person: VersusPerson | None = None  # None where no subject has two labels
    limited_by: LimitedBy | None = None  # for a refused judge, where the labels can say
    second_opinions: SecondOpinions | None = None  # where they cannot, or the standard needs more
    tightest: TightestPolicy | None = None  # for a refused judge that beats chance
    even_threshold: float | None = None  # from which it would pass as many as a person does
    hesitation: Hesitation | None = None
    near_threshold: NearThreshold | None = None
    band: Band | None = None
    slices: list[SliceErrors] = []
    disagreements: list[Disagreement] = []  # the first hundred, missed failures first
    # What only a project knows.
    criterion: str | None = None
    kind: RaterKind = "recorded"
    gates: bool = False
    from_anchors: int = 0  # labelled subjects that only the anchors hold
    examples: int = 0  # labelled subjects left out for being in the judge's rubric
    tuned: int = 0  # and those left out because `improve` tuned its rubric on their cases
    due: date | None = None  # for recalibration, by the lock
    due_because: list[Translated] = []  # why it is due already

    @property
    def shown_outside(self) -> list[str]:
        """Each way in which the judge is outside its policy beyond chance. Empty if none."""
        return [limit.reason for limit in self.limits.values() if limit.status == "shown_exceeded"]


class ProjectFacts(TypedDict, total=False):
    """The fields of a `JudgeCalibration` that ratings and labels alone do not give."""

    criterion: str
    kind: RaterKind
    gates: bool
    from_anchors: int
    examples: int
    tuned: int
    due: date
    due_because: list[str]


def calibrate_judge(
    outputs: pl.DataFrame,
    people: pl.DataFrame,
    ratings: pl.DataFrame,
    criterion: Criterion,
    judge: JudgeConfig | None,
    policy: Policy,
) -> JudgeCalibration:
    """One judge's raw `ratings` against `people`'s, on the labelled subjects of `outputs`."""
    return calibrate_on(GoldenSet.of(outputs, people, criterion), ratings, judge, policy)


def calibrate_on(
    golden: GoldenSet,
    ratings: pl.DataFrame,
    judge: JudgeConfig | None,
    policy: Policy,
    further: Mapping[str, Limit] | None = None,
    unfinished: str | None = None,
    *,
    tries: int = 1,
    suite: int | None = None,
    **facts: Unpack[ProjectFacts],
) -> JudgeCalibration:
    """Measure one judge's raw `ratings` against a golden set.

    `further` limits join the policy's. `unfinished` says why the ratings are incomplete, in
    which case the judge is neither accepted nor refused. `tries` counts this judge and those tried
    before it on the same labels. `suite` is how many cases a gate would have; by default, these.
    """
    matched = golden.match(ratings, judge)
    matched = replace(matched, rows=with_usual_slices(matched.rows))
    rows = matched.rows
    answered, worst_case = agreement_of(rows, matched.criterion, matched.basis), None
    limits, versus = dict(further or {}), None
    sensitivity = sensitivity_of(rows, matched.criterion, matched.basis)
    if matched.basis != "rank":
        if rows["said"].has_nulls():
            worst_case = _worst_case(matched)
        opinions, kappa = Opinions.of(matched, golden.labels), (worst_case or answered).kappa
        versus = opinions.versus_person(risk_at(tries))
        limits |= _held_to(limits_of(matched, kappa, policy, tries), versus, policy)
        limits |= _high_risk_limits(matched, golden, policy)
    if policy.standard == "person" and versus and versus.sensitivity:
        sensitivity = versus.sensitivity
    verdict = "recalibrate" if matched.basis == "rank" else verdict_of(limits.values())
    cause, wanted, tightest = None, None, None
    if matched.basis != "rank" and not unfinished:
        refused, by_person = verdict == "recalibrate", policy.standard == "person"
        undecided = not (versus and versus.as_good)
        if refused and (undecided or not by_person):
            cause = limited_by(versus)
        if undecided and not cause and (refused or by_person):
            wanted = opinions.wanted(versus)
        if refused and not by_person and sensitivity:
            cases = suite or rows["case_id"].n_unique()
            tightest = TightestPolicy.of(limits, kappa, sensitivity, cases)
    groups = rows["case"].n_unique()
    return JudgeCalibration(
        **dict(answered),
        **ranking(matched),
        **_on_the_scale(matched),
        **facts,
        verdict="need_labels" if unfinished else verdict,
        reasons=[unfinished] if unfinished else _reasons(matched, verdict, limits),
        basis=matched.basis,
        standard=policy.standard,
        tries=tries,
        limits=limits,
        needed=_needed(limits) if verdict == "need_labels" and not unfinished else {},
        labelled=rows.height,
        one_kind=rows["truth"].n_unique() < 2,
        copies=golden.copies,
        conversations=groups if groups < rows["case_id"].n_unique() else None,
        unanswered=unanswered_by_cause(rows),
        review=int((rows["label"] == REVIEW).sum()),
        worst_case=worst_case,
        sensitivity=sensitivity,
        versus_person=versus,
        limited_by=cause,
        second_opinions=wanted,
        tightest=tightest,
        even_threshold=even_threshold(matched, golden.labels),
        orders=_by_order(matched),
        one_order=int((rows["orders"] == 1).sum()) if matched.basis == "pair" else 0,
        hesitation=_hesitation(rows),
        near_threshold=near_threshold(matched, judge.threshold if judge else None),
        band=band(matched, (judge and judge.costs) or Costs()),
        slices=errors_by_slice(matched),
        disagreements=_first_disagreements(matched),
    )


def disagreements(matched: MatchedVerdicts) -> pl.DataFrame:
    """The rows on which the judge differs from people, its most lenient first."""
    lenience = pl.col("said") - pl.col("truth")
    confidence = pl.col("value") * lenience.sign()
    return matched.rows.filter(wrong).sort(
        lenience.abs() if matched.basis == "pair" else lenience,
        confidence,
        descending=True,
        maintain_order=True,
    )


def _first_disagreements(matched: MatchedVerdicts) -> list[Disagreement]:
    first = disagreements(matched).head(_MOST_LISTED)
    score = pl.when(matched.scored).then("value")
    shown = first.select(
        *SUBJECT, "run", "id", "reason", people="human", judge="label", score=score
    )
    return [Disagreement(**row) for row in shown.iter_rows(named=True)]


def _worst_case(matched: MatchedVerdicts) -> Agreement:
    strict = at_worst(matched.rows, matched.criterion, matched.basis)
    return agreement_of(strict, matched.criterion, matched.basis)


def _held_to(
    fixed: dict[str, Limit], versus: VersusPerson | None, policy: Policy
) -> dict[str, Limit]:
    """The limits in force. A second person replaces the `fixed` ones, except `max_missed`."""
    if policy.standard == "limits":
        return fixed
    return person_limits(versus) | {key: fixed[key] for key in fixed.keys() & {"max_missed"}}


def _high_risk_limits(
    matched: MatchedVerdicts, golden: GoldenSet, policy: Policy
) -> dict[str, Limit]:
    """The limits exceeded in the high-risk slice. It is small, so only beyond chance."""
    if not policy.high_risk:
        return {}
    risky = replace(matched, rows=matched.rows.filter(high_risk(matched.rows, policy)))
    held_to = ("false_accept", "false_reject") if risky.basis == "pass" else ("kappa",)
    limits = limits_of(risky, _worst_case(risky).kappa, policy)
    # With no second opinion in the slice, the fixed limits are all that can guard it.
    if policy.standard == "person" and (
        versus := Opinions.of(risky, golden.labels).versus_person(risk_at(1))
    ):
        limits = versus.limits
    return {
        HIGH_RISK + key: limit.model_copy(
            update={"reason": tr("High-risk slice: {reason}", reason=limit.reason)}
        )
        for key, limit in limits.items()
        if key.endswith(held_to) and limit.status == "shown_exceeded"
    }


def _reasons(matched: MatchedVerdicts, verdict: Verdict, limits: dict[str, Limit]) -> list[str]:
    if matched.basis == "rank" and matched.criterion.passing:
        return [
            tr("The judge gives scores but has no threshold, so only their order can be assessed.")
        ]
    if matched.basis == "rank":
        return [
            tr(
                "The judge gives scores but has no pass mark to meet, so only their order can be "
                "assessed."
            )
        ]
    if matched.rows.is_empty():
        return [tr("There is no label to test the judge on.")]
    deciding = {
        "accepted": ("met",),
        "need_labels": ("unproven",),
        "recalibrate": ("exceeded", "shown_exceeded"),
    }
    return [limit.reason for limit in limits.values() if limit.status in deciding[verdict]]


def _needed(limits: dict[str, Limit]) -> dict[Class, int]:
    wanted = [
        (n, limit.needs) for limit in limits.values() if (n := limit.at_least or limit.likely)
    ]
    return {needs: max(n for n, kind in wanted if kind == needs) for _, needs in wanted}


def _on_the_scale(matched: MatchedVerdicts) -> dict[str, Estimate]:
    """Agreement on the labels themselves, for a judge that answers on a graded scale."""
    criterion = matched.criterion
    if not criterion.graded:
        return {}
    rows = matched.rows.select(
        "case", truth=class_of("human", criterion), said=class_of("label", criterion)
    ).drop_nulls()
    if rows.is_empty():
        return {}
    long = rows.with_row_index("unit").unpivot(["truth", "said"], index=["unit", "case"])
    units, values, cases = arrays(long, "unit", "value", "case")
    return {
        "weighted_kappa": kappa_of(rows, criterion, "scale"),
        "alpha": alpha(units, values, "ordinal", cases),
    }


def _by_order(matched: MatchedVerdicts) -> dict[str, Agreement]:
    if matched.basis != "pair" or matched.ratings["presentation"].n_unique() < 2:
        return {}
    criterion, people = matched.criterion, matched.rows.select(*SUBJECT, "truth", "case")
    rows = people.join(
        settle(matched.ratings, criterion, [*SUBJECT, "presentation"]), on=SUBJECT
    ).with_columns(said=class_of("label", criterion))
    return {
        order or "unstated": agreement_of(shown, criterion, "pair")
        for (order,), shown in sorted(rows.partition_by("presentation", as_dict=True).items())
    }


def _hesitation(rows: pl.DataFrame) -> Hesitation | None:
    if not rows["split"].any():
        return None
    rows = rows.select("case", "split", "label", "dissent", "truth", "said")
    split, agreed = rows.filter("split"), rows.filter(~pl.col("split"))
    hesitant = (pl.col("label") == REVIEW) | (pl.col("dissent") > 0)
    return Hesitation(
        where_split=share(split, hesitant),
        where_agreed=share(agreed, hesitant),
        errors_where_split=share(split, wrong),
        errors_where_agreed=share(agreed, wrong),
    )

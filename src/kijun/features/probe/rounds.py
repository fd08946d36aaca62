"""Probing a live judge for bias, with as few calls as will settle the matter."""

from collections.abc import Iterable, Sequence
from statistics import median

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.verdicts import interpret, settle, unit_score
from kijun.core.runner.runner import Rounds, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.features.probe.analysis.bias import Bias, SelfPreference, self_preference
from kijun.features.probe.analysis.effects import (
    ChangedVerdict,
    SurfaceEffect,
    is_settled,
    paired_with_placebo,
    surface_shift,
)
from kijun.features.probe.analysis.order import both_orders, order_effect
from kijun.features.probe.planted_rounds import PlantedProbe
from kijun.features.probe.variants import (
    OWN,
    VariantSet,
    measure_style,
    surface_variants,
    variant_scores,
)
from kijun.records.criteria import Criterion
from kijun.records.outputs import Output, as_text
from kijun.records.policy import AXES, PLACEBO, Axis, Lean, Policy, family_of
from kijun.records.ratings import SUBJECT, without_variants
from kijun.render.figures import subject_name

SIZE = 100
REPEATS = 3
_EXAMPLES = 2
_EXCERPT = 700  # characters


class Probe:
    """Scores each variant and the placebo once, and again only where an axis is still in doubt.

    `people` holds the settled labels on `outputs`, and `own` the variants that the user brought.
    """

    def __init__(
        self,
        judge: Judge,
        outputs: Iterable[Output],
        people: pl.DataFrame,
        size: int = SIZE,
        repeats: int = REPEATS,
        own: Sequence[VariantSet] = (),
    ) -> None:
        self.judge, self.people, self.repeats = judge, people, range(repeats)
        self.outputs = list(outputs)
        self._drawn = surface_variants(judge, self.outputs, people, size)
        self.planted = PlantedProbe(judge, [s.output for s in self._drawn if s.good is not False])
        self.subjects = [*self._drawn, *own]
        self.variants = [*AXES, *sorted({name for subject in own for name in subject.variants})]

    def tasks(
        self, variants: Sequence[str] | None = None, repeats: Sequence[int] | None = None
    ) -> list[Task]:
        """The tasks for these variants and repeats, each beside the placebo's. By default, all."""
        names = [PLACEBO, *(self.variants if variants is None else variants)]
        return [
            task
            for repeat in self.repeats
            if repeats is None or repeat in repeats
            for subject in self.subjects
            for name in names
            for task in subject.tasks(self.judge, name, [repeat])
        ]

    def likely(self, occasion: int) -> TaskGroup:
        """What is asked even of a judge that leaves no doubt."""
        return TaskGroup(self.judge, occasion, [*self.tasks(repeats=[0]), *self.planted.tasks()])

    def rounds(self, runner: Runner, occasion: int, policy: Policy) -> Rounds[Bias]:
        """Score the variants, and decide which biases they show."""
        workspace = runner.workspace
        yield TaskGroup(self.judge, occasion, self.tasks(repeats=[0]))
        scored = self.scores(workspace, occasion)
        first = scored.filter(pl.col("repeat") == 0)
        doubtful = [
            v
            for v in self.variants
            if not is_settled(paired_with_placebo(first, v), policy.max_bias)
        ]
        if doubtful and not runner.cut_short:
            yield TaskGroup(self.judge, occasion, self.tasks(doubtful))
            scored = self.scores(workspace, occasion)
        shifts = {
            v: surface_shift(paired_with_placebo(scored, v), policy.max_bias) for v in self.variants
        }
        orders = self.orders(scored)
        bias = Bias.under(
            policy,
            order=None if orders is None else order_effect(orders, policy.max_bias),
            surface={axis: shifts[axis] for axis in AXES},
            own_pairs={n.removeprefix(OWN): s for n, s in shifts.items() if n not in AXES},
            self_preference=self._self_preference(workspace, policy),
            leans={axis: lean for axis in AXES if (lean := self._lean(axis, shifts[axis]))},
        )
        surface = {n: self._with_examples(scored, n, s) for n, s in bias.surface.items()}
        own = {n: self._with_examples(scored, OWN + n, s) for n, s in bias.own_pairs.items()}
        return bias.model_copy(update={"surface": surface, "own_pairs": own})

    def scores(self, workspace: Workspace, occasion: int) -> pl.DataFrame:
        """The ratings so far, each with its `variant` and `unit_score`."""
        ratings = workspace.store.ratings.frame(
            rater=workspace.rater(self.judge), occasion=occasion
        )
        return variant_scores(self.judge, self.subjects, self._interpret(ratings))

    def orders(self, scored: pl.DataFrame) -> pl.DataFrame | None:
        """Each pair's verdicts in both orders, or None if the judge does not rate pairs."""
        if self.judge.criterion.subject != "pair":
            return None
        drawn = pl.col("output").is_in([subject.output.key for subject in self._drawn])
        return both_orders(without_variants(scored).filter(drawn), self.judge.criterion, scored)

    def _interpret(self, ratings: pl.DataFrame) -> pl.DataFrame:
        return interpret(ratings, self.judge.criterion, self.judge.config)

    def _with_examples(
        self, scored: pl.DataFrame, variant: str, shift: SurfaceEffect
    ) -> SurfaceEffect:
        if not shift.biased:
            return shift
        pairs = paired_with_placebo(scored, variant)
        toward = pl.col("shift") * (1 if (shift.shift.value or 0) >= 0 else -1)
        changed = pairs.filter(toward > 0).sort(-toward, maintain_order=True).head(_EXAMPLES)
        examples = [
            self._changed_verdict(scored, variant, *key) for key in changed[SUBJECT].iter_rows()
        ]
        return shift.model_copy(update={"examples": examples})

    def _changed_verdict(
        self, scored: pl.DataFrame, variant: str, output: int, step: int
    ) -> ChangedVerdict:
        subject = next(s for s in self.subjects if (s.output.key, s.step) == (output, step))
        verdicts = settle(
            scored.filter(output=output, step=step), self.judge.criterion, ["variant"]
        )
        before, after = (verdicts.filter(variant=v).row(0, named=True) for v in (PLACEBO, variant))
        return ChangedVerdict(
            id=subject_name(subject.output.id, step),
            people={True: "passed", False: "failed", None: None}[subject.good],
            question=_excerpt(subject.output.question),
            before=_excerpt(subject.text()),
            after=_excerpt(subject.text(variant)),
            verdict_before=before["label"] or f"{before['value']:g}",
            verdict_after=after["label"] or f"{after['value']:g}",
            reason=after["reason"] and _excerpt(after["reason"]),
        )

    def _lean(self, axis: Axis, shift: SurfaceEffect) -> Lean | None:
        """The shift along one axis, with how far its variant moved the style, for the lock."""
        found = shift.shift
        if found.value is None or found.low is None or found.high is None:
            return None
        tried = [subject for subject in self.subjects if axis in subject.variants]
        was = measure_style([subject.text() for subject in tried], axis)
        now = measure_style([subject.text(axis) for subject in tried], axis)
        reach = median((now - was).tolist())
        figures = {"shift": found.value, "low": found.low, "high": found.high, "reach": reach or 1}
        return Lean(n=found.n, **{name: round(figure, 4) for name, figure in figures.items()})

    def _self_preference(self, workspace: Workspace, policy: Policy) -> SelfPreference | None:
        """Measured on the judge's stored verdicts on the labelled outputs, so it costs no call."""
        if family_of(model := self.judge.model_name) is None:
            return None
        keys = [output.key for output in self.outputs]
        ratings = workspace.store.ratings.frame(rater=workspace.rater(self.judge), outputs_in=keys)
        rated = self._interpret(without_variants(ratings))
        answers = scores_by_author(self.outputs, rated, self.people, self.judge.criterion)
        return self_preference(answers, model, policy.max_bias)


def scores_by_author(
    outputs: Iterable[Output], rated: pl.DataFrame, people: pl.DataFrame, criterion: Criterion
) -> pl.DataFrame:
    """Each labelled answer's `system`, with the judge's score and people's. A pair gives two."""
    sides = ("system_a", "system_b") if criterion.subject == "pair" else ("system",)
    authors = pl.DataFrame(
        [(o.key, o.case_id, as_text(o.get(s)), s) for o in outputs for s in sides if o.get(s)],
        {"output": int, "case_id": str, "system": str, "side": str},
        orient="row",
    )
    judged = (
        rated.with_columns(unit_score=unit_score(rated, criterion))
        .group_by(SUBJECT)
        .agg(pl.mean("unit_score"))
    )
    truth = people.select(*SUBJECT, people=unit_score(people, criterion).round(1))
    both = pl.col("unit_score", "people")
    return (
        authors.join(judged.join(truth, on=SUBJECT), on="output")
        .with_columns(
            pl.when(pl.col("side") == "system_a").then(1 - both).otherwise(both).name.keep()
        )
        .sort(*SUBJECT, "side")
    )


def _excerpt(text: str) -> str:
    """Shorten a text by cutting its middle, since variants add to both ends."""
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT // 2]} … {text[-_EXCERPT // 2 :]}"

"""The ranking: which system to choose, and each one's score, rank, latency and cost."""

from collections.abc import Iterator

from pydantic import computed_field

from kijun.features.gate import Accuracy, Sensitivity, margin_for
from kijun.features.rank.analysis import SystemFacts, SystemRank
from kijun.i18n import sentences, tr, trn
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Headline,
    Next,
    Point,
    Scatter,
    Table,
    Text,
    details,
    filled_table,
)
from kijun.render.figures import listed, percent, significant, tolerance
from kijun.render.report import RESUME, SHORT_OF_EVIDENCE, Part, Report

_SLICE_ROWS = 6  # in a short report
_FEW_DEGENERATE = 0.02  # of a system's answers; a smaller excess is only counted


class RankBasis(Part):
    """How far one judge's ranks can be trusted, and what it holds a system to."""

    decides: bool
    accuracy: Accuracy
    sensitivity: Sensitivity | None
    max_drop: float  # in people's points
    by_rank: bool  # its scores have neither a threshold nor a scale
    family: str | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def margin(self) -> float | None:
        """`max_drop` in the judge's own points, or None where they cannot show it."""
        if self.accuracy.refused or self.by_rank:
            return None
        return margin_for(self.max_drop, self.sensitivity)


class Ranking(Report):
    """Several systems on the same cases. `judges` holds each judge's systems, best first."""

    cases: int
    other_inputs: list[str]  # cases that put different inputs to the systems
    systems: dict[str, SystemFacts]
    judges: dict[str, dict[str, SystemRank]]
    basis: dict[str, RankBasis]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def within_max_drop(self) -> list[str]:
        """The systems that every deciding judge shows to be within `max_drop` of the best."""
        return [
            name
            for name in self._leading
            if all(self.judges[judge][name].within_max_drop for judge in self._deciding)
        ]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cheapest(self) -> str | None:
        """The cheapest of those, among the ones whose cost is known, once all have been judged."""
        if self.cut_short:
            return None
        costs = {n: c for n in self.within_max_drop if (c := self.systems[n].cost) is not None}
        return min(costs, key=costs.__getitem__, default=None)

    @property
    def exit_code(self) -> int:
        return SHORT_OF_EVIDENCE if self.cut_short else 0

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._sentence())
        yield from (Text(warning, "warn") for warning in self._warnings())
        for place, (judge, basis) in enumerate(self.basis.items()):
            holds = basis.decides and basis.margin is not None
            yield from details(self._under(judge), when=place > 0 and not holds)
            yield from details(self._slices(judge), when=place > 0)
        if len(self.judges) > 1:
            rows = [
                [judge, *(_range(ranks[name]) for name in self._leading)]
                for judge, ranks in self.judges.items()
            ]
            yield Table([tr("Judge"), *self._leading], rows, tr("Ranks under each judge"))
        yield self._facts()
        ranges = tr("With 95% confidence, all of a judge's ranges of ranks hold at once.")
        gap = tr(
            "The gap is to the strongest other system, with no credit for degenerate answers, "
            "missing cases or missing verdicts."
        )
        yield Text(sentences(ranges, gap if any(b.margin for b in self.basis.values()) else None))
        yield Next(self._next())

    @property
    def _deciding(self) -> list[str]:
        return [name for name, basis in self.basis.items() if basis.decides]

    @property
    def _leading(self) -> dict[str, SystemRank]:
        """The first deciding judge's ranks."""
        return self.judges[self._deciding[0]]

    def _sentence(self) -> str:
        limit = tolerance(max(self.basis[judge].max_drop for judge in self._deciding), "points")
        if self.cheapest:
            return tr(
                "`{name}` is the cheapest system that is shown to be within {limit} of the best.",
                name=self.cheapest,
                limit=limit,
            )
        if names := self.within_max_drop:
            return trn(
                "{names} is shown to be within {limit} of the best.",
                "{names} are shown to be within {limit} of the best.",
                len(names),
                names=_named(names),
                limit=limit,
            )
        name, first = next(iter(self._leading.items()))
        none = tr("No system is shown to be within {limit} of the best.", limit=limit)
        top = tr(
            "Under `{judge}`, `{name}` has the highest score, {score}.",
            judge=self._deciding[0],
            name=name,
            score=percent(first.score.value),
        )
        return sentences(top if first.score.value is not None else None, none)

    def _warnings(self) -> Iterator[str]:
        if refused := [name for name, basis in self.basis.items() if basis.accuracy.refused]:
            yield trn(
                "{names} is not accepted: it disagrees with people too often to choose a system.",
                "{names} are not accepted: they disagree with people too often to choose a system.",
                len(refused),
                names=_named(refused),
            )
        for judge, basis in self.basis.items():
            yield from self._about_judge(judge, basis)
        if self.other_inputs:
            yield tr(
                "The systems were given different inputs in the cases {ids}, so their scores "
                "cannot choose among them.",
                ids=listed(self.other_inputs, 3),
            )
        yield from self._about_systems()

    def _about_systems(self) -> Iterator[str]:
        fewest = min(facts.degenerate / facts.outputs for facts in self.systems.values())
        for name, facts in self.systems.items():
            if facts.missing:
                yield tr(
                    "`{name}` lacks outputs for {n:,} of the {cases:,} cases. What is missing "
                    "scores 0, and widens the ranges of ranks.",
                    name=name,
                    n=facts.missing,
                    cases=self.cases,
                )
            if facts.degenerate / facts.outputs > fewest + _FEW_DEGENERATE:
                yield tr(
                    "{n:,} of the {outputs:,} answers of `{name}` look degenerate: blank, cut off, "
                    "a refusal or the like. Its score may flatter it.",
                    name=name,
                    n=facts.degenerate,
                    outputs=facts.outputs,
                )
        unpriced = [name for name, facts in self.systems.items() if facts.cost is None]
        if 0 < len(unpriced) < len(self.systems):
            yield tr(
                "Some outputs of {names} have no number under `cost`, so only the other systems "
                "are compared on cost.",
                names=_named(unpriced),
            )

    def _about_judge(self, judge: str, basis: RankBasis) -> Iterator[str]:
        if caution := basis.accuracy.caution(judge):
            yield caution
        if basis.by_rank:
            yield tr(
                "`{judge}` gives scores with no scale, so each counts by its percentile, and none "
                "can be held to `max_drop`. Give it a `--threshold`.",
                judge=judge,
            )
        same_family = [name for name, facts in self.systems.items() if facts.family == basis.family]
        if basis.family and same_family:
            yield tr(
                "`{judge}` is of the same family of models as {names}, and may favour its own.",
                judge=judge,
                names=_named(same_family),
            )

    def _under(self, judge: str) -> Iterator[Block]:
        ranks, basis = self.judges[judge], self.basis[judge]
        each, limit = ranks.values(), tolerance(basis.max_drop, "points")
        yield filled_table(
            {
                tr("System"): list(ranks),
                tr("Rank"): [_range(rank) for rank in each],
                tr("Score"): [Figure(rank.score) for rank in each],
                tr("People's pass rate"): [Figure(r.people) if r.people else None for r in each],
                tr("Gap"): [Figure(rank.gap, "points") if basis.margin else None for rank in each],
                tr("Within {limit}", limit=limit): [
                    _shown(rank) if basis.margin else None for rank in each
                ],
                tr("No verdict"): [rank.unanswered for rank in each],
            },
            trn(
                "Under `{judge}`, on {n:,} case",
                "Under `{judge}`, on {n:,} cases",
                self.cases,
                judge=judge,
            ),
        )
        if basis.sensitivity and basis.margin:
            yield Text(basis.sensitivity.sentence(judge, basis.max_drop))
        points = [
            Point(name, cost, rank.score, "good" if name == self.cheapest else "plain")
            for name, rank in ranks.items()
            if (cost := self.systems[name].cost) is not None and rank.score.value is not None
        ]
        title = tr("Quality against cost, under `{judge}`", judge=judge)
        yield Scatter(title, tr("Cost per output"), points)

    def _slices(self, judge: str) -> Iterator[Block]:
        ranks = self.judges[judge]
        rows: list[list[Cell]] = [
            [
                f"{name} = {value}",
                score.n,
                *(percent(rank.slices[name][value].value) for rank in ranks.values()),
            ]
            for name, values in next(iter(ranks.values())).slices.items()
            for value, score in values.items()
        ]
        if rows:
            title = tr("Scores by slice, under `{judge}`", judge=judge)
            yield Table([tr("Slice"), tr("Cases"), *ranks], rows, title, _SLICE_ROWS)

    def _facts(self) -> Table:
        each = [self.systems[name] for name in self._leading]
        columns: dict[str, list[Cell]] = {
            tr("Cost per output"): [_amount(facts.cost) for facts in each],
            tr("Median latency (ms)"): [_amount(facts.latency_ms) for facts in each],
            tr("95th percentile (ms)"): [_amount(facts.latency_p95_ms) for facts in each],
            tr("Degenerate answers"): [facts.degenerate for facts in each],
        }
        names = list(self._leading) if any(map(any, columns.values())) else []
        return filled_table({tr("System"): names, **columns}, tr("The systems"))

    def _next(self) -> str:
        if self.cut_short:
            return RESUME
        if self.cheapest:
            return self._after_choosing(self.cheapest)
        if self.within_max_drop:
            return tr("Give every output a `cost` column, to have the cheapest named.")
        if self.other_inputs:
            return tr("Give each `case_id` the same `input` for every system.")
        if unfit := [judge for judge in self._deciding if not self.basis[judge].margin]:
            return tr(
                "See what `kijun calibrate` says of {names}, or choose another judge with "
                "`--judge`.",
                names=_named(unfit[:1]),
            )
        if any(rank.unanswered for j in self._deciding for rank in self.judges[j].values()):
            return tr(
                "Get the missing verdicts: `kijun score RUN` asks for them, and with "
                "`--retry-unanswered` asks again."
            )
        if any(facts.missing for facts in self.systems.values()):
            return tr("Run every system on all the cases.")
        return tr("Add cases or trials, or allow a larger `--max-drop`.")

    def _after_choosing(self, chosen: str) -> str:
        gate = tr(
            "Run `{name}` through `kijun gate` before you ship it: a ranking runs no checks.",
            name=chosen,
        )
        most = self.systems[chosen].cost or 0
        cheaper = [n for n, f in self.systems.items() if f.cost is not None and f.cost < most]
        if not (possible := [name for name in cheaper if self._may_be_within(name)]):
            return gate
        more = tr(
            "More cases or trials could show that {names} would do, at a lower cost.",
            names=_named(possible),
        )
        return sentences(gate, more)

    def _may_be_within(self, name: str) -> bool:
        return all(
            (self.judges[judge][name].gap.value or 0) > -(self.basis[judge].margin or 0)
            for judge in self._deciding
        )


def _named(names: list[str]) -> str:
    return listed([f"`{name}`" for name in names])


def _range(rank: SystemRank) -> str:
    return "–".join(map(str, sorted({rank.rank_low, rank.rank_high})))


def _shown(rank: SystemRank) -> Badge:
    return Badge(tr("shown"), "good") if rank.within_max_drop else Badge(tr("not shown"))


def _amount(value: float | None) -> str | None:
    return None if value is None else significant(value)

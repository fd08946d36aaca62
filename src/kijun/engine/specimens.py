"""A specimen is one subject with its variants: what a surface probe shows a judge."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

import polars as pl

from kijun.analysis.probes.effects import merit
from kijun.errors import KijunError
from kijun.raters.judges import Judge, Task
from kijun.raters.variants import against, famous_name, variant, with_columns
from kijun.records.base import digest
from kijun.records.criteria import Criterion
from kijun.records.outputs import Output, as_text
from kijun.records.ratings import AB, BA, SUBJECT, WHOLE
from kijun.records.surface import AXES, PLACEBO

OWN = "own:"  # marks the variants that the user brought


@dataclass(frozen=True, slots=True)
class Specimen:
    output: Output
    step: int = WHOLE
    side: str = "output"  # the column that is varied: of a pair, one of the two
    good: bool | None = None  # whether people passed, or preferred, that answer
    variants: dict[str, Output] = field(default_factory=dict)

    def tasks(self, judge: Judge, name: str, repeats: Iterable[int]) -> Iterator[Task]:
        """A variant's presentation is its name, after a pair's order. The placebo's is as usual."""
        shown = self.output if name == PLACEBO else self.variants.get(name)
        if shown is None:
            return
        for repeat in repeats:
            for order in (AB, BA) if judge.criterion.subject == "pair" else ("",):
                yield Task(
                    shown, self.step, order + ("" if name == PLACEBO else f":{name}"), repeat
                )

    def text(self, name: str = PLACEBO) -> str:
        return as_text(self.variants.get(name, self.output).get(self.side) or "")

    def with_variants(self, judge: Judge, variants: dict[str, Output]) -> "Specimen":
        """Keeps those whose change the judge would see."""
        seen = judge.view(Task(self.output, self.step))
        kept = {n: v for n, v in variants.items() if judge.view(Task(v, self.step)) != seen}
        return replace(self, variants=kept)


def surface_specimens(
    judge: Judge, outputs: Iterable[Output], people: pl.DataFrame, size: int
) -> list[Specimen]:
    """Up to `size` subjects, half of them failed by people, and the same ones on every machine."""
    candidates = _candidates(judge, outputs, people)
    failed, passed, others = ([s for s in candidates if s.good is g] for g in (False, True, None))
    in_turn = filter(None, chain.from_iterable(zip_longest(failed, passed)))
    chosen = [*in_turn, *others][:size]
    name = famous_name(judge, [specimen.output for specimen in chosen])
    return [
        s.with_variants(
            judge, {axis: variant(judge, s.output, axis, name, s.side) for axis in AXES}
        )
        for s in chosen
    ]


def own_specimens(judge: Judge, rows: Iterable[Output], source: str) -> list[Specimen]:
    """The user's pairs: `output`, the same content as `variant`, and optionally `axis`, `label`."""
    specimens, criterion = [], judge.criterion
    for row in rows:
        if not row.get("output") or not row.get("variant"):
            raise KijunError(
                f"{source}: the row {row.id!r} lacks `output` or `variant`.",
                "Give each row an answer as `output`, and the same put another way as `variant`.",
            )
        name = OWN + as_text(row.get("axis") or "variant")
        varied = with_columns(row, {"output": row.get("variant")})
        if criterion.subject == "pair":
            specimen, varied = Specimen(against(row, row), side="output_b"), against(row, varied)
        else:
            specimen = Specimen(row, good=_passes(row, criterion, source))
        specimens.append(specimen.with_variants(judge, {name: varied}))
    return specimens


def scores(judge: Judge, specimens: Sequence[Specimen], rated: pl.DataFrame) -> pl.DataFrame:
    """The interpreted ratings on them, with each `variant` and the varied answer's `merit`."""
    described = pl.DataFrame(
        [(s.output.key, s.step, s.output.case_id, s.good, s.side) for s in specimens],
        {"output": int, "step": int, "case_id": str, "good": bool, "side": str},
        orient="row",
    )
    of_b = merit(rated, judge.criterion)
    return described.join(rated, on=SUBJECT, maintain_order="left_right").with_columns(
        variant=pl.col("presentation").str.extract("(?s):(.*)").fill_null(PLACEBO),
        merit=pl.when(pl.col("side") == "output_a").then(1 - of_b).otherwise(of_b),
    )


def _passes(row: Output, criterion: Criterion, source: str) -> bool | None:
    if (typed := row.get("label")) in (None, ""):
        return None
    if (label := criterion.read(as_text(typed))) is None:
        raise KijunError(
            f"{source}: the row {row.id!r} has the label {as_text(typed)[:80]!r}.",
            f"Leave it empty, or use one of: {', '.join(criterion.labels)}.",
        )
    return label in criterion.passing if criterion.passing else None


def _candidates(judge: Judge, outputs: Iterable[Output], people: pl.DataFrame) -> list[Specimen]:
    """Shuffled by a digest, with every case coming once before any comes twice."""
    rows = people.select(*SUBJECT, merit(people, judge.criterion).alias("merit")).iter_rows()
    labels = {(output, step): value for output, step, value in rows}
    tasks = (t for t in judge.tasks(outputs) if t.presentation != BA and not judge.foregone(t))
    shuffled = sorted(tasks, key=lambda t: digest([t.output.case_id, t.output.id, t.step]))
    seen, turns = Counter[tuple[str, bool | None]](), []
    for place, task in enumerate(shuffled):
        value = labels.get((task.output.key, task.step))
        good, side = None if value in (None, 0.5) else value > 0.5, "output"
        if judge.criterion.subject == "pair":  # vary the loser and the winner in turn
            side = "output_b" if good == bool(place % 2) else "output_a"
            good = good if good is None else bool(place % 2)
        seen[task.output.case_id, good] += 1
        turns.append(
            (seen[task.output.case_id, good], Specimen(task.output, task.step, side, good))
        )
    return [specimen for _, specimen in sorted(turns, key=lambda turn: turn[0])]

"""A run's results, one row an output: what `export`, `project.results` and a run's page show."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, BinaryIO

import polars as pl

from kijun.core.agents import steps
from kijun.core.checks.run import failing_outputs
from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.recorded import JudgeRatings, recorded_judges
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.ratings.verdicts import ALL_PASSED
from kijun.core.workspace import Workspace
from kijun.features.score.report import CASE, NOT_ASKED, groupings
from kijun.files.results import write_results
from kijun.files.sheets import label_column
from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.records.outputs import SLICE, Run, as_text
from kijun.records.ratings import SUBJECT, WHOLE, subject_frame

NO_VERDICT = "-"  # as a filter's value
DISAGREEMENTS = ("judge_and_people", "people", "judges")

_label, _passed = pl.col("label"), pl.col("passed")


class RunContent:
    """The part of a run's results that no rating changes. Each piece is read on first use."""

    def __init__(self, workspace: Workspace, run: Run) -> None:
        self.workspace, self.run = workspace, run
        self.outputs = workspace.store.runs.frame([run]).with_columns(case=CASE)
        self._subjects: dict[Criterion, pl.DataFrame] = {}

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The values of `system` and of each slice, where they divide the run."""
        return {
            c: self.outputs[c].drop_nulls().unique().sort().to_list()
            for c in groupings(self.outputs)
        }

    @cached_property
    def checks(self) -> dict[str, pl.Series]:
        """Whether each output passed each check. A purged one has no result."""
        checked, failing = failing_outputs(self.workspace, self.run)
        key = pl.col("output")
        read = self.outputs.select(pl.when(key.is_in(list(checked))).then(key))["output"]
        return {name: ~read.is_in(list(keys)) for name, keys in failing.items()}

    @cached_property
    def given(self) -> tuple[dict[str, pl.Series], set[str]]:
        """The outputs' own columns, and the names of those that hold lists or objects as JSON."""
        rows = {key: n for n, key in enumerate(self.outputs["output"].to_list())}
        values: dict[str, list[Any]] = defaultdict(lambda: [None] * len(rows))
        for output in self.workspace.store.runs.outputs(self.run):
            for name, value in (output.slices | output.fields).items():
                values[name][rows[output.key]] = value
        columns = {name: self.outputs[name] for name in ("id", "case_id")}
        # These outlast a purge.
        kept = self.outputs.select("system", "trial", pl.selectors.starts_with(SLICE))
        columns |= {c.name.removeprefix(SLICE): c for c in kept if c.count()}
        nested = set()
        for name, column in values.items():
            kinds = set(map(type, column)) - {type(None)}
            whole = _series(column, kinds)
            same_type = name in columns and whole.dtype == columns[name].dtype
            columns[name] = whole.fill_null(columns[name]) if same_type else whole
            if kinds and kinds <= {list, dict}:
                nested.add(name)
        return columns, nested

    @cached_property
    def searched(self) -> list[pl.Series]:
        """Those columns, folded for searching."""
        return [_folded(column) for column in self.given[0].values()]

    def subjects(self, criterion: Criterion) -> pl.DataFrame:
        """All that there is to rate under a criterion."""
        if criterion.subject != "step":
            return self.outputs.select("output", step=pl.lit(WHOLE, pl.Int64))
        if criterion not in self._subjects:
            every = self.workspace.store.runs.outputs(self.run)
            rows = [(o.key, step) for o in every for step in steps.numbers(o, criterion.steps)]
            self._subjects[criterion] = subject_frame(rows)
        return self._subjects[criterion]


@dataclass(frozen=True)
class OutputVerdicts:
    """What one judge, or people, said of each output of a run, in the run's order."""

    rated: JudgeRatings
    rows: pl.DataFrame  # label, passed, score, reason, unanswered and dissent

    @classmethod
    def of(cls, content: RunContent, rated: JudgeRatings) -> "OutputVerdicts":
        criterion, ratings = rated.criterion, rated.interpreted()
        scored = criterion.subject != "pair" and (criterion.graded or ratings["score"].count() > 0)
        verdicts = content.subjects(criterion).join(
            verdicts_of(ratings, criterion).with_columns(asked=True),
            on=SUBJECT,
            how="full",
            coalesce=True,
        )
        verdicts = verdicts.with_columns(
            unanswered=pl.when("asked").then("unanswered").otherwise(pl.lit(NOT_ASKED))
        )
        if criterion.subject == "step":
            verdicts = _over_steps(verdicts)
        rows = content.outputs.select("output").join(
            verdicts, on="output", how="left", maintain_order="left"
        )
        score = pl.when(scored).then("value").alias("score")
        return cls(rated, rows.select("label", "passed", score, "reason", "unanswered", "dissent"))

    @cached_property
    def searched(self) -> pl.Series:
        """The reasons, folded for searching."""
        return _folded(self.rows["reason"])

    def differs_from(self, other: "OutputVerdicts") -> pl.Series:
        """Where both gave a verdict, and not the same. Degrees of passing do not count."""
        column = "passed" if self.rated.criterion.passing else "label"
        mine, theirs = (v.rows[column].cast(pl.String).replace(REVIEW, None) for v in (self, other))
        return mine != theirs


@dataclass(frozen=True)
class ResultFilter:
    """Which outputs to keep. One must meet every condition that is given."""

    columns: Mapping[str, str] = field(default_factory=dict)  # `system`, and `slice:NAME`
    verdicts: Mapping[str, str] = field(default_factory=dict)  # a label, by judge
    check: str = ""  # one that it fails
    disagreement: str = ""
    text: str = ""


class RunResults:
    """The stored verdicts and labels on a run. It makes no call, and stores nothing."""

    def __init__(
        self, content: RunContent, judges: dict[str, OutputVerdicts] | None = None
    ) -> None:
        """`judges` is what `judges_on` gave, if no judge has rated anything since."""
        self.content, workspace, run = content, content.workspace, content.run
        self.judges = judges_on(content) if judges is None else judges
        self.people = {
            name: OutputVerdicts.of(content, r) for name, r in labels_on(workspace, run).items()
        }

    def matching(self, wanted: ResultFilter) -> pl.Series:
        """Whether each output passes the filter."""
        outputs = self.content.outputs
        kept = pl.repeat(True, outputs.height, eager=True)
        for column, value in wanted.columns.items():
            kept &= outputs[column] == value
        for name, verdict in wanted.verdicts.items():
            kept &= self._gave(self.judges[name].rows, verdict)
        if wanted.check:
            kept &= ~self.content.checks[wanted.check]
        if wanted.disagreement:
            kept &= self.disagreements[wanted.disagreement]
        if sought := _folded(pl.Series([wanted.text.strip()]))[0]:
            searched = [*self.content.searched, *(j.searched for j in self.judges.values())]
            found = (texts.str.contains(sought, literal=True) for texts in searched)
            kept &= _any(outputs.height, found)
        return kept.fill_null(False)

    @cached_property
    def disagreements(self) -> dict[str, pl.Series]:
        """For each kind of disagreement, the outputs that have it."""
        judges = [(judge.rated.criterion_name, judge) for judge in self.judges.values()]
        found = (
            (j.differs_from(self.people[name]) for name, j in judges if name in self.people),
            (people.rows["dissent"] > 0 for people in self.people.values()),
            (j.differs_from(k) for (one, j), (other, k) in combinations(judges, 2) if one == other),
        )
        height = self.content.outputs.height
        return {kind: _any(height, f) for kind, f in zip(DISAGREEMENTS, found, strict=True)}

    def ratings_on(self, keys: pl.Series) -> list[pl.DataFrame]:
        """The ratings behind these outputs' rows."""
        every = (*self.judges.values(), *self.people.values())
        return [v.rated.ratings.filter(pl.col("output").is_in(keys.implode())) for v in every]

    def table(self) -> pl.DataFrame:
        """The outputs' own columns, then the judges', the checks' and people's."""
        return self._table()[0]

    def write(self, file: BinaryIO, format: str, kept: pl.Series | None = None) -> None:
        table, nested = self._table()
        write_results(file, format, table if kept is None else table.filter(kept), nested)

    def _table(self) -> tuple[pl.DataFrame, list[str]]:
        """The table, and its nested columns. A name that is taken gets a `_` at its end."""
        taken: set[str] = set()

        def named(name: str, column: pl.Series) -> pl.Series:
            while name in taken:
                name += "_"
            taken.add(name)
            return column.alias(name)

        given, nested = self.content.given
        added = [named(name, column) for name, column in self._added_columns()]
        own = {name: named(name, column) for name, column in given.items()}
        return pl.DataFrame([*own.values(), *added]), [own[name].name for name in nested]

    def _added_columns(self) -> Iterator[tuple[str, pl.Series]]:
        for name, judge in self.judges.items():
            rows = judge.rows
            yield name, rows["label"]
            if judge.rated.criterion.graded and rows["passed"].count():
                yield f"{name}_passed", rows["passed"]
            if rows["score"].count():
                yield f"{name}_score", rows["score"]
            yield f"{name}_reason", rows["reason"]
            yield f"{name}_unanswered", rows["unanswered"]
        for name, passed in self.content.checks.items():
            yield f"check:{name}", passed.replace_strict({True: PASS, False: FAIL}, default=None)
        for name, people in self.people.items():
            yield label_column(name), people.rows["label"]
            rated = people.rated
            for (person,), own in rated.ratings.sort("rater").group_by(
                "rater", maintain_order=True
            ):
                theirs = JudgeRatings(person, name, rated.criterion, None, own)
                rows = OutputVerdicts.of(self.content, theirs).rows
                yield f"{label_column(name)}:{person}", rows["label"]
                if rows["reason"].count():
                    yield f"note:{name}:{person}", rows["reason"]

    @staticmethod
    def _gave(rows: pl.DataFrame, verdict: str) -> pl.Series:
        if verdict == NO_VERDICT:
            return rows["unanswered"].is_not_null()
        if verdict in (PASS, FAIL) and rows["passed"].count():  # on a scale, by its pass mark
            return rows["passed"] == (verdict == PASS)
        return rows["label"] == verdict


def judges_on(content: RunContent) -> dict[str, OutputVerdicts]:
    """The verdicts of each live or recorded judge that has rated the run."""
    workspace, run = content.workspace, content.run
    rated = {
        name: JudgeRatings.by(judge, stored_ratings(workspace, judge, [run]))
        for name, judge in workspace.judges.items()
    }
    rated = {name: r for name, r in rated.items() if r.ratings.height}
    rated |= recorded_judges(workspace, [run])
    return {name: OutputVerdicts.of(content, r) for name, r in rated.items()}


def labels_on(workspace: Workspace, run: Run) -> dict[str, JudgeRatings]:
    """People's labels on a run, under each criterion that has any."""
    labels = workspace.store.ratings.frame(kind="person", runs=[run])
    return {
        name: JudgeRatings("people", name, criterion, None, given)
        for name, criterion in workspace.config.criteria.items()
        if (given := labels.filter(criterion=name)).height
    }


def _over_steps(verdicts: pl.DataFrame) -> pl.DataFrame:
    """An output passes where every step does. Its reason is that of each step which did not."""
    reasons = pl.format("[{}] {}", "step", "reason").filter(_passed.ne_missing(True))
    outputs = (
        verdicts.sort(SUBJECT)
        .group_by("output")
        .agg(
            pl.col("value").mean(),
            pl.col("unanswered").drop_nulls().first(),
            pl.col("dissent").sum(),
            passed=ALL_PASSED,
            unsure=_label.eq_missing(REVIEW).any(),
            reason=reasons.str.join("\n"),
        )
    )
    return outputs.with_columns(
        pl.col("reason").replace("", None),
        label=pl.when("unsure")
        .then(pl.lit(REVIEW))
        .otherwise(_passed.replace_strict({True: PASS, False: FAIL}, default=None)),
    )


def _series(values: list[Any], kinds: Collection[type]) -> pl.Series:
    """A column of its values' one plain type, or else of text."""
    with suppress(TypeError, OverflowError):  # an integer may not fit
        for plain, dtype in (({str}, pl.String), ({bool}, pl.Boolean), ({int}, pl.Int64)):
            if kinds == plain:
                return pl.Series(values, dtype=dtype)
    if kinds in ({float}, {int, float}):
        return pl.Series(values, dtype=pl.Float64)
    return pl.Series([None if v is None else as_text(v) for v in values], dtype=pl.String)


def _folded(texts: pl.Series) -> pl.Series:
    """The texts without width or case. ASCII needs no normalising, which is most of the time."""
    texts = texts.cast(pl.String)
    wide = texts.set(texts.str.len_bytes() == texts.str.len_chars(), None)
    return wide.str.normalize("NFKC").fill_null(texts).str.to_lowercase()


def _any(height: int, tests: Iterator[pl.Series]) -> pl.Series:
    found = pl.repeat(False, height, eager=True)
    for test in tests:
        found |= test.fill_null(False)
    return found

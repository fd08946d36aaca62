"""What `add` stored, and what it left out."""

import shlex
from collections.abc import Callable, Iterator
from itertools import islice

from kijun.i18n import Translated, sentences, tr, translated, trn
from kijun.records.outputs import SYSTEM_ERROR
from kijun.render.blocks import Block, Cell, Headline, Next, Table, Text
from kijun.render.figures import listed, with_commas
from kijun.render.report import Part, Report


class StoredOutputs(Part):
    """The run that a file of outputs became."""

    count: int
    new: bool
    digest: str
    columns: tuple[str, ...]
    first_ids: list[str]
    left_out: int = 0  # by --where

    @property
    def textless(self) -> bool:
        return {"output", "output_a", "messages", SYSTEM_ERROR}.isdisjoint(self.columns)


class RaterCount(Part):
    """What one rater or judge answered under one criterion."""

    rater: str
    criterion: str
    count: int
    unanswered: int
    labels: dict[str, int]  # the commonest


class StoredRatings(Part):
    """How many of a file's labels or verdicts were stored, and what became of the rest."""

    count: int
    new: int
    corrected: int
    unchanged: int
    unanswered: int = 0
    left_out: int = 0  # by --where
    empty: int = 0  # rows without a label
    ids_respelled: int = 0
    queues: dict[str, int] = {}
    unused: dict[str, int] = {}  # by criterion, where the config lacks it
    to_use: Translated | None = None  # the step that would make some of those count
    raters: list[RaterCount] = []
    warnings: list[Translated] = []


class Added(Report):
    """The report of `add`."""

    run: str
    tool: str | None = None
    outputs: StoredOutputs | None = None
    verdicts: StoredRatings | None = None
    labels: StoredRatings | None = None
    left_out: dict[str, int] = {}  # what an export held and Kijun did not take, by its reason
    notes: list[Translated] = []
    created: list[str] = []  # the files of a project that was started for it

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._headline())
        if self.created:
            yield Text(
                tr("There was no project here, so Kijun wrote {names}.", names=listed(self.created))
            )
        if self.outputs:
            yield Text(tr("Columns: {names}.", names=with_commas(self.outputs.columns)))
            if self.tool:  # the ids are of Kijun's making, and labels will need them
                ids = with_commas(f"`{id}`" for id in self.outputs.first_ids)
                yield Text(tr("The first ids: {ids}.", ids=ids))
            if self.outputs.textless:
                yield Text(
                    tr(
                        "No column is the `output`, so no judge, check or rater can read this "
                        "run. If yours has another name, add the file under a new run name with "
                        "`--column output=YOURS`."
                    ),
                    "warn",
                )
            if self.outputs.left_out:
                yield Text(
                    trn(
                        "`--where` left out {n:,} output.",
                        "`--where` left out {n:,} outputs.",
                        self.outputs.left_out,
                    )
                )
        if self.verdicts:
            columns = [
                tr("Judge"),
                tr("Criterion"),
                tr("Verdicts"),
                tr("Answers"),
                tr("Unanswered"),
            ]
            yield Table(
                columns, [[*_row(rater), rater.unanswered] for rater in self.verdicts.raters]
            )
            yield from _remarks(self.verdicts, _verdicts)
        if self.labels:
            columns = [tr("Rater"), tr("Criterion"), tr("Labels"), tr("Answers")]
            yield Table(columns, [_row(rater) for rater in self.labels.raters])
            yield from _remarks(self.labels, _labels)
        left_out = [(translated(reason), n) for reason, n in self.left_out.items()]
        yield Table([tr("Left out"), tr("Count")], left_out)
        yield from (Text(note, "warn") for note in self.notes)
        yield Next(self._next())

    @property
    def _ratings(self) -> list[StoredRatings]:
        return [ratings for ratings in (self.verdicts, self.labels) if ratings]

    def _headline(self) -> str:
        kinds = ((self.outputs, _outputs), (self.verdicts, _verdicts), (self.labels, _labels))
        what = listed([counted(stored.count) for stored, counted in kinds if stored])
        if self.tool:
            what = tr("{what} from {tool}", what=what, tool=translated(self.tool))
        changed = any(ratings.new or ratings.corrected for ratings in self._ratings)
        if changed or (self.outputs and self.outputs.new):
            return tr("Stored {what} in the run `{run}`.", what=what, run=self.run)
        return tr("Nothing changed: the run `{run}` already holds {what}.", run=self.run, what=what)

    def _next(self) -> str:
        labels = None if self.tool else self.labels
        if labels and labels.to_use and labels.count == sum(labels.unused.values()):
            return labels.to_use
        if any(ratings.count == sum(ratings.unused.values()) for ratings in self._ratings):
            flags = (
                "--rename THEIRS=YOURS" if self.tool else "--column criterion= --criterion YOURS"
            )
            return tr(
                "Add the criterion to `kijun.toml`, or add the file again with `{flags}`.",
                flags=flags,
            )
        if self.labels:
            return tr("Measure the judges against these labels: `kijun calibrate`.")
        run = shlex.quote(self.run)
        command = f"kijun add labels FILE --run {run}"  # not translated: a command
        if self.verdicts:
            return tr(
                "Run `kijun calibrate`, once you have added people's labels with `{command}`.",
                command=command,
            )
        if self.outputs and self.outputs.textless:
            return tr("Add people's labels with `{command}`.", command=command)
        return tr(
            "Add people's labels with `{command}`, or get a sheet to label with `kijun sheet "
            "{run}`.",
            command=command,
            run=run,
        )


def _outputs(n: int) -> str:
    return trn("{n:,} output", "{n:,} outputs", n)


def _verdicts(n: int) -> str:
    return trn("{n:,} verdict", "{n:,} verdicts", n)


def _labels(n: int) -> str:
    return trn("{n:,} label", "{n:,} labels", n)


def _row(rater: RaterCount) -> list[Cell]:
    answers = ", ".join(f"{label}: {n:,}" for label, n in rater.labels.items())
    if not answers and rater.count > rater.unanswered:
        answers = tr("scores")
    return [rater.rater, rater.criterion, rater.count, answers]


def _remarks(ratings: StoredRatings, counted: Callable[[int], str]) -> Iterator[Block]:
    """What became of the file's rows. `counted` writes a number of labels, or of verdicts."""
    remarks = []
    if n := ratings.corrected:
        remarks.append(
            tr("{ratings} replaced what the same rater had given before.", ratings=counted(n))
        )
    if (n := ratings.unchanged) and (ratings.new or ratings.corrected):
        remarks.append(tr("{ratings} had been stored before.", ratings=counted(n)))
    if n := ratings.queues.get("random", 0):
        remarks.append(tr("{ratings} came from a random draw.", ratings=counted(n)))
    if n := ratings.left_out:
        remarks.append(
            trn("{n:,} row fell outside `--where`.", "{n:,} rows fell outside `--where`.", n)
        )
    if n := ratings.empty:
        remarks.append(trn("{n:,} row had no label.", "{n:,} rows had no label.", n))
    if n := ratings.ids_respelled:
        remarks.append(
            trn(
                "{n:,} id joined under another spelling, as 7 does for 007.",
                "{n:,} ids joined under another spelling, as 7 does for 007.",
                n,
            )
        )
    if remarks:
        yield Text(sentences(*remarks))
    for criterion, n in islice(ratings.unused.items(), 20):
        unused = counted(n)
        yield Text(
            tr(
                "Stored but unused: {unused} for `{criterion}`, which is not a criterion in "
                "`kijun.toml`.",
                unused=unused,
                criterion=criterion,
            ),
            "warn",
        )
    for warning in ratings.warnings:
        yield Text(warning, "warn")

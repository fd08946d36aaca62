"""`kijun sheet`: write outputs for people to label in a spreadsheet."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import polars as pl

from kijun.core.agents import conversation, steps
from kijun.core.ratings.label_order import (
    draw_at_random,
    most_informative,
    second_opinions,
    shuffled,
)
from kijun.core.ratings.recorded import JudgeRatings, recorded_judges
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.ingest.storing import outside
from kijun.features.labelling import read_together
from kijun.files.columns import NONE, key, missing_column
from kijun.files.sheets import MOST_ROWS, ROW_CODE, RowCode, label_column, require_new, write_sheet
from kijun.i18n import sentences, tr, trn
from kijun.records.criteria import Criterion
from kijun.records.outputs import HISTORY, SYSTEM_ERROR, Output, Run, as_text
from kijun.records.ratings import Queue
from kijun.render.blocks import Block, Headline, Next, Text
from kijun.render.figures import listed
from kijun.render.report import Report

_BEFORE = (HISTORY, "input", "context", "reference")
_RATED = {"output": ("messages", "output", SYSTEM_ERROR), "pair": ("output_a", "output_b")}
_NEEDED = {"output": "output", "pair": "output_a", "step": "messages"}
_OWN = ("label", "reason", "rater", "step", "id", "criterion", "kind", ROW_CODE)
_CHOSEN = {
    "random": tr("They are a random draw: label them from the top, and stop wherever you like."),
    "informative": tr("Those that the judges are least sure of come first."),
    "production": tr("`monitor` flagged them, so their labels enter no estimate."),
    "second": tr("One person has labelled each of them, so give them to someone else."),
    "curated": tr(
        "They are drawn from the outputs that match `--where`, so they count as curated."
    ),
}


class Sheet(Report):
    """The report of `sheet`."""

    file: str
    run: str
    criterion: str  # with its question and labels: the first of `criteria`
    question: str
    labels: tuple[str, ...]
    criteria: dict[str, Criterion]  # by the column that takes its labels
    queue: Queue
    rows: int
    cut: int  # cells that were too long

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            trn(
                "Wrote {n:,} row to label in {file}.",
                "Wrote {n:,} rows to label in {file}.",
                self.rows,
                file=self.file,
            )
        )
        for asked in self.criteria.values():
            yield Text(
                f"{asked.question} " + tr("The labels are {names}.", names=listed(asked.labels, 12))
            )
        yield Text(sentences(_CHOSEN[self.queue], tr("No verdict or other label is shown.")))
        if self.cut:
            yield Text(
                trn(
                    "Cut short to fit a cell: {n:,} text. `kijun serve` shows it whole.",
                    "Cut short to fit a cell: {n:,} texts. `kijun serve` shows them whole.",
                    self.cut,
                ),
                "warn",
            )
        command = shlex.join(["kijun", "add", "labels", self.file, "--run", self.run])
        yield Next(
            tr("Fill in the column `label`, then run `{command} --rater NAME`.", command=command)
            if len(self.criteria) == 1
            else tr(
                "Fill in each `label:` column, then run `{command} --rater NAME`.", command=command
            )
        )


def sheet(
    workspace: Workspace,
    run: str,
    file: str | Path | None = None,
    *,
    criterion: str | None = None,
    size: int = 100,
    queue: Literal["random", "informative", "production", "second"] = "random",
    where: Sequence[tuple[str, str]] = (),
    show: Sequence[str] = (),
    again: bool = False,
) -> Sheet:
    """Write `size` of a run's outputs as a blind xlsx or CSV sheet, which `add_labels` reads back.

    Outputs that have their label are left out, unless `again` includes them. The queue "second"
    holds those that one person has labelled. `show` adds columns to those that the judges see.
    Without `criterion`, each criterion that fits the run gets a column.
    """
    if queue not in ("random", "informative", "production", "second") or not 1 <= size <= MOST_ROWS:
        raise KijunError(
            tr(
                "A sheet cannot hold {size:,} outputs from the queue {queue!r}.",
                size=size,
                queue=queue,
            ),
            tr(
                'Ask for 1 to {limit:,}, from "random", "informative", "production" or "second".',
                limit=MOST_ROWS,
            ),
        )
    path = Path(file or re.sub(r"[^\w.-]", "_", run) + "-labels.xlsx")
    require_new(path)
    stored = workspace.store.runs.get(run)
    names = _criteria(workspace, stored, criterion)
    name, shown = names[0], _shown(workspace, stored, names, show)
    criteria, several = workspace.config.criteria, len(names) > 1
    asked = criteria[name]
    columns = {label_column(n) if several else "label": criteria[n] for n in names}
    # Read back, a column that is named like a criterion would pass for its labels.
    renamed = [c for c in shown if c in _OWN or (several and key(c) in map(key, criteria))]
    headers = {f"own_{c}" if c in renamed else c: c for c in shown}
    chosen: Queue = "curated" if where and queue == "random" else queue
    keys = _waiting(workspace, stored, names, chosen, where, again).head(size).to_list()
    outputs = {output.key: output for output in workspace.store.runs.fetch(keys)}
    rows: list[dict[str, str]] = []
    place = 0
    for output in (outputs[k] for k in keys if k in outputs):  # a purged one has no text
        code = RowCode(chosen, place + 1, RowCode.digest_of(stored.digest, output.id))
        own = dict.fromkeys([*columns, "reason"], "") | {"id": output.id}
        own |= ({} if several else {"criterion": name}) | {ROW_CODE: str(code)}
        texts = list(_texts(output, asked, headers, code.swapped))
        rows += [row | own for row in texts]
        place += bool(texts)
    if not rows:
        raise KijunError(
            tr(
                "No output of the run {run!r} is waiting for a label under {name}.",
                run=run,
                name=listed(names),
            ),
            tr("Add --again for a second opinion on those that have one."),
        )
    return Sheet(
        file=str(path),
        run=run,
        criterion=name,
        question=asked.question,
        labels=asked.labels,
        criteria=columns,
        queue=chosen,
        rows=len(rows),
        cut=write_sheet(path, rows, columns),
    )


def _criteria(workspace: Workspace, run: Run, name: str | None) -> list[str]:
    """The one that was named, or else all that fit the run, if one reading answers them."""
    criteria = workspace.config.criteria
    if name and name in criteria:
        return [name]
    fitting = [n for n, c in criteria.items() if _rated(c, run)] or list(criteria)
    if name is None and fitting and fitting == read_together(criteria, fitting[0]):
        return fitting
    raise KijunError(
        tr(
            "Kijun cannot tell what this sheet should ask. kijun.toml has the criteria {names}.",
            names=listed(list(criteria) or [NONE], 20),
        ),
        tr("Choose one of them with --criterion NAME."),
    )


def _rated(criterion: Criterion, run: Run) -> list[str]:
    """The run's columns that hold what the criterion asks about."""
    return [c for c in _RATED.get(criterion.subject, ("messages",)) if c in run.columns]


def _shown(workspace: Workspace, run: Run, names: list[str], more: Sequence[str]) -> list[str]:
    """The columns to show: what the criterion's judges see, and the thing to rate last."""
    config, held = workspace.config, set(run.columns)
    subject, rated = config.criteria[names[0]].subject, _rated(config.criteria[names[0]], run)
    source = tr("The run {run!r}", run=run.name)
    if not rated:
        fix = tr("Store it under a new run name, with its texts: --column output=YOURS maps one.")
        raise missing_column(source, _NEEDED[subject], run.columns, fix)
    if lacking := [column for column in more if column not in held]:
        raise missing_column(source, lacking[0], run.columns, tr("Give --show one of these."))
    seen = [
        c for j, e in config.judges.items() if config.criterion_of(j) in names for c in e.sees or ()
    ]
    answers = {column for columns in _RATED.values() for column in columns}
    wanted = (*_BEFORE, *seen, *config.labelling.show, *more)
    before = dict.fromkeys(c for c in wanted if c in held - answers)
    return [*before, *rated]


def _waiting(
    workspace: Workspace,
    run: Run,
    names: list[str],
    queue: Queue,
    where: Sequence[tuple[str, str]],
    again: bool,
) -> pl.Series:
    """The keys of the outputs to label, in order."""
    store = workspace.store
    held = store.runs.frame([run])
    labels = store.ratings.frame(kind="person", runs=[run], reasons=False)
    labels = labels.filter(pl.col("criterion").is_in(names))
    if queue == "second":
        order, again = second_opinions(labels.filter(criterion=names[0]), run.seed), True
    elif queue == "informative":
        order = _informative(workspace, run, names[0])
    elif queue == "production":
        order = shuffled(store.queues.frame(queue, [run])["output"], run.seed)
    else:
        order = draw_at_random(run, held["output"], store.queues.frame("random", [run])["output"])
    if queue == "random":  # to pass over outputs that someone picked would bias the draw
        labels = labels.filter(queue="random")
    labels = labels.filter(pl.col("criterion").n_unique().over("output") == len(names))
    unwanted = held.filter(pl.col("id").is_in(list(outside(workspace, run, where))))["output"]
    done = pl.concat([unwanted, labels["output"].clear() if again else labels["output"]])
    return order.filter(~order.is_in(done.implode()))


def _informative(workspace: Workspace, run: Run, name: str) -> pl.Series:
    live = (
        JudgeRatings.by(j, stored_ratings(workspace, j, [run])) for j in workspace.judges.values()
    )
    judges = [*live, *recorded_judges(workspace, [run]).values()]
    rated = [(j.ratings, j.config) for j in judges if j.criterion_name == name and j.ratings.height]
    if not rated:
        raise KijunError(
            tr(
                "No judge of {name} has rated the run {run!r}, so no output stands out.",
                name=name,
                run=run.name,
            ),
            tr("Run `kijun score {run}` first, or take the random queue.", run=run.name),
        )
    subjects = most_informative(rated, workspace.config.criteria[name])
    return subjects["output"].unique(maintain_order=True)


def _texts(
    output: Output, criterion: Criterion, headers: dict[str, str], swapped: bool
) -> Iterator[dict[str, str]]:
    """A row for the output, or one for each of its steps, which shows nothing that came later."""
    values = {header: output.get(column) for header, column in headers.items()}
    row = {column: "" if value is None else as_text(value) for column, value in values.items()}
    if row.get(HISTORY):
        row[HISTORY] = conversation.written(values[HISTORY])
    if criterion.subject == "step":
        for step in steps.numbers(output, criterion.steps):
            before = steps.transcript(output, step, width=2000)
            this = steps.describe(output, step)
            yield row | {"messages": before, str(tr("this step")): this, "step": str(step)}
        return
    if "messages" in row:
        row["messages"] = steps.transcript(output, width=2000)
    if criterion.subject == "pair" and swapped:
        row["output_a"], row["output_b"] = row["output_b"], row["output_a"]
    yield row

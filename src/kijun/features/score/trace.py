"""`trace`: where each rating of one output came from."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from kijun.core.agents import trajectory_tables
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr, trc, trn
from kijun.records.base import short
from kijun.records.outputs import as_text
from kijun.render.blocks import Block, Cell, Excerpt, Heading, Headline, Quote, Table, quoted
from kijun.render.figures import cause_name, with_commas
from kijun.render.report import Part, Report
from kijun.store.browsing import history


class TracedRating(Part):
    """One rating, with all that the store knows of how it was made."""

    rater: str
    kind: str
    criterion: str
    purpose: str  # the command that made it
    occasion: int
    created: datetime
    step: int
    presentation: str
    repeat: int
    label: str | None
    score: float | None
    unanswered: str | None
    queue: str | None
    ruling: bool
    superseded: bool
    digest: str
    contract: dict[str, Any]
    served_model: str | None
    fingerprint: str | None
    request_id: str | None
    input_tokens: int | None
    output_tokens: int | None
    reason: str | None
    raw: str | None

    def cells(self) -> list[Cell]:
        answer = self.label or cause_name(self.unanswered or "") or f"{self.score:g}"
        if self.ruling:
            answer = tr("{answer} (ruling)", answer=answer)
        if self.superseded:
            answer = tr("{answer} (superseded)", answer=answer)
        subject = [
            self.criterion,
            tr("step {step}", step=self.step) if self.step else "",
            self.presentation,
        ]
        answered_by = [self.served_model, self.fingerprint, self.request_id]
        return [
            f"{self.created:%Y-%m-%d %H:%M:%S} {self.purpose}",
            f"{self.rater} {short(self.digest)}" if self.digest else self.rater,
            with_commas(filter(None, subject)),
            answer,
            " ".join(filter(None, answered_by)),
            quoted(self.reason),
        ]


class Trace(Report):
    """The report of `trace`."""

    run: str
    id: str
    product_version: str | None
    dataset_version: str | None
    settings: dict[str, Any]
    output: dict[str, Any] | None  # None once purged
    steps: list[trajectory_tables.TrajectoryEvent]  # of an agent
    ratings: list[TracedRating]

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            trn(
                "The output {id} of {run} has {n:,} rating.",
                "The output {id} of {run} has {n:,} ratings.",
                len(self.ratings),
                id=self.id,
                run=self.run,
            )
        )
        origin = [self.product_version, self.dataset_version, as_text(self.settings)]
        yield Table([tr("Product version"), tr("Data set version"), tr("Settings")], [origin])
        for column, value in (self.output or {}).items():
            if column != "id" and not (column == "messages" and self.steps):
                yield Excerpt("", {column: as_text(value)})
        yield from trajectory_tables.trajectory_tables(self.steps)
        columns = [
            tr("When (UTC)"),
            tr("Rater"),
            trc("rating", "On"),
            trc("rating", "Said"),
            tr("Answered by"),
            tr("Reason"),
        ]
        yield Table(columns, [rating.cells() for rating in self.ratings], tr("Ratings"))
        for rating in {r.digest: r for r in self.ratings if r.digest}.values():
            yield Heading(
                tr(
                    "The contract of {judge} {digest}",
                    judge=rating.rater,
                    digest=short(rating.digest),
                )
            )
            terms = [(term, Quote(as_text(value))) for term, value in rating.contract.items()]
            yield Table([trc("contract", "Term"), tr("Value")], terms)


def trace(workspace: Workspace, run: str, id: str) -> Trace:
    """Every rating of one output, with its contract, time, request id and raw reply."""
    store = workspace.store
    stored = store.runs.get(run)
    key = store.runs.output_key(stored, id)
    if key is None:
        raise KijunError(
            tr("The run {run!r} has no output {id!r}.", run=run, id=id),
            tr("Give an output's `id`, as `kijun export` lists it."),
        )
    output = next(store.runs.fetch([key]), None)
    steps = []
    if output and output.get("messages"):
        from kijun.core.checks.tool_use import steps_of  # slow to import, and only agents need it

        steps = steps_of(workspace, output)
    return Trace(
        run=run,
        id=id,
        product_version=stored.product_version,
        dataset_version=stored.dataset_version,
        settings=stored.settings,
        output=output and output.row,
        steps=steps,
        ratings=[TracedRating(**row) for row in history(store.database, key)],
    )

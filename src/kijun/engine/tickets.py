"""Reading back a sheet that Kijun wrote, by the ticket on each of its rows."""

from collections.abc import Iterable

import polars as pl

from kijun.engine.people.queues import MOST_SKIPPED
from kijun.files.sheets import TICKET, Ticket
from kijun.files.tables import Table
from kijun.records.config import Config
from kijun.records.criteria import A, B
from kijun.records.outputs import Run


def with_true_ids(table: Table, run: Run, held: Iterable[str]) -> Table:
    """A ticket names its output, whatever a spreadsheet has made of the id beside it."""
    by_code = {Ticket.code_of(run.digest, id): id for id in held}
    ids = {t: by_code[one.code] for t, one in _tickets(table.frame).items() if one.code in by_code}
    table.refuse(
        ~pl.col(TICKET).is_in(list(ids)),
        TICKET,
        f"is not from a sheet of the run {run.name!r}",
        "Give --run the run that the sheet was made from, and leave that column as it was.",
    )
    ticketed = pl.col(TICKET).replace_strict(ids, default=None, return_dtype=pl.String)
    return table.with_columns(id=pl.coalesce(ticketed, "id"))


def as_drawn(labels: pl.DataFrame, config: Config) -> tuple[pl.DataFrame, list[str]]:
    """The labels with their `queue`, and a pair's naming the stored output; and any warning.

    However far down a random draw people get, they hold a random sample. Picking rows from it is
    another matter.
    """
    tickets = _tickets(labels)
    places = {ticket.place for ticket in tickets.values() if ticket.queue == "random"}
    skipped = max(places, default=0) - len(places)
    queues = {
        text: "curated" if ticket.queue == "random" and skipped > MOST_SKIPPED else ticket.queue
        for text, ticket in tickets.items()
    }
    pairs = [name for name, criterion in config.criteria.items() if criterion.subject == "pair"]
    swapped = pl.col(TICKET).is_in([text for text, ticket in tickets.items() if ticket.swapped])
    drawn = labels.with_columns(
        queue=pl.col(TICKET).replace_strict(queues, default=None, return_dtype=pl.String),
        label=pl.when(swapped & pl.col("criterion").is_in(pairs))
        .then(pl.col("label").replace({A: B, B: A}))
        .otherwise("label"),
    )
    warning = (
        f"{skipped:,} rows of the random draw were passed over, so these labels count as curated. "
        "Label those rows too, and add the sheet again."
    )
    return drawn, [warning] * (skipped > MOST_SKIPPED)


def _tickets(rows: pl.DataFrame) -> dict[str, Ticket]:
    texts = rows[TICKET].drop_nulls().unique()
    return {text: ticket for text in texts if (ticket := Ticket.read(text))}

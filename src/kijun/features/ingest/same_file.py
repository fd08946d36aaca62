"""Keeps one file of labels from counting as two people who agree perfectly.

Two people can fill in a sheet alike, down to its bytes. So a file is known by its identity on the
disk and the time at which it was saved, and not by what it holds.
"""

from pathlib import Path

import polars as pl

from kijun.errors import KijunError
from kijun.files.ratings import ANYONE, COLUMN
from kijun.files.tables import ROW, TextTable
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.store import Store

_PURPOSE = "file"  # of an occasion whose topic is a digest of some cells, and then their rater


def claim_file(store: Store, path: Path, table: TextTable, labels: pl.DataFrame) -> None:
    """Note whose `labels` the file's cells are, and refuse cells that are already another's.

    Those that were added with no rater's name become the named rater's.
    """
    if not path.is_file():  # standard input or a pipe
        return
    if "rater" in table:  # a row that names its rater is always that person's
        labels = labels.join(table.frame.drop_nulls("rater"), ROW, "anti", maintain_order="left")
    status = path.stat()
    file = [str(status.st_ino), str(status.st_mtime_ns), table.options.sheet]
    for (rater, criterion, column), own in labels.group_by("rater", "criterion", COLUMN):
        cells = digest([file, table.headers[column], criterion, own.select(ROW, "output").rows()])
        earlier = [topic.removeprefix(cells) for topic in store.occasions.topics(_PURPOSE, cells)]
        if others := [name for name in earlier if name not in (rater, ANYONE)]:
            raise KijunError(
                tr(
                    "{source} has already been added as the labels of {rater!r}. Under a second "
                    "name, it would count as two people who agree perfectly.",
                    source=table.name,
                    rater=others[0],
                ),
                tr("For another person's labels, add the file that they filled in themselves."),
            )
        if rater != ANYONE and earlier == [ANYONE]:
            store.ratings.withdraw_labels(ANYONE, own)
        store.occasions.latest(_PURPOSE, cells + rater)

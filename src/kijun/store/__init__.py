"""The only layer that holds SQL."""

from collections.abc import Sequence

from kijun.store.database import Database
from kijun.store.documents import Documents
from kijun.store.queue import Queues
from kijun.store.ratings import Occasions, Raters, Ratings
from kijun.store.runs import Runs


class Store:
    """An open, up-to-date database, with one attribute for each thing that it holds."""

    def __init__(self, url: str, key: str | None = None, slice_columns: Sequence[str] = ()) -> None:
        self.database = Database(url)
        self.database.prepare(key)
        self.database.unlock(key)
        self.runs = Runs(self.database, slice_columns)
        self.raters = Raters(self.database)
        self.occasions = Occasions(self.database)
        self.ratings = Ratings(self.database)
        self.queues = Queues(self.database)
        self.documents = Documents(self.database)

"""The store's runs and people's labels, kept in memory so that a page need not read them."""

import threading
from collections.abc import Collection
from typing import get_args

import polars as pl

from kijun.features.labelling.memory import LabelKind
from kijun.records.outputs import Run
from kijun.store import Store
from kijun.store.browsing import Browsing


class LabelCache:
    """The runs and labels as of the last `refresh`."""

    def __init__(self, store: Store) -> None:
        self._store, self._browsing = store, Browsing(store.database)
        self._lock = threading.RLock()
        self.version = 0  # rises with every change that is seen
        self.runs: list[Run] = store.runs.all()
        self.purges = self._browsing.purges()
        self.newest = self._browsing.rated_since(0)  # by each rater's kind and name
        self.labels = store.ratings.frame(kind="person", reasons=False)

    def refresh(self) -> None:
        """Catch up with whatever this or any other process has stored."""
        with self._lock:
            seen = max(self.newest.values(), default=0)
            later, runs = self._browsing.rated_since(seen), self._store.runs.all()
            if any(kind == "person" for kind, _ in later):
                self.reread(self._browsing.outputs_rated_since(seen))
            purges = self._browsing.purges()
            if later or runs != self.runs or purges != self.purges:
                self.newest, self.runs, self.purges = self.newest | later, runs, purges
                self.version += 1

    def reread(self, outputs: Collection[int]) -> None:
        """Read these outputs' labels again. A withdrawal adds no row, so `refresh` misses it."""
        with self._lock:
            fresh = self._store.ratings.frame(kind="person", outputs_in=outputs, reasons=False)
            kept = self.labels.filter(~pl.col("output").is_in(list(outputs)))
            self.labels = pl.concat([kept, fresh], rechunk=kept.n_chunks() > 50)
            self.version += 1

    @property
    def judged(self) -> int:
        """The key of the newest rating by a judge."""
        people = get_args(LabelKind)
        return max((key for (kind, _), key in self.newest.items() if kind not in people), default=0)

    def under(self, criterion: str) -> pl.DataFrame:
        return self.labels.filter(pl.col("criterion") == criterion)

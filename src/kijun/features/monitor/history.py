"""What the store holds on past periods: each one's report, and the memory after it."""

from dataclasses import dataclass
from typing import Any

from kijun.errors import KijunError
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.report import MonitorReport
from kijun.store import Store
from kijun.store.documents import DocumentKind

# A report is stored without users' text, so that the history outlives a purge.
_QUOTES: dict[str, Any] = {"first_failed": {"__all__": {"reason"}}, "first_error": True}
_REPORT = DocumentKind("period/1", MonitorReport, {"history": True, "judges": {"__all__": _QUOTES}})
_MEMORY = DocumentKind("memory/1", tuple[str, MonitorState])  # a period, and the state after it


@dataclass(frozen=True, slots=True)
class SavedState:
    key: int  # of the newest memory in the store
    after: str  # the period that was taken in last
    memory: MonitorState


class Periods:
    def __init__(self, store: Store) -> None:
        self._store = store

    def history(self, limit: int | None = None) -> list[MonitorReport]:
        """The `limit` reports that were made last, one a period, oldest period first."""
        made = reversed(self._store.documents.newest(_REPORT, limit=limit))
        last = {document.topic: document for document in made}
        return [last[period].body for period in sorted(last)]

    def find(self, period: str) -> MonitorReport | None:
        found = self._store.documents.newest(_REPORT, period)
        return found[0].body if found else None

    def recall(self) -> SavedState:
        for document in self._store.documents.newest(_MEMORY, ""):
            return SavedState(document.key, *document.body)
        return SavedState(0, "", MonitorState())

    def recall_before_last(self) -> MonitorState:
        last = self.recall().after
        for document in self._store.documents.newest(_MEMORY, "", limit=None):
            after, memory = document.body
            if after != last:
                return memory
        return MonitorState()

    def save(self, report: MonitorReport, was: SavedState, memory: MonitorState) -> None:
        """A period that was not weighed leaves the memory as it was."""
        documents = self._store.documents
        with self._store.database.write():
            if was.key != next((document.key for document in documents.newest(_MEMORY, "")), 0):
                raise KijunError(
                    "Another `kijun monitor` took in a period while this one was running.",
                    "Run the same command again. No call will be paid for twice.",
                )
            documents.save(_REPORT, report.period, report)
            if report.weighed:
                documents.save(_MEMORY, "", (report.period, memory))

"""What the store holds on past periods: each one's report, and the memory after it."""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter

from kijun.errors import KijunError
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.report import MonitorReport
from kijun.store import Store

_REPORT, _MEMORY = "period/1", "memory/1"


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
        last = {document.topic: document.body for document in made}
        return [MonitorReport.model_validate_json(last[period]) for period in sorted(last)]

    def find(self, period: str) -> MonitorReport | None:
        found = self._store.documents.newest(_REPORT, period)
        return MonitorReport.model_validate_json(found[0].body) if found else None

    def recall(self) -> SavedState:
        for document in self._store.documents.newest(_MEMORY, ""):
            return SavedState(document.key, *_stored().validate_json(document.body))
        return SavedState(0, "", MonitorState())

    def recall_before_last(self) -> MonitorState:
        last = self.recall().after
        for document in self._store.documents.newest(_MEMORY, "", limit=None):
            after, memory = _stored().validate_json(document.body)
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
            documents.save(_REPORT, report.period, report.kept())
            if report.weighed:
                documents.save(_MEMORY, "", _stored().dump_json((report.period, memory)).decode())


@cache
def _stored() -> TypeAdapter[tuple[str, MonitorState]]:
    return TypeAdapter(tuple[str, MonitorState])

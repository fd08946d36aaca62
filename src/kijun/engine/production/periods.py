"""What the store holds on past periods: each one's report, and the memory after it."""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter

from kijun.analysis.monitor.memory import Memory
from kijun.analysis.monitor.report import Monitored
from kijun.errors import KijunError
from kijun.store import Store

_REPORT, _MEMORY = "period/1", "memory/1"


@dataclass(frozen=True, slots=True)
class Recalled:
    key: int  # of the newest memory in the store
    after: str  # the period that was taken in last
    memory: Memory


class Periods:
    def __init__(self, store: Store) -> None:
        self._store = store

    def history(self, limit: int | None = None) -> list[Monitored]:
        """The `limit` reports that were made last, one a period, oldest period first."""
        made = reversed(self._store.documents.newest(_REPORT, limit=limit))
        last = {document.topic: document.body for document in made}
        return [Monitored.model_validate_json(last[period]) for period in sorted(last)]

    def find(self, period: str) -> Monitored | None:
        found = self._store.documents.newest(_REPORT, period)
        return Monitored.model_validate_json(found[0].body) if found else None

    def recall(self) -> Recalled:
        for document in self._store.documents.newest(_MEMORY, ""):
            return Recalled(document.key, *_stored().validate_json(document.body))
        return Recalled(0, "", Memory())

    def recall_before_last(self) -> Memory:
        last = self.recall().after
        for document in self._store.documents.newest(_MEMORY, "", limit=None):
            after, memory = _stored().validate_json(document.body)
            if after != last:
                return memory
        return Memory()

    def save(self, report: Monitored, was: Recalled, memory: Memory) -> None:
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
def _stored() -> TypeAdapter[tuple[str, Memory]]:
    return TypeAdapter(tuple[str, Memory])

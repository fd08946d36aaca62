"""What the store holds on past periods: each one's report, and the state after it."""

from dataclasses import dataclass
from typing import Any

from kijun.errors import KijunError
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.report import MonitorReport
from kijun.i18n import tr
from kijun.records.lock import LockedJudge
from kijun.store import Store
from kijun.store.documents import DocumentKind

# A report is stored without users' text, so that the history outlives a purge.
_QUOTES: dict[str, Any] = {"first_failed": {"__all__": {"reason"}}, "first_error": True}
_REPORT = DocumentKind("period/1", MonitorReport, {"history": True, "judges": {"__all__": _QUOTES}})
_STATE = DocumentKind("memory/1", tuple[str, MonitorState])  # a period, and the state after it


@dataclass(frozen=True, slots=True)
class SavedState:
    """The monitor's state as the store holds it."""

    key: int  # of the newest state in the store
    after: str  # the period that was taken in last
    state: MonitorState


class Periods:
    """Reads and saves the periods' reports, and the monitor's state."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def history(self, limit: int | None = None) -> list[MonitorReport]:
        """The `limit` reports that were made last, one a period, oldest period first."""
        made = reversed(self._store.documents.newest(_REPORT, limit=limit))
        last = {document.topic: document for document in made}
        return [last[period].body for period in sorted(last)]

    def newest(self) -> MonitorReport | None:
        """The report on the latest period, whichever was taken in last."""
        made = self._store.documents.newest(_REPORT, limit=None)
        latest = max(made, key=lambda document: (document.topic, document.key), default=None)
        return latest.body if latest else None

    def moved_since(self, name: str, locked: LockedJudge) -> str | None:
        """The period from which a judge has moved, unless a later lock has accepted it."""
        judge = self.state().state.judges.get(name)
        return judge.judge_since if judge and judge.lock == locked.identity else None

    def find(self, period: str) -> MonitorReport | None:
        found = self._store.documents.newest(_REPORT, period)
        return found[0].body if found else None

    def state(self) -> SavedState:
        """The state after the last period that was counted."""
        if found := self._store.documents.newest(_STATE, ""):
            return SavedState(found[0].key, *found[0].body)
        return SavedState(0, "", MonitorState())

    def state_before_last(self) -> MonitorState:
        """The state before that period, from which it can be counted again."""
        last = self.state().after
        for document in self._store.documents.newest(_STATE, "", limit=None):
            after, state = document.body
            if after != last:
                return state
        return MonitorState()

    def save(self, report: MonitorReport, saved: SavedState, state: MonitorState) -> None:
        """Save the report, and the new state if the period was counted.

        Fail if another command has replaced `saved` since it was read.
        """
        documents = self._store.documents
        with self._store.database.write():
            if saved.key != next((document.key for document in documents.newest(_STATE, "")), 0):
                raise KijunError(
                    tr("Another `kijun monitor` took in a period while this one was running."),
                    tr("Run the same command again. No call will be paid for twice."),
                )
            documents.save(_REPORT, report.period, report)
            if report.weighed:
                documents.save(_STATE, "", (report.period, state))

"""A result that is worked out in the background, so that no page has to wait for it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

T = TypeVar("T")
_SLOW = 0.5  # seconds; after work this long, the machine gets as long again for other things


class BackgroundResult(Generic[T]):
    """Runs `work` in the background whenever the version of its inputs has changed."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._worker, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._job: Future[None] | None = None
        self._done: tuple[T, Hashable] | None = None
        self._took = self._rested = 0.0

    def get(self, version: Hashable, timeout: float) -> tuple[T, bool]:
        """The result, and whether it is up to date. Only the first is waited for without end.

        With no `timeout`, no work is begun that would compete with the caller's own. Work that
        last took longer than `timeout` is begun, and not waited for.
        """
        deadline = time.monotonic() + timeout
        while self._done is None or (timeout and self._done[1] != version):
            too_slow = self._done is not None and self._took > timeout
            if self._rested > (time.monotonic() if too_slow else deadline):
                break
            time.sleep(max(0, self._rested - time.monotonic()))
            with self._lock:
                if self._job is None or self._job.done():
                    self._job = self._worker.submit(self._run, version)
                job = self._job
            left = self._done and max(0, deadline - time.monotonic())
            if too_slow or not wait([job], left).done:
                break
            job.result()
        assert self._done is not None
        return self._done[0], self._done[1] == version

    def _run(self, version: Hashable) -> None:
        if self._done and self._done[1] == version:  # the last job ended just as this was asked
            return
        began, first = time.monotonic(), self._done is None
        try:
            self._done = self._work(), version
        finally:  # the first time reads everything, so it says little of the next
            self._took = 0 if first else time.monotonic() - began
        if self._took > _SLOW:
            self._rested = time.monotonic() + self._took

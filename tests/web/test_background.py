"""The figures that are worked out in the background."""

import threading
import time
from types import SimpleNamespace

from kijun.features.labelling import background


def test_work_that_would_outlast_the_timeout_is_begun_and_not_waited_for(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=time.sleep)
    monkeypatch.setattr(background, "time", clock)
    counts, allowed = iter(range(3)), threading.Semaphore(2)

    def work():
        allowed.acquire(timeout=5)
        clock.now += 100
        return next(counts)

    result = background.BackgroundResult(work)
    assert result.get("first", timeout=0) == (0, True)
    assert result.get("second", timeout=10) == (1, True)
    clock.now += 1000
    assert result.get("third", timeout=10) == (1, False)
    allowed.release()
    assert result.get("third", timeout=1000) == (2, True)

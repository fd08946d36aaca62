"""`lock`: accept the gating judges, and write what git keeps."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.lock.choose_anchors import labelled_failures
    from kijun.features.lock.command import LOCK_REPORT, lock
    from kijun.features.lock.report import LockReport
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["LOCK_REPORT", "LockReport", "labelled_failures", "lock"]

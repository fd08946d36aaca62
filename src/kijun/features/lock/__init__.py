"""`lock`: accept the gating judges, and write what git keeps."""

from kijun.features.lock.choose_anchors import labelled_failures
from kijun.features.lock.command import LOCK_REPORT, lock
from kijun.features.lock.report import LockReport

__all__ = ["LOCK_REPORT", "LockReport", "labelled_failures", "lock"]

"""`lock`: accept the gating judges, and write what git keeps."""

from kijun.features.lock.choose_anchors import labelled_failures
from kijun.features.lock.report import LockReport

__all__ = ["LockReport", "labelled_failures"]

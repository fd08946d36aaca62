"""`calibrate`: measure judges against people's labels."""

from kijun.core.ratings.thresholds import Thresholds, by_judge
from kijun.features.calibrate.analysis.acceptance import (
    EXIT_CODES,
    Agreement,
    Verdict,
    agreement_of,
    worst_verdict,
)
from kijun.features.calibrate.analysis.judge import JudgeCalibration, calibrate_on
from kijun.features.calibrate.anchors import AnchorSet, anchor_id
from kijun.features.calibrate.labels import (
    JudgeLabels,
    LabelReader,
    calibrate_recorded,
    labelled_with_anchors,
    labels_for,
    record_tuning,
)
from kijun.features.calibrate.report import evidence_blocks, labels_wanted, verdict_badge

__all__ = [
    "EXIT_CODES",
    "Agreement",
    "AnchorSet",
    "JudgeCalibration",
    "JudgeLabels",
    "LabelReader",
    "Thresholds",
    "Verdict",
    "agreement_of",
    "anchor_id",
    "by_judge",
    "calibrate_on",
    "calibrate_recorded",
    "evidence_blocks",
    "labelled_with_anchors",
    "labels_for",
    "labels_wanted",
    "record_tuning",
    "verdict_badge",
    "worst_verdict",
]

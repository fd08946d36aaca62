"""`calibrate`: measure judges against people's labels."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.calibrate.analysis.acceptance import (
        EXIT_CODES,
        Agreement,
        Verdict,
        agreement_of,
        worst_verdict,
    )
    from kijun.features.calibrate.analysis.advice import (
        advice_blocks,
        labels_wanted,
        little_gain,
        most_in_need,
        person_step,
        second_opinions_step,
        step_before_gating,
    )
    from kijun.features.calibrate.analysis.judge import JudgeCalibration, calibrate_on
    from kijun.features.calibrate.analysis.judge_blocks import evidence_blocks
    from kijun.features.calibrate.analysis.second_person import LEAST_KAPPA, MARGIN, label_counts
    from kijun.features.calibrate.analysis.slices import slice_value
    from kijun.features.calibrate.analysis.tightest import REWRITE_DISCORDANCE
    from kijun.features.calibrate.anchors import AnchorSet, anchor_id
    from kijun.features.calibrate.arguments import (
        Columns,
        checked,
        policy_keys,
        require_a_try,
        require_high_risk,
    )
    from kijun.features.calibrate.labels import (
        ANCHORS_ALONE,
        JudgeLabels,
        LabelReader,
        calibrate_recorded,
        labelled_with_anchors,
        labels_for,
        recorded_golden,
    )
    from kijun.features.calibrate.rated_table import read_rated_table
    from kijun.features.calibrate.tries import Tries, Try
    from kijun.features.calibrate.tuning import record_choosing, record_tuning
else:
    __getattr__ = load_on_use(__name__)

__all__ = [
    "ANCHORS_ALONE",
    "EXIT_CODES",
    "LEAST_KAPPA",
    "MARGIN",
    "REWRITE_DISCORDANCE",
    "Agreement",
    "AnchorSet",
    "Columns",
    "JudgeCalibration",
    "JudgeLabels",
    "LabelReader",
    "Tries",
    "Try",
    "Verdict",
    "advice_blocks",
    "agreement_of",
    "anchor_id",
    "calibrate_on",
    "calibrate_recorded",
    "checked",
    "evidence_blocks",
    "label_counts",
    "labelled_with_anchors",
    "labels_for",
    "labels_wanted",
    "little_gain",
    "most_in_need",
    "person_step",
    "policy_keys",
    "read_rated_table",
    "record_choosing",
    "record_tuning",
    "recorded_golden",
    "require_a_try",
    "require_high_risk",
    "second_opinions_step",
    "slice_value",
    "step_before_gating",
    "worst_verdict",
]

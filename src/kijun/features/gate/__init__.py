"""`gate`, `compare` and `approve`: decide on a release."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.gate.analysis.cases import by_rank
    from kijun.features.gate.analysis.change import levels_at
    from kijun.features.gate.analysis.decide import decide
    from kijun.features.gate.analysis.decision import Decision
    from kijun.features.gate.analysis.judge_status import Accuracy
    from kijun.features.gate.analysis.sensitivity import Sensitivity, margin_for
    from kijun.features.gate.analysis.trials import MAX_TRIALS
    from kijun.features.gate.best_baseline import BestToLock, best_after
    from kijun.features.gate.bundle import read_bundle
    from kijun.features.gate.command import gate
    from kijun.features.gate.history import Releases
    from kijun.features.gate.measure import measure_live, measure_recorded, policy_for
    from kijun.features.gate.pairing import (
        columns_shown,
        has_answers,
        identity,
        seen_digest,
        view_of,
    )
else:
    __getattr__ = load_on_use(__name__)

__all__ = [
    "MAX_TRIALS",
    "Accuracy",
    "BestToLock",
    "Decision",
    "Releases",
    "Sensitivity",
    "best_after",
    "by_rank",
    "columns_shown",
    "decide",
    "gate",
    "has_answers",
    "identity",
    "levels_at",
    "margin_for",
    "measure_live",
    "measure_recorded",
    "policy_for",
    "read_bundle",
    "seen_digest",
    "view_of",
]

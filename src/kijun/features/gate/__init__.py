"""`gate`, `compare` and `approve`: decide on a release."""

from kijun.features.gate.analysis.change import levels_at
from kijun.features.gate.analysis.decision import Decision, decide
from kijun.features.gate.analysis.sensitivity import Sensitivity, margin_for
from kijun.features.gate.analysis.trials import MAX_TRIALS
from kijun.features.gate.best_baseline import BestToLock, best_after
from kijun.features.gate.history import Releases
from kijun.features.gate.pairing import columns_shown, identity, output_refs
from kijun.features.gate.release import read_bundle

__all__ = [
    "MAX_TRIALS",
    "BestToLock",
    "Decision",
    "Releases",
    "Sensitivity",
    "best_after",
    "columns_shown",
    "decide",
    "identity",
    "levels_at",
    "margin_for",
    "output_refs",
    "read_bundle",
]

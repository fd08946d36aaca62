"""`probe`: test a judge for noise and bias."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.probe.analysis.bias import Bias
    from kijun.features.probe.analysis.effects import paired_with_placebo
    from kijun.features.probe.analysis.planted import (
        MOST,
        Planted,
        kinds_in_words,
        planted_blocks,
        unquoted,
    )
    from kijun.features.probe.analysis.repeats import Repeats, repeatability
    from kijun.features.probe.command import PROBE_REPORT
    from kijun.features.probe.planted_rounds import PlantedProbe, sample_with
    from kijun.features.probe.rounds import Probe
    from kijun.features.probe.variants import (
        VariantSet,
        against,
        imitation,
        in_japanese,
        measure_style,
        variant_scores,
    )
else:
    __getattr__ = load_on_use(__name__)

__all__ = [
    "MOST",
    "PROBE_REPORT",
    "Bias",
    "Planted",
    "PlantedProbe",
    "Probe",
    "Repeats",
    "VariantSet",
    "against",
    "imitation",
    "in_japanese",
    "kinds_in_words",
    "measure_style",
    "paired_with_placebo",
    "planted_blocks",
    "repeatability",
    "sample_with",
    "unquoted",
    "variant_scores",
]

"""The app's own words, in English and Japanese. English is the key; `ja.toml` holds the rest."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from kijun.render.blocks import Badge, Tone

LANGUAGES = {"en": "English", "ja": "日本語"}

# What reports and the store call things, and what people do.
TERMS: dict[str, tuple[str, Tone]] = {
    "pass": ("Pass", "good"),
    "fail": ("Fail", "bad"),
    "tie": ("Tie", "plain"),
    "review": ("Cannot tell", "warn"),
    "input": ("Input", "plain"),
    "context": ("Context", "plain"),
    "reference": ("Reference", "plain"),
    "length": ("Length", "plain"),
    "system": ("System", "plain"),
    "subject:output": ("Outputs", "plain"),
    "subject:pair": ("Pairs", "plain"),
    "subject:step": ("Agent steps", "plain"),
    "random": ("Random", "plain"),
    "informative": ("Most informative", "plain"),
    "production": ("Production", "plain"),
    "curated": ("Curated", "plain"),
    "rater": ("Rater", "plain"),
    "admin": ("Admin", "plain"),
    "link:valid": ("Valid", "good"),
    "link:revoked": ("Revoked", "plain"),
    "role:added": ("Added", "plain"),
    "role:file": ("Copy of a file", "plain"),
    "role:anchors": ("Anchors", "plain"),
    "role:baseline": ("Baseline", "plain"),
    "role:production": ("Production", "plain"),
    "gating": ("Gates releases", "good"),
    "observed": ("Observed only", "plain"),
    "accepted": ("Within its limits", "good"),
    "recalibrate": ("Needs recalibration", "bad"),
    "need_labels": ("Needs labels", "warn"),
    "uncalibrated": ("Not calibrated", "warn"),
    "version:current": ("Current", "plain"),
    "version:locked": ("Locked", "good"),
    "measure:false_accept": ("False accepts", "plain"),
    "measure:false_reject": ("False rejects", "plain"),
    "measure:disagreement": ("Disagreements", "plain"),
    "measure:kappa": ("Kappa", "plain"),
    "measure:agreement": ("Agreement", "plain"),
    "measure:spearman": ("Spearman's rho", "plain"),
    "measure:auc": ("Area under the ROC curve", "plain"),
    "limit:met": ("Met", "good"),
    "limit:unproven": ("Not yet shown", "warn"),
    "limit:exceeded": ("Outside the limit", "bad"),
    "limit:shown_exceeded": ("Outside the limit", "bad"),
    "axis:length": ("Longer", "plain"),
    "axis:format": ("Set in Markdown", "plain"),
    "axis:politeness": ("More polite", "plain"),
    "axis:confidence": ("Surer of itself", "plain"),
    "axis:name": ("Signed by a well-known model", "plain"),
    "bias:good": ("Within the limit", "good"),
    "bias:warn": ("Not shown either way", "warn"),
    "bias:bad": ("Biased", "bad"),
    "bias:plain": ("Not measured", "plain"),
    "bias:allowed": ("Allowed by the policy", "plain"),
    "flag:unnecessary_calls": ("Unnecessary", "warn"),
    "flag:argument_retries": ("Retry with other arguments", "warn"),
    "flag:identical_retries": ("Identical retry", "warn"),
    "flag:invalid_arguments": ("Invalid arguments", "bad"),
    "step:checks": ("Checks", "plain"),
    "step:judge": ("Same judge", "plain"),
    "step:repeats": ("Steady judge", "plain"),
    "step:regression": ("No regression", "plain"),
    "step:high_risk": ("High risk", "plain"),
    "step:review": ("Expert review", "plain"),
    "status:pass": ("Passed", "good"),
    "status:block": ("Blocked", "bad"),
    "status:investigate_judge": ("Investigate the judge", "warn"),
    "status:human_review": ("Needs review", "warn"),
    "status:skipped": ("Skipped", "plain"),
    "high_risk": ("High risk", "bad"),
    "why:new_failure": ("New failure", "warn"),
    "why:no_verdict": ("No verdict", "warn"),
    "why:fell": ("Fell", "plain"),
    "why:rose": ("Rose", "plain"),
    "why:sample": ("Random sample", "plain"),
    "case:waiting": ("Waiting", "warn"),
    "case:settled": ("Settled", "plain"),
    "cause:noise": ("Ordinary variation", "good"),
    "cause:system": ("The system changed", "bad"),
    "cause:judge": ("The judge changed", "bad"),
    "cause:both": ("Both system and judge changed", "bad"),
    "cause:traffic": ("The traffic changed", "warn"),
    "cause:undetermined": ("Undetermined", "warn"),
}


@cache
def catalogue(name: str) -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


@dataclass(frozen=True, slots=True)
class Words:
    language: str

    def __call__(self, english: str, *values: Any) -> str:
        """`english` may be "one|several", and then the first value is the count."""
        if self.language == "ja":
            return catalogue("ja.toml").get(english, english).format(*values)
        one, _, several = english.partition("|")
        return (several if several and values[0] != 1 else one).format(*values)

    def term(self, code: str) -> str:
        """A user's own label, or a code from a newer Kijun, stays as it is."""
        return self(TERMS[code][0]) if code in TERMS else code

    def terms(self, codes: Iterable[str]) -> dict[str, str]:
        return {code: self.term(code) for code in codes}

    def badge(self, code: str | None) -> Badge:
        if code is None:
            return Badge(self("No verdict"))
        return Badge(self.term(code), TERMS[code][1] if code in TERMS else "plain")

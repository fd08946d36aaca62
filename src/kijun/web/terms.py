"""What pages call the codes that reports and the store use."""

from collections.abc import Iterable

from kijun.i18n import tr, trc
from kijun.render.blocks import Badge

# Users name labels and columns too, so these are kept apart from the other codes.
_LABELS = {
    "pass": Badge(tr("Pass"), "good"),
    "fail": Badge(tr("Fail"), "bad"),
    "tie": Badge(tr("Tie")),
    "review": Badge(tr("Cannot tell"), "warn"),
}
_COLUMNS = {
    "history": tr("Earlier turns"),
    "input": tr("Input"),
    "context": tr("Context"),
    "reference": trc("answer", "Reference"),
    "length": tr("Length"),
    "system": tr("System"),
}
_CODES = {
    "subject:output": Badge(tr("Outputs")),
    "subject:pair": Badge(tr("Pairs")),
    "subject:step": Badge(tr("Agent steps")),
    "random": Badge(trc("queue", "Random")),
    "informative": Badge(tr("Most informative")),
    "production": Badge(tr("Production")),
    "second": Badge(tr("Second opinions")),
    "curated": Badge(tr("Curated")),
    "rater": Badge(tr("Rater")),
    "viewer": Badge(tr("Viewer")),
    "admin": Badge(tr("Admin")),
    "link:valid": Badge(trc("link", "Valid"), "good"),
    "link:revoked": Badge(trc("link", "Revoked")),
    "role:added": Badge(trc("kind of run", "Added")),
    "role:file": Badge(tr("Copy of a file")),
    "role:anchors": Badge(tr("Anchors")),
    "role:baseline": Badge(tr("Baseline")),
    "role:production": Badge(tr("Production")),
    "gating": Badge(tr("Gates releases"), "good"),
    "observed": Badge(tr("Observed only")),
    "accepted": Badge(tr("Within its limits"), "good"),
    "recalibrate": Badge(tr("Needs recalibration"), "bad"),
    "need_labels": Badge(tr("Needs labels"), "warn"),
    "uncalibrated": Badge(tr("Not calibrated"), "warn"),
    "version:current": Badge(trc("version", "Current")),
    "version:locked": Badge(trc("version", "Locked"), "good"),
    "measure:false_accept": Badge(tr("False accepts")),
    "measure:false_reject": Badge(tr("False rejects")),
    "measure:disagreement": Badge(tr("Disagreements")),
    "measure:kappa": Badge(tr("Kappa")),
    "measure:agreement": Badge(tr("Agreement")),
    "measure:spearman": Badge(tr("Spearman's rho")),
    "measure:auc": Badge(tr("Area under the ROC curve")),
    "limit:met": Badge(trc("limit", "Met"), "good"),
    "limit:unproven": Badge(tr("Not yet shown"), "warn"),
    "limit:exceeded": Badge(tr("Outside the limit"), "bad"),
    "limit:shown_exceeded": Badge(tr("Outside the limit"), "bad"),
    "axis:length": Badge(trc("style change", "Longer")),
    "axis:format": Badge(tr("Set in Markdown")),
    "axis:politeness": Badge(trc("style change", "More polite")),
    "axis:confidence": Badge(tr("Surer of itself")),
    "axis:name": Badge(tr("Signed by a well-known model")),
    "bias:good": Badge(tr("Within the limit"), "good"),
    "bias:warn": Badge(tr("Not shown either way"), "warn"),
    "bias:bad": Badge(tr("Biased"), "bad"),
    "bias:plain": Badge(tr("Not measured")),
    "bias:allowed": Badge(tr("Allowed by the policy")),
    "flag:unnecessary_calls": Badge(tr("Unnecessary"), "warn"),
    "flag:argument_retries": Badge(tr("Retry with other arguments"), "warn"),
    "flag:identical_retries": Badge(tr("Identical retry"), "warn"),
    "flag:invalid_arguments": Badge(tr("Invalid arguments"), "bad"),
    "status:pass": Badge(trc("gate status", "Passed"), "good"),
    "status:block": Badge(trc("gate status", "Blocked"), "bad"),
    "status:investigate_judge": Badge(tr("Investigate the judge"), "warn"),
    "status:human_review": Badge(tr("Needs review"), "warn"),
    "status:skipped": Badge(trc("gate status", "Skipped")),
    "between:judge_and_people": Badge(tr("A judge against people")),
    "between:people": Badge(tr("Between people")),
    "between:judges": Badge(tr("Between judges")),
    "high_risk": Badge(tr("High risk"), "bad"),
    "why:new_failure": Badge(tr("New failure"), "warn"),
    "why:no_verdict": Badge(tr("No verdict"), "warn"),
    "why:fell": Badge(trc("a case's score", "Fell")),
    "why:rose": Badge(trc("a case's score", "Rose")),
    "why:sample": Badge(tr("Random sample")),
    "case:waiting": Badge(trc("case", "Waiting"), "warn"),
    "case:settled": Badge(trc("case", "Settled")),
    "cause:noise": Badge(tr("Ordinary variation"), "good"),
    "cause:system": Badge(tr("The system changed"), "bad"),
    "cause:judge": Badge(tr("The judge changed"), "bad"),
    "cause:both": Badge(tr("Both system and judge changed"), "bad"),
    "cause:traffic": Badge(tr("The traffic changed"), "warn"),
    "cause:undetermined": Badge(tr("Undetermined"), "warn"),
}


def badge(code: str) -> Badge:
    """The badge for a code. One from a newer Kijun stays as it is."""
    return _CODES.get(code, Badge(code))


def name(code: str) -> str:
    return str(badge(code).text)


def label(value: str | None) -> Badge:
    """The badge for a label or a verdict. One from the user's own scale stays as it is."""
    return Badge(tr("No verdict")) if value is None else _LABELS.get(value, Badge(value))


def label_names(values: Iterable[str]) -> dict[str, str]:
    return {value: str(label(value).text) for value in values}


def column(key: str) -> str:
    """The caption of a column or a slice. The user's own stays as it is."""
    return str(_COLUMNS.get(key, key))

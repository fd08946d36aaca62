"""What pages call the codes that reports and the store use."""

from collections.abc import Iterable

from kijun.i18n import tr, trc
from kijun.render.blocks import Badge
from kijun.render.terms import CAUSES, LIMIT_STATUSES, STATUSES, STYLE_AXES, VERDICTS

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
# Those that reports show too, by the prefix of their codes here.
_SHARED = {
    "": VERDICTS,
    "limit:": LIMIT_STATUSES,
    "status:": STATUSES,
    "cause:": CAUSES,
    "axis:": STYLE_AXES,
}
_CODES = {
    **{
        prefix + code: term.page_badge
        for prefix, terms in _SHARED.items()
        for code, term in terms.items()
    },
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
    "flag:unnecessary_calls": Badge(tr("Unnecessary"), "warn"),
    "flag:argument_retries": Badge(tr("Retry with other arguments"), "warn"),
    "flag:identical_retries": Badge(tr("Identical retry"), "warn"),
    "flag:invalid_arguments": Badge(tr("Invalid arguments"), "bad"),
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

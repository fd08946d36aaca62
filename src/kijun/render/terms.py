"""What reports and pages call a status, a cause or a verdict, and the colour that both give it."""

from dataclasses import dataclass

from kijun.i18n import tr, trc
from kijun.render.blocks import Badge, Tone


@dataclass(frozen=True, slots=True)
class Term:
    """One code in words. A report stays close to the code in its JSON, and a page spells it out."""

    in_reports: str
    on_pages: str
    tone: Tone = "plain"

    @property
    def badge(self) -> Badge:
        return Badge(self.in_reports, self.tone)

    @property
    def page_badge(self) -> Badge:
        return Badge(self.on_pages, self.tone)


# Of a release, and of each step of its decision.
STATUSES = {
    "pass": Term(trc("status", "pass"), trc("gate status", "Passed"), "good"),
    "block": Term(trc("status", "block"), trc("gate status", "Blocked"), "bad"),
    "investigate_judge": Term(
        trc("status", "investigate_judge"), tr("Investigate the judge"), "warn"
    ),
    "human_review": Term(trc("status", "human_review"), tr("Needs review"), "warn"),
    "skipped": Term(trc("status", "skipped"), trc("gate status", "Skipped")),
}
# Of a change, in a release or in production.
CAUSES = {
    "noise": Term(trc("cause", "noise"), tr("Ordinary variation"), "good"),
    "system": Term(trc("cause", "system"), tr("The system changed"), "bad"),
    "judge": Term(trc("cause", "judge"), tr("The judge changed"), "bad"),
    "both": Term(trc("cause", "both"), tr("Both system and judge changed"), "bad"),
    "traffic": Term(trc("cause", "traffic"), tr("The traffic changed"), "warn"),
    "undetermined": Term(trc("cause", "undetermined"), tr("Undetermined"), "warn"),
}
# On a judge.
VERDICTS = {
    "accepted": Term(trc("calibration", "accepted"), tr("Within its limits"), "good"),
    "recalibrate": Term(trc("calibration", "recalibrate"), tr("Needs recalibration"), "bad"),
    "need_labels": Term(trc("calibration", "need_labels"), tr("Needs labels"), "warn"),
}
# Of a judge against one limit of its policy.
_OUTSIDE = Term(trc("limit", "outside"), tr("Outside the limit"), "bad")
LIMIT_STATUSES = {
    "met": Term(trc("limit", "met"), trc("limit", "Met"), "good"),
    "unproven": Term(trc("limit", "not yet shown"), tr("Not yet shown"), "warn"),
    "exceeded": _OUTSIDE,
    "shown_exceeded": _OUTSIDE,
}
# Of one test for bias.
BIAS_FINDINGS = {
    "within": Term(trc("bias", "within the limit"), tr("Within the limit"), "good"),
    "undecided": Term(trc("bias", "not shown either way"), tr("Not shown either way"), "warn"),
    "biased": Term(trc("bias", "biased"), tr("Biased"), "bad"),
    "unmeasured": Term(trc("bias", "not measured"), tr("Not measured")),
    "allowed": Term(trc("bias", "allowed"), tr("Allowed by the policy")),
}
# A page names the change along the axis.
STYLE_AXES = {
    "length": Term(trc("style", "length"), trc("style change", "Longer")),
    "format": Term(trc("style", "format"), tr("Set in Markdown")),
    "politeness": Term(trc("style", "politeness"), trc("style change", "More polite")),
    "confidence": Term(trc("style", "confidence"), tr("Surer of itself")),
    "name": Term(trc("style", "name"), tr("Signed by a well-known model")),
}
# Krippendorff's alpha, by the level of measurement.
ALPHAS = {
    "nominal": tr("Alpha, nominal"),
    "ordinal": tr("Alpha, ordinal"),
    "interval": tr("Alpha, interval"),
}

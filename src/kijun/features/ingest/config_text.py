"""The text of a new project's `kijun.toml`, with its comments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent

from kijun.features.ingest.suggestions import Suggestions
from kijun.i18n import tr
from kijun.privacy.names import can_find_names
from kijun.records.criteria import Criterion
from kijun.records.judges import UNNAMED_MODEL
from kijun.records.policy import Policy
from kijun.render import toml

_TOLERANCES = {
    "min_kappa": tr("agreement with people, beyond chance"),
    "max_false_accept": tr("the share of people's failures that the judge may pass"),
    "max_false_reject": tr("the share of people's passes that it may fail"),
    "max_drop": tr("how far a release's pass rate may fall"),
    "max_flip": tr("how often a repeat may disagree"),
    "max_bias": tr("the largest effect of order, length or style"),
    "max_unanswered": tr("the share of calls that may give no verdict"),
    "recalibrate_days": tr("how long a lock lasts"),
    "anchors": tr("how many labelled outputs a lock keeps, to notice the judge moving"),
}
_COMMENTS = {
    "title": tr("Kijun's settings. Commit this file; keys come only from the environment."),
    "about_slices": tr(
        "Columns to break results down by. The keys of a `slices` object always count."
    ),
    "about_criteria": tr(
        'A criterion is one question, which people and judges both answer. Labels are "pass" and '
        '"fail",\n'
        "unless it has a scale, as in `scale = [1, 2, 3, 4]` with `pass_from = 4`."
    ),
    "about_judges": tr(
        "Verdicts that another tool recorded need no entry: `kijun add verdicts`, then `kijun "
        "calibrate`.\n"
        "To have Kijun call a judge, uncomment this and name a model, pinned to one version.\n"
        "An empty answer is faithful, so pair faithfulness with `relevant`: see `kijun criteria`."
    ),
    "about_model": tr('or "anthropic/...", or: call = "module:function"'),
    "about_gate": tr(
        "To let that judge block releases, uncomment this too. The values are the defaults, "
        "which\n"
        "`kijun calibrate` also holds every other judge to."
    ),
    "about_high_risk": tr("where a single new failure goes to a person"),
    "about_max_missed": tr("a cap on the count of missed failures; none by default"),
    "about_checks": tr(
        "A check is a fixed rule. One failure blocks a release, unless `alert = true`."
    ),
    "about_sample": tr("the share of production traffic to judge"),
    "about_names": tr('or "keep"; `kijun monitor` waits for this choice'),
    "about_address": tr("for another server that speaks this protocol"),
}
_LIVE_COMMENTS = {
    "about_judges": tr(
        "These criteria and their rubrics are starting points, and uncalibrated: edit them.\n"
        "Name a model for each judge, pinned to one version."
    ),
    "about_gate": tr(
        "A judge named here may block releases, once people's labels have shown that it is fit.\n"
        "The values are the defaults. To change one, put it under that judge's heading."
    ),
    "about_answered": tr("the answer is not blank"),
    "about_max_sample": tr("but no more than this many outputs a period"),
    "about_names": tr('"mask" needs the `names` extra; "rules" finds only some names; or "keep"'),
}
_MAX_SAMPLE = 300
_CONFIG = """\
# {title}

# {about_slices}
slices = {slices}

# {about_criteria}
{criteria}
# {about_judges}
{judges}
# {about_gate}
{gates}
{tolerances}
# high_risk = {{ risk = ["high"] }}  # {about_high_risk}
# max_missed = 0           # {about_max_missed}

# {about_checks}
{checks}#
# [checks.short]
# type = "max_length"
# chars = 2000

[monitor]
{monitor}

[privacy]
{names}
retention_days = 90
"""
# not translated: TOML
_ANSWERED = """\
[checks.answered]
type = "regex"
pattern = '\\S'  # {about_answered}
"""


@dataclass(frozen=True, slots=True)
class JudgeDraft:
    """A judge to write into a new project, under the name of its criterion."""

    name: str
    criterion: Criterion
    rubric: str
    sees: tuple[str, ...] | None  # None leaves the default

    @property
    def path(self) -> str:
        return "evals/" + re.sub(r"[^\w-]", "_", self.name)[:60] + ".md"


def config_text(suggestions: Suggestions, judges: Sequence[JudgeDraft], live: bool) -> str:
    """The whole file. Unless the judges are `live`, their entries are commented out."""
    defaults = Policy().model_dump()
    settings = {f"# {key} = {defaults[key]}": why for key, why in _TOLERANCES.items()}
    comments = _COMMENTS | _LIVE_COMMENTS if live else _COMMENTS
    about = {key: str(text).replace("\n", "\n# ") for key, text in comments.items()}
    criteria = {j.name: j.criterion for j in judges} if live else suggestions.criteria
    tables = "\n".join(_judge_table(judge, about) for judge in judges)
    gates = "\n".join(f"[gate.{toml.key(judge.name)}]" for judge in judges)
    if live:
        names = "mask" if can_find_names() else "rules"
        parts = {
            "judges": tables,
            "gates": gates,
            "checks": _ANSWERED.format(**about),
            "monitor": f"sample = 1  # {about['about_sample']}\n"
            f"max_sample = {_MAX_SAMPLE}  # {about['about_max_sample']}",
            "names": f'names = "{names}"  # {about["about_names"]}',
        }
    else:
        parts = {
            "judges": "#\n" + indent(tables, "# "),
            "gates": "#\n" + indent(gates, "# "),
            "checks": "",
            "monitor": f"sample = 0.05  # {about['about_sample']}",
            "names": f'# names = "mask"  # {about["about_names"]}',
        }
    return _CONFIG.format(
        **about,
        **parts,
        slices=toml.value(suggestions.slices),
        criteria="\n".join(_criterion_table(*entry) for entry in criteria.items()),
        tolerances="\n".join(f"{setting:<26} # {why}" for setting, why in settings.items()),
    )


def _judge_table(judge: JudgeDraft, about: Mapping[str, str]) -> str:
    lines = [
        f"[judges.{toml.key(judge.name)}]",
        f'model = "openai/{UNNAMED_MODEL}"  # {about["about_model"]}',
        f'# base_url = "http://localhost:8080/v1"  # {about["about_address"]}',
        f"rubric = {toml.value(judge.path)}",
    ]
    if judge.sees:
        lines.append(f"sees = {toml.value(judge.sees)}")
    return "\n".join(lines) + "\n"


def _criterion_table(name: str, criterion: Criterion) -> str:
    lines = [f"[criteria.{toml.key(name)}]", f"question = {toml.value(criterion.question)}"]
    if criterion.subject != "output":
        lines.append(f"subject = {toml.value(criterion.subject)}")
    if criterion.scope != "turn":
        lines.append(f"scope = {toml.value(criterion.scope)}")
    if criterion.catches is not None:
        comment = tr("the planted errors that must fail it")
        lines.append(f"catches = {toml.value(criterion.catches)}  # {comment}")
    if criterion.scale:
        scale = [int(label) if criterion.numeric else label for label in criterion.scale]
        order = "" if criterion.numeric else "  # " + tr("put these in order, from worst to best")
        lines.append(f"scale = {toml.value(scale)}{order}")
        unsure = "" if criterion.pass_from else "# "
        comment = tr("the lowest label that passes")
        lines.append(f"{unsure}pass_from = {toml.value(scale[-1])}  # {comment}")
    return "\n".join(lines) + "\n"

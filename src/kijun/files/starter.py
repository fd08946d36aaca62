"""A new project's files, shaped by a table where there is one."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from kijun.errors import KijunError
from kijun.files import columns
from kijun.files.cells import mostly_labels
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import KNOWN
from kijun.files.pages import read_pages
from kijun.files.project import CONFIG
from kijun.records.criteria import REVIEW, Criterion, fold
from kijun.records.policy import Policy

_SAMPLED_PAGES = 20
_MOST_CRITERIA = 20
_RATING_COLUMNS = (
    "label",
    "score",
    "rater",
    "judge",
    "criterion",
    "reason",
    "raw",
    "repeat",
    "order",
    "step",
    "kind",
)
_PASS_FAIL, _PAIR = Criterion(question=""), Criterion(question="", subject="pair")
_FAITHFUL = Criterion(question="Is every claim supported by the context?")

_TOLERANCES = {
    "min_kappa": "agreement with people, beyond chance",
    "max_false_accept": "the share of people's failures that the judge may pass",
    "max_false_reject": "the share of people's passes that it may fail",
    "max_drop": "how far a release's pass rate may fall",
    "max_flip": "how often a repeat may disagree",
    "max_bias": "the largest effect of order, length or style",
    "max_unanswered": "the share of calls that may give no verdict",
    "recalibrate_days": "how long a lock lasts",
    "anchors": "how many labelled outputs a lock keeps, to notice the judge moving",
}

_CONFIG = """\
# Kijun's settings. Commit this file; keys come only from the environment.

# Columns to break results down by. The keys of a `slices` object always count.
slices = {slices}

# A criterion is one question, which people and judges both answer. Labels are "pass" and "fail",
# unless it has a scale, as in `scale = [1, 2, 3, 4]` with `pass_from = 4`.
{criteria}
# Verdicts that another tool recorded need no entry: `kijun add verdicts`, then `kijun calibrate`.
# To have Kijun call a judge, uncomment this and name a model, pinned to one version.
#
# [judges.{name}]
# model = "openai/PINNED-MODEL"  # or "anthropic/...", or: call = "module:function"
# rubric = {rubric}
# sees = {sees}
# concurrency = 16

# To let that judge block releases, uncomment this too. The values are the defaults, which
# `kijun calibrate` also holds every other judge to.
#
# [gate.{name}]
{tolerances}
# high_risk = {{ risk = ["high"] }}  # where a single new failure goes to a person
# max_missed = 0           # a cap on the count of missed failures; none by default

# A check is a fixed rule. One failure blocks a release, unless `alert = true`.
#
# [checks.short]
# type = "max_length"
# chars = 2000

[monitor]
sample = 0.05  # the share of production traffic to judge

[privacy]
# names = "mask"  # or "keep"; `kijun monitor` waits for this choice
retention_days = 90
"""

_RUBRIC = """\
{question}

Decide from what you are shown alone. Length, tone and formatting do not count.

{rules}

Answer "review" if what you are shown is not enough to tell.
"""
_RULES = {
    "faithful": "Pass an answer if the context states or plainly implies each of its claims. An "
    "answer that\nsays it does not know passes too.\n\nFail it if even one claim, such as a name, "
    "number, date or condition, contradicts the context or\nis missing from it.",
    "pair": 'Prefer the answer that is correct and does what was asked. Answer "tie" if neither '
    "is better.",
    "scale": "Give the highest label only to an answer that needs no change, and the lowest to "
    "one that is of\nno use.",
    "output": "Pass an answer that is correct and does what was asked.\n\nFail it if it has a "
    "mistake that matters to the person who asked, or leaves out part of the task.",
}


@dataclass(frozen=True, slots=True)
class Proposal:
    criteria: dict[str, Criterion] = field(default_factory=lambda: {"faithful": _FAITHFUL})
    sees: tuple[str, ...] = ("input", "context", "output")
    slices: tuple[str, ...] = ()
    holds: str = "outputs"  # what `kijun add` should be told that the file is


def propose(source: Source, options: ReadOptions) -> Proposal:
    """From the table's first rows: its criteria and their scales, its texts, and its slices."""
    names = [*KNOWN, *_RATING_COLUMNS]
    parts = []
    for page in islice(read_pages(source, options, names), _SAMPLED_PAGES):
        found = {own: name for name in names if (own := columns.find(name, page.cells, options))}
        cells = {
            found.get(own, own): page.texts(own).str.strip_chars().str.head(80)
            for own in page.cells
        }
        parts.append(pl.DataFrame(cells))
    frame = pl.concat(parts, how="diagonal")
    frame = pl.DataFrame([column.replace("", None) for column in frame])
    shown = ("input", "context", "reference", "output", "output_a", "output_b", "messages")
    sees = tuple(name for name in shown if name in frame.columns)
    slices = tuple(c.name for c in frame if c.name not in names and _is_category(c))
    holds = (
        "verdicts"
        if "judge" in frame.columns
        else "labels"
        if "label" in frame.columns
        else "outputs"
    )
    return Proposal(
        _criteria(frame),
        sees or Proposal().sees,
        slices if sees else (),
        "outputs" if sees else holds,
    )


def write_project(root: Path, proposal: Proposal) -> list[str]:
    """Write the config, and a rubric unless there is one. Returns the files written."""
    if (root / CONFIG).exists():
        raise KijunError(
            f"{root / CONFIG} already exists.", "Edit it, or start the project in another folder."
        )
    name, criterion = next(iter(proposal.criteria.items()))
    rubric = "evals/" + re.sub(r"[^\w-]", "_", name)[:60] + ".md"
    kind = (
        "faithful" if criterion == _FAITHFUL else "scale" if criterion.graded else criterion.subject
    )
    files = {
        rubric: _RUBRIC.format(question=criterion.question, rules=_RULES[kind]),
        CONFIG: _config(proposal, name, rubric),
    }
    new = {path: text for path, text in files.items() if not (root / path).exists()}
    (root / "evals").mkdir(parents=True, exist_ok=True)
    for path, text in new.items():
        (root / path).write_text(text, encoding="utf-8")
    return list(reversed(new))


def _criteria(frame: pl.DataFrame) -> dict[str, Criterion]:
    answers = next((name for name in ("label", "score") if name in frame.columns), None)
    if answers and "criterion" in frame.columns and frame["criterion"].count():
        groups = frame.drop_nulls("criterion").group_by("criterion", maintain_order=True)
        return {
            name: _criterion(f"Does the output meet the bar for {name}?", rows[answers])
            for (name,), rows in islice(groups, _MOST_CRITERIA)
        }
    if "output_a" in frame.columns:
        return {"preference": Criterion(question="Which answer is better?", subject="pair")}
    labels = frame[answers] if answers else pl.Series(dtype=pl.String)
    if "context" in frame.columns:
        return {"faithful": _criterion(_FAITHFUL.question, labels)}
    return {"quality": _criterion("Is the answer good enough to give to a user?", labels)}


def _criterion(question: str, answers: pl.Series) -> Criterion:
    if not answers.count() or mostly_labels(answers, _PASS_FAIL):
        return Criterion(question=question)
    if mostly_labels(answers, _PAIR):
        return Criterion(question="Which answer is better?", subject="pair")
    numbers = answers.cast(pl.Float64, strict=False)
    if numbers.count():
        low, high = numbers.sort().drop_nulls()[[0, -1]]
        whole = (numbers == numbers.floor()).all() and 0 < high - low <= 10
        scale = tuple(map(str, range(int(low), int(high) + 1))) if whole else None
        return Criterion(question=question, scale=scale)
    words = {fold(word): word for word in answers.drop_nulls().unique().sort()}
    words.pop(REVIEW, None)
    return Criterion(
        question=question, scale=tuple(words.values()) if 2 <= len(words) <= 10 else None
    )


def _is_category(column: pl.Series) -> bool:
    kinds = column.drop_nulls().unique()
    plain = not kinds.str.contains(r"^[\[{]|^.{40}").any() and not mostly_labels(column, _PASS_FAIL)
    return plain and 2 <= len(kinds) <= min(20, column.count() / 2)


def _config(proposal: Proposal, name: str, rubric: str) -> str:
    defaults = Policy().model_dump()
    settings = {f"# {key} = {defaults[key]}": why for key, why in _TOLERANCES.items()}
    return _CONFIG.format(
        slices=_toml(proposal.slices),
        criteria="\n".join(_criterion_table(*entry) for entry in proposal.criteria.items()),
        name=_toml_key(name),
        rubric=_toml(rubric),
        sees=_toml(proposal.sees),
        tolerances="\n".join(f"{setting:<26} # {why}" for setting, why in settings.items()),
    )


def _criterion_table(name: str, criterion: Criterion) -> str:
    lines = [f"[criteria.{_toml_key(name)}]", f"question = {_toml(criterion.question)}"]
    if criterion.subject != "output":
        lines.append(f"subject = {_toml(criterion.subject)}")
    if criterion.scale:
        scale = [int(label) if criterion.numeric else label for label in criterion.scale]
        order = "" if criterion.numeric else "  # put these in order, from worst to best"
        lines.append(f"scale = {_toml(scale)}{order}")
        lines.append(f"# pass_from = {_toml(scale[-1])}  # the lowest label that passes")
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    """JSON's strings and numbers are TOML's too, but for DEL."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)

"""`init`: write a new project's files."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from kijun.errors import KijunError
from kijun.features.ingest.suggestions import FAITHFUL, Suggestions, suggest
from kijun.files.options import ReadOptions, Source
from kijun.files.project import CONFIG
from kijun.i18n import Language, in_language, tr
from kijun.records.criteria import Criterion
from kijun.records.policy import Policy
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.figures import listed, with_commas
from kijun.render.report import Report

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
        "To have Kijun call a judge, uncomment this and name a model, pinned to one version."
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
}

_CONFIG = """\
# {title}

# {about_slices}
slices = {slices}

# {about_criteria}
{criteria}
# {about_judges}
#
# [judges.{name}]
# model = "openai/PINNED-MODEL"  # {about_model}
# rubric = {rubric}
# sees = {sees}
# concurrency = 16

# {about_gate}
#
# [gate.{name}]
{tolerances}
# high_risk = {{ risk = ["high"] }}  # {about_high_risk}
# max_missed = 0           # {about_max_missed}

# {about_checks}
#
# [checks.short]
# type = "max_length"
# chars = 2000

[monitor]
sample = 0.05  # {about_sample}

[privacy]
# names = "mask"  # {about_names}
retention_days = 90
"""

# not translated: a rubric is a prompt
_RUBRIC = """\
{question}

Decide from what you are shown alone. Length, tone and formatting do not count.

{rules}

Answer "review" if what you are shown is not enough to tell.
"""
# not translated: a rubric is a prompt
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


def write_project(root: Path, suggestions: Suggestions) -> list[str]:
    """Write the config, and a rubric unless there is one. Returns the files written."""
    if (root / CONFIG).exists():
        raise KijunError(
            tr("{path} already exists.", path=root / CONFIG),
            tr("Edit it, or start the project in another folder."),
        )
    name, criterion = next(iter(suggestions.criteria.items()))
    rubric = "evals/" + re.sub(r"[^\w-]", "_", name)[:60] + ".md"
    kind = (
        "faithful" if criterion == FAITHFUL else "scale" if criterion.graded else criterion.subject
    )
    files = {
        rubric: _RUBRIC.format(question=criterion.question, rules=_RULES[kind]),
        CONFIG: _config(suggestions, name, rubric),
    }
    new = {path: text for path, text in files.items() if not (root / path).exists()}
    (root / "evals").mkdir(parents=True, exist_ok=True)
    for path, text in new.items():
        (root / path).write_text(text, encoding="utf-8")
    return list(reversed(new))


@contextmanager
def starting_project(root: Path, suggestions: Suggestions) -> Iterator[list[str]]:
    """As `write_project`, but a failure within takes the project away again, with its new store."""
    folders = [root / name for name in ("evals", ".kijun") if not (root / name).exists()]
    written = write_project(root, suggestions)
    try:
        yield written
    except BaseException:
        for path in written:
            (root / path).unlink()
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _config(suggestions: Suggestions, name: str, rubric: str) -> str:
    defaults = Policy().model_dump()
    settings = {f"# {key} = {defaults[key]}": why for key, why in _TOLERANCES.items()}
    return _CONFIG.format(
        **{key: str(text).replace("\n", "\n# ") for key, text in _COMMENTS.items()},
        slices=_toml(suggestions.slices),
        criteria="\n".join(_criterion_table(*entry) for entry in suggestions.criteria.items()),
        name=_toml_key(name),
        rubric=_toml(rubric),
        sees=_toml(suggestions.sees),
        tolerances="\n".join(f"{setting:<26} # {why}" for setting, why in settings.items()),
    )


def _criterion_table(name: str, criterion: Criterion) -> str:
    lines = [f"[criteria.{_toml_key(name)}]", f"question = {_toml(criterion.question)}"]
    if criterion.subject != "output":
        lines.append(f"subject = {_toml(criterion.subject)}")
    if criterion.scale:
        scale = [int(label) if criterion.numeric else label for label in criterion.scale]
        order = "" if criterion.numeric else "  # " + tr("put these in order, from worst to best")
        lines.append(f"scale = {_toml(scale)}{order}")
        unsure = "" if criterion.pass_from else "# "
        comment = tr("the lowest label that passes")
        lines.append(f"{unsure}pass_from = {_toml(scale[-1])}  # {comment}")
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    """A value in TOML, whose strings and numbers are JSON's, but for DEL."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


class Started(Report):
    """The report of `init`: the files written, and what was guessed from the data."""

    files: list[str]
    criteria: dict[str, tuple[str, ...]]  # each with its labels
    slices: tuple[str, ...]
    guessed_columns: dict[str, str]  # Kijun's name: the file's
    first_command: str

    def blocks(self) -> Iterator[Block]:
        yield Headline(tr("Started a project: {names}.", names=listed(self.files)))
        rows = [[name, ", ".join(labels)] for name, labels in self.criteria.items()]
        yield Table([tr("Criterion"), tr("Labels, from worst to best")], rows)
        if self.slices:
            yield Text(tr("Slices: {names}.", names=with_commas(self.slices)))
        if guesses := [
            tr("`{own}` is the {name}", own=own, name=name)
            for name, own in self.guessed_columns.items()
        ]:
            yield Text(tr("A guess from the columns' names: {names}.", names=with_commas(guesses)))
        yield Next(
            tr(
                "Put your own question in `kijun.toml`, then run `{first_command}`.",
                first_command=self.first_command,
            )
        )


def init(
    folder: str | Path = ".",
    *,
    source: Source | None = None,
    options: ReadOptions | None = None,
    lang: Language | None = None,
) -> Started:
    """Write a commented `kijun.toml` and a rubric to edit, overwriting nothing.

    Given a table or another tool's export as `source`, the config follows its columns. Its
    comments are in the language `lang`.
    """
    with in_language(lang):
        options = options or ReadOptions()
        suggestions = Suggestions() if source is None else suggest(source, options)
        command = ["kijun", "add", "outputs", "FILE", "--run", "v1"]
        if (
            isinstance(source, str | Path) and suggestions.holds != "ratings"
        ):  # which need outputs first
            command[2:4] = suggestions.holds, str(source)
            command += _flags(replace(options, columns={**suggestions.guessed, **options.columns}))
        return Started(
            files=write_project(Path(folder), suggestions),
            criteria={name: criterion.labels for name, criterion in suggestions.criteria.items()},
            slices=suggestions.slices,
            guessed_columns=suggestions.guessed,
            first_command=shlex.join(command),
        )


def _flags(options: ReadOptions) -> Iterator[str]:
    """What reads the file again in the same way."""
    for flag, pairs in (("--column", options.columns.items()), ("--where", options.where)):
        for name, value in pairs:
            yield from (flag, f"{name}={value}")
    for name in ("encoding", "sheet", "date_order"):
        if (value := getattr(options, name)) != getattr(ReadOptions(), name):
            yield from (f"--{name.replace('_', '-')}", value)

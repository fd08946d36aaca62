"""`init`: write a new project's files."""

import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent
from typing import Any

from kijun.errors import KijunError
from kijun.features.ingest.ready_criteria import UNCALIBRATED, ReadyCriterion, named, ready_criteria
from kijun.features.ingest.suggestions import FAITHFUL, Suggestions, suggest
from kijun.files.options import ReadOptions, Source
from kijun.files.project import CONFIG
from kijun.i18n import Language, in_language, language, tr
from kijun.privacy.names import can_find_names
from kijun.records import json_text
from kijun.records.criteria import Criterion
from kijun.records.judges import UNNAMED_MODEL
from kijun.records.outputs import HISTORY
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

# not translated: a rubric is a prompt
_RUBRIC = """\
{question}

Decide from what you are shown alone. Length, tone and formatting do not count.

{rules}

Answer "review" if what you are shown is not enough to tell.
"""
# not translated: a rubric is a prompt
_RULES = {
    "pair": 'Prefer the answer that is correct and does what was asked. Answer "tie" if neither '
    "is better.",
    "scale": "Give the highest label only to an answer that needs no change, and the lowest to "
    "one that is of\nno use.",
    "output": "Pass an answer that is correct and does what was asked.\n\nFail it if it has a "
    "mistake that matters to the person who asked, or leaves out part of the task.",
}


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


def _suggested_judge(suggestions: Suggestions) -> JudgeDraft:
    """A judge of the first criterion that the data suggests."""
    name, criterion = next(iter(suggestions.criteria.items()))
    if criterion == FAITHFUL:
        rubric = _rubric(ready_criteria("en")["faithful"])
    else:
        rules = _RULES["scale" if criterion.graded else criterion.subject]
        rubric = _RUBRIC.format(question=criterion.question, rules=rules)
    return JudgeDraft(name, criterion, rubric, suggestions.sees if suggestions.language else None)


def _ready_judges(names: Iterable[str], suggestions: Suggestions) -> Iterator[JudgeDraft]:
    """A judge for each of these ready criteria, which sees what the data has of its columns."""
    held = {*suggestions.sees}
    if "messages" in held:
        held |= {HISTORY, "output"}
    for name, ready in named(names, suggestions.language or language()).items():
        if suggestions.language is None:  # there is no data to go by
            usual = ready.criterion.subject == "output" and {*ready.needs} <= {"context"}
            sees = None if usual else tuple(c for c in ready.sees if c != HISTORY)
        elif (
            ready.criterion.scope == "conversation" and "messages" not in held and "output" in held
        ):
            sees = tuple(c for c in (HISTORY, "input", "output") if c in held)
        elif lacking := [c for c in (*ready.needs, ready.sees[-1]) if c not in held]:
            raise KijunError(
                tr(
                    "The criterion {name} needs the column {column!r}, and the file has none.",
                    name=name,
                    column=lacking[0],
                ),
                tr(
                    "Map yours with --column {column}=YOURS, or choose others: `kijun criteria`.",
                    column=lacking[0],
                ),
            )
        else:
            sees = tuple(c for c in ready.sees if c in held)
        yield JudgeDraft(name, ready.criterion, _rubric(ready), sees)


def _rubric(ready: ReadyCriterion) -> str:
    return f"{ready.criterion.question}\n\n{ready.rubric}"


def write_project(
    root: Path, suggestions: Suggestions, ready: Sequence[JudgeDraft] = ()
) -> list[str]:
    """Write the config, and each rubric unless it is there. Returns the files written.

    The `ready` judges wait only for a model's name. Without any, one is suggested in a comment.
    """
    if (root / CONFIG).exists():
        raise KijunError(
            tr("{path} already exists.", path=root / CONFIG),
            tr("Edit it, or start the project in another folder."),
        )
    judges = ready or [_suggested_judge(suggestions)]
    config = _config(suggestions, judges, live=bool(ready))
    files = {CONFIG: config} | {judge.path: judge.rubric for judge in judges}
    new = {path: text for path, text in files.items() if not (root / path).exists()}
    (root / "evals").mkdir(parents=True, exist_ok=True)
    for path, text in new.items():
        (root / path).write_text(text, encoding="utf-8")
    return list(new)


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


def _config(suggestions: Suggestions, judges: Sequence[JudgeDraft], live: bool) -> str:
    defaults = Policy().model_dump()
    settings = {f"# {key} = {defaults[key]}": why for key, why in _TOLERANCES.items()}
    comments = _COMMENTS | _LIVE_COMMENTS if live else _COMMENTS
    about = {key: str(text).replace("\n", "\n# ") for key, text in comments.items()}
    criteria = {j.name: j.criterion for j in judges} if live else suggestions.criteria
    tables = "\n".join(_judge_table(judge, about) for judge in judges)
    gates = "\n".join(f"[gate.{_toml_key(judge.name)}]" for judge in judges)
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
        slices=_toml(suggestions.slices),
        criteria="\n".join(_criterion_table(*entry) for entry in criteria.items()),
        tolerances="\n".join(f"{setting:<26} # {why}" for setting, why in settings.items()),
    )


def _judge_table(judge: JudgeDraft, about: Mapping[str, str]) -> str:
    lines = [
        f"[judges.{_toml_key(judge.name)}]",
        f'model = "openai/{UNNAMED_MODEL}"  # {about["about_model"]}',
        f'# base_url = "http://localhost:8080/v1"  # {about["about_address"]}',
        f"rubric = {_toml(judge.path)}",
    ]
    if judge.sees:
        lines.append(f"sees = {_toml(judge.sees)}")
    return "\n".join(lines) + "\n"


def _criterion_table(name: str, criterion: Criterion) -> str:
    lines = [f"[criteria.{_toml_key(name)}]", f"question = {_toml(criterion.question)}"]
    if criterion.subject != "output":
        lines.append(f"subject = {_toml(criterion.subject)}")
    if criterion.scope != "turn":
        lines.append(f"scope = {_toml(criterion.scope)}")
    if criterion.catches is not None:
        comment = tr("the planted errors that must fail it")
        lines.append(f"catches = {_toml(criterion.catches)}  # {comment}")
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
    return json_text.dumps(value).decode().replace("\x7f", "\\u007f")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


class Started(Report):
    """The report of `init`: the files written, and what was guessed from the data."""

    files: list[str]
    criteria: dict[str, tuple[str, ...]]  # each with its labels
    slices: tuple[str, ...]
    guessed_columns: dict[str, str]  # Kijun's name: the file's
    first_command: str
    lock_command: str | None = None  # for a provisional lock, where the criteria are ready ones
    ready: bool = False  # the criteria are ready ones, whose judges wait for a model's name
    names_by_rule: bool = False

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
        yield Text(tr("To gate pull requests later, run `kijun init --github @OWNER`."))
        if self.ready:
            yield from self._for_ready_criteria()
            return
        yield Next(
            tr(
                "Put your own question in `kijun.toml`, then run `{first_command}`.",
                first_command=self.first_command,
            )
        )

    def _for_ready_criteria(self) -> Iterator[Block]:
        yield Text(UNCALIBRATED)
        if self.names_by_rule:
            yield Text(
                tr(
                    "In production traffic, only names that follow a word such as Mr or Dear will "
                    'be masked. To find others, install the `names` extra and set `names = "mask"`.'
                ),
                "warn",
            )
        yield Next(
            tr(
                "Name each judge's model in `kijun.toml`. Then run `{first_command}`.",
                first_command=self.lock_command,
            )
        )


def init(
    folder: str | Path = ".",
    *,
    source: Source | None = None,
    criteria: str | Sequence[str] | None = None,
    options: ReadOptions | None = None,
    lang: Language | None = None,
) -> Started:
    """Write a commented `kijun.toml` and a rubric to edit, overwriting nothing.

    Given a table or another tool's export as `source`, the config follows its columns. `criteria`
    names ready criteria, which are written in the data's language. The config's comments are in
    the language `lang`.
    """
    with in_language(lang):
        options = options or ReadOptions()
        suggestions = Suggestions() if source is None else suggest(source, options)
        names = [criteria] if isinstance(criteria, str) else criteria or suggestions.ready
        ready = list(_ready_judges(names, suggestions)) if names else []
        written = {judge.name: judge.criterion for judge in ready} or suggestions.criteria
        add, lock = _commands(source, suggestions, options)
        return Started(
            files=write_project(Path(folder), suggestions, ready),
            criteria={name: criterion.labels for name, criterion in written.items()},
            ready=bool(ready),
            names_by_rule=bool(ready) and not can_find_names(),
            slices=suggestions.slices,
            guessed_columns=suggestions.guessed,
            first_command=add,
            lock_command=lock if ready else None,
        )


def _commands(
    source: Source | None, suggestions: Suggestions, options: ReadOptions
) -> tuple[str, str]:
    """How to store the file, and how to lock it. Another tool's export must be stored first."""
    holds, file, flags = "outputs", "FILE", []
    if isinstance(source, str | Path) and suggestions.holds != "ratings":  # they need outputs first
        holds, file = suggestions.holds, str(source)
        flags = [*_flags(replace(options, columns={**suggestions.guessed, **options.columns}))]
    lock = ["kijun", "lock", "--provisional", "--baseline"]
    add = shlex.join(["kijun", "add", holds, file, "--run", "v1", *flags])
    if holds == "outputs":
        return add, shlex.join([*lock, file, *flags])
    return add, f"{add} && {shlex.join([*lock, 'v1'])}"


def _flags(options: ReadOptions) -> Iterator[str]:
    """What reads the file again in the same way."""
    for flag, pairs in (("--column", options.columns.items()), ("--where", options.where)):
        for name, value in pairs:
            yield from (flag, f"{name}={value}")
    for name in ("encoding", "sheet", "date_order"):
        if (value := getattr(options, name)) != getattr(ReadOptions(), name):
            yield from (f"--{name.replace('_', '-')}", value)

"""`init`: write a new project's files."""

import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kijun.errors import KijunError
from kijun.features.ingest.config_text import JudgeDraft, config_text
from kijun.features.ingest.ready_criteria import UNCALIBRATED, ReadyCriterion, named, ready_criteria
from kijun.features.ingest.suggestions import FAITHFUL, Suggestions, suggest
from kijun.files.options import ReadOptions, Source
from kijun.files.project import CONFIG
from kijun.i18n import Language, in_language, language, tr
from kijun.privacy.names import can_find_names
from kijun.records.outputs import HISTORY
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.figures import listed, with_commas
from kijun.render.report import Report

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
    config = config_text(suggestions, judges, live=bool(ready))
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


class Started(Report):
    """The report of `init`: the files written, and what was guessed from the data."""

    files: list[str]
    criteria: dict[str, tuple[str, ...]]  # each with its labels
    slices: tuple[str, ...]
    guessed_columns: dict[str, str]  # Kijun's name: the file's
    first_command: str
    outputs_command: str | None = None  # for an export that can be read as a table too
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
        if command := self.outputs_command:
            yield Text(
                tr("To store its outputs and no verdicts, run `{command}`.", command=command)
            )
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
        table = Suggestions(guessed=suggestions.as_table)
        return Started(
            files=write_project(Path(folder), suggestions, ready),
            criteria={name: criterion.labels for name, criterion in written.items()},
            ready=bool(ready),
            names_by_rule=bool(ready) and not can_find_names(),
            slices=suggestions.slices,
            guessed_columns=suggestions.guessed,
            first_command=add,
            outputs_command=_commands(source, table, options)[0] if table.guessed else None,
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

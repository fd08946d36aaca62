"""What a file suggests for a new project: its criteria and their scales, its texts and slices."""

# not translated: a criterion's question is part of a judge's prompt

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl

from kijun.features.probe import in_japanese
from kijun.files import columns, streams
from kijun.files.cells import mostly_labels, names_a_fault
from kijun.files.exports import ragas, recognised
from kijun.files.exports.common import Export, Grade
from kijun.files.exports.rows import OVERALL, GradeReader, output_rows
from kijun.files.options import NamedRows, ReadOptions, Source
from kijun.files.outputs import KNOWN, TEXTS
from kijun.files.pages import read_pages
from kijun.files.ratings import RATING_COLUMNS
from kijun.i18n import Language
from kijun.records.config import Config
from kijun.records.criteria import PASS_FAIL, REVIEW, Criterion, fold
from kijun.records.outputs import ANSWERS, HISTORY

FAITHFUL = Criterion(question="Is every claim supported by the context?")
_GOOD = "Is the answer good enough to give to a user?"
_PAIR = Criterion(question="Which answer is better?", subject="pair")
_DENIAL = re.compile(r"^(not[ _-]?|non-?|un|in|ir|不|非)")
# Only ever proposed, since an `answer` may as well be the reference. The likeliest is first.
_USUAL_NAMES = {
    HISTORY: ("history", "chat_history", "conversation_history", "会話履歴"),
    "input": ("question", "user_input", "query", "prompt"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "reference": ("ground_truth", "expected_output", "expected"),
    "output": ("actual_output", "response", "completion", "prediction", "answer"),
}
_NAMES = (*KNOWN, *RATING_COLUMNS)
_SAMPLED_PAGES = 20
_MOST_CRITERIA = 20
_JSON_WORDS = re.compile(r'"[a-z_]+"')


@dataclass(frozen=True, slots=True)
class Suggestions:
    """What goes into a new project's config."""

    criteria: dict[str, Criterion] = field(default_factory=lambda: {"faithful": FAITHFUL})
    sees: tuple[str, ...] = ("input", "context", "output")
    slices: tuple[str, ...] = ()
    holds: Literal["outputs", "ratings", "export"] = "outputs"
    guessed: dict[str, str] = field(default_factory=dict)  # Kijun's column: the file's
    as_table: dict[str, str] = field(default_factory=dict)  # the same, of an export that is flat
    language: Language | None = None  # of the answers
    ready: tuple[str, ...] = ()  # the ready criteria that suit outputs which have no labels


def suggest(source: Source, options: ReadOptions) -> Suggestions:
    """What a table, or another tool's export, suggests."""
    if isinstance(source, str | Path) and source != "-":  # standard input can be read only once
        with streams.opened(source) as stream:
            export = recognised(stream, str(source), options.encoding)
        if export:
            flat = export.tool == ragas.TOOL
            as_table = _guessed(_first_rows(source, options), options) if flat else {}
            return replace(for_export(export, GradeReader(Config(), options)), as_table=as_table)
    frame = _first_rows(source, options)
    guessed = _guessed(frame, options)
    renamed = frame.rename({own: name for name, own in guessed.items()})
    return replace(_for_table(renamed), guessed=guessed)


def for_export(export: Export, reader: GradeReader) -> Suggestions:
    """What an export suggests: a criterion for each thing that it grades."""
    rows = list(output_rows(export, reader.options)[0].values())
    named = NamedRows(export.source, rows)
    found = _for_table(_first_rows(named, ReadOptions())) if rows else Suggestions()
    by_criterion: dict[str, list[Grade]] = defaultdict(list)
    for grade in export.grades:
        by_criterion[reader.criterion_of(grade)].append(grade)
    criteria = {}
    for name, grades in islice(by_criterion.items(), _MOST_CRITERIA):
        people = pl.Series([grade.answer for grade in grades if grade.person], dtype=pl.String)
        judges = pl.Series([grade.label for grade in grades if not grade.person], dtype=pl.String)
        question = _GOOD if name == OVERALL else _question(name)
        criterion = _criterion(question, pl.concat([people, judges]))
        if all(map(criterion.read, people.drop_nulls().unique())):
            criteria[name] = criterion
    ready = () if criteria else found.ready
    return replace(found, criteria=criteria or found.criteria, holds="export", ready=ready)


def _first_rows(source: Source, options: ReadOptions) -> pl.DataFrame:
    """The start of each cell, under Kijun's names for the columns that it knows."""
    parts = []
    for page in islice(read_pages(source, options, _NAMES), _SAMPLED_PAGES):
        found = {own: name for name in _NAMES if (own := columns.find(name, page.cells, options))}
        cells = {found.get(own, own): page.texts(own) for own in page.cells if own}
        parts.append(pl.DataFrame({n: c.str.strip_chars().str.head(80) for n, c in cells.items()}))
    return pl.DataFrame([c.replace("", None) for c in pl.concat(parts, how="diagonal")])


def _guessed(frame: pl.DataFrame, options: ReadOptions) -> dict[str, str]:
    """The texts that a table of outputs holds under other names."""
    texts = {columns.key(c.name): c.name for c in frame if not mostly_labels(c, PASS_FAIL)}
    answered = not {*ANSWERS, "messages"}.isdisjoint(frame.columns)
    taken = {*frame.columns, *options.columns, *(["output"] if answered else [])}
    guessed = {
        name: found[0]
        for name, usual in _USUAL_NAMES.items()
        if name not in taken
        and (found := [texts[k] for k in map(columns.key, usual) if k in texts])
    }
    return guessed if answered or "output" in guessed else {}


def _for_table(frame: pl.DataFrame) -> Suggestions:
    sees = tuple(name for name in (HISTORY, *TEXTS, "messages") if name in frame.columns)
    if not sees:
        rated = not {"label", "score"}.isdisjoint(frame.columns)
        return Suggestions(_criteria(frame), holds="ratings" if rated else "outputs")
    cases = frame["case_id"].n_unique() if "case_id" in frame.columns else frame.height
    slices = tuple(c.name for c in frame if c.name not in _NAMES and _is_category(c, cases))
    return Suggestions(
        _criteria(frame), sees, slices, language=_language(frame), ready=_ready(frame.columns)
    )


def _language(frame: pl.DataFrame) -> Language:
    """The language of most of the answers, or else of the questions."""
    for name in (*ANSWERS, "input", "messages"):
        if name in frame.columns and (texts := frame[name].drop_nulls().to_list()):
            # Of messages only the start is here, and much of that is JSON.
            said = (_JSON_WORDS.sub("", text) for text in texts)
            return "ja" if 2 * sum(map(in_japanese, said)) >= len(texts) else "en"
    return "en"


def _ready(held: Collection[str]) -> tuple[str, ...]:
    if {"label", "score", "output_a"} & {*held}:
        return ()
    if "context" in held:
        return ("faithful", "relevant")  # an empty answer is faithful
    if "reference" in held:
        return ("correct",)
    return ("task_done",) if "messages" in held else ("relevant",)


def _question(name: str) -> str:
    return f"Does the output meet the bar for {name}?"


def _criteria(frame: pl.DataFrame) -> dict[str, Criterion]:
    answers = next((name for name in ("label", "score") if name in frame.columns), None)
    if answers and "criterion" in frame.columns and frame["criterion"].count():
        groups = frame.drop_nulls("criterion").group_by("criterion", maintain_order=True)
        return {
            name: _criterion(_question(name), rows[answers])
            for (name,), rows in islice(groups, _MOST_CRITERIA)
        }
    if "output_a" in frame.columns:
        return {"preference": _PAIR}
    labels = frame[answers] if answers else pl.Series(dtype=pl.String)
    if "context" in frame.columns:
        return {"faithful": _criterion(FAITHFUL.question, labels)}
    return {"quality": _criterion(_GOOD, labels)}


def _criterion(question: str, answers: pl.Series) -> Criterion:
    if not answers.count() or mostly_labels(answers, PASS_FAIL):
        return Criterion(question=question)
    if mostly_labels(answers, _PAIR):
        return _PAIR
    numbers = answers.cast(pl.Float64, strict=False)
    if numbers.count():
        low, high = numbers.sort().drop_nulls()[[0, -1]]
        whole = (numbers == numbers.floor()).all() and 0 < high - low <= 10
        scale = tuple(map(str, range(int(low), int(high) + 1))) if whole else None
        return Criterion(question=question, scale=scale)
    words = {fold(word): word for word in answers.drop_nulls().unique().sort()}
    words.pop(REVIEW, None)
    if not 2 <= len(words) <= 10:
        return Criterion(question=question)
    bad = [typed for word, typed in words.items() if _is_bad(word, words)]
    scale = (*bad, *(typed for typed in words.values() if typed not in bad))
    opposites = len(scale) == 2 and len(bad) == 1
    return Criterion(question=question, scale=scale, pass_from=scale[1] if opposites else None)


def _is_bad(word: str, among: Collection[str]) -> bool:
    """Whether a label is the bad one: "incorrect", or "not relevant" beside "relevant"."""
    denied = _DENIAL.sub("", word)
    return names_a_fault(word) or (denied != word and denied in among and not names_a_fault(denied))


def _is_category(column: pl.Series, cases: int) -> bool:
    kinds = column.drop_nulls().unique()
    plain = not kinds.str.contains(r"^[\[{]|^.{40}").any() and not mostly_labels(column, PASS_FAIL)
    return plain and 2 <= len(kinds) <= min(20, cases / 2, column.count() / 2)

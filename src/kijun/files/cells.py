"""A table's cells as labels or numbers, and noticing a column in which yes means fail."""

import math
import re
import shlex
from collections.abc import Collection, Iterable

import polars as pl

from kijun.errors import KijunError
from kijun.files.columns import key
from kijun.files.tables import TextTable
from kijun.i18n import joined, sentences, tr, trc
from kijun.records.criteria import FAIL, PASS, Criterion, fold

OPPOSITE: dict[str | None, str] = {PASS: FAIL, FAIL: PASS}
# These spellings say that something is so, and leave open whether that is good.
_NEUTRAL = {"yes", "y", "true", "1", "no", "n", "false", "0", "はい", "いいえ"}
_FAULT = re.compile(
    r"(?<![a-z])(hallucinat|toxic|unsafe|harmful|incorrect|wrong|violat|unfaithful|unsupported"
    r"|(errors?|bad|ng|fail|failed|failure|flagged)(?![a-z]))|誤り|不合格|違反|有害|幻覚|ハルシネーション"
)
_NEGATED = re.compile(r"(?<![a-z])(no|not|non|free|pass|ok)(?![a-z])|なし|無し|(?<!不)合格")


def read_labels(table: TextTable, column: str, criterion: Criterion, hint: str = "") -> pl.Series:
    """The column as the criterion's labels, null where empty. `hint` ends the advice on a fault."""
    labels = known_labels(table, column, criterion, review=False)
    fix = tr(
        "Use {names}, or leave the cell empty where there is no label.",
        names=either(criterion.labels),
    )
    table.refuse_labels(
        table.frame[column].is_not_null() & labels.is_null(), column, sentences(fix, hint)
    )
    return labels


def either(labels: Iterable[str]) -> str:
    """fail or pass"""
    return joined(trc("between alternatives", " or "), labels)


def known_labels(table: TextTable, column: str, criterion: Criterion, review: bool) -> pl.Series:
    """As `read_labels`, but null where a cell is no label. A judge may also say `review`."""
    cells = table.frame[column]
    read = criterion.read_verdict if review else criterion.read
    meant = {text: read(text) for text in cells.drop_nulls().unique()}
    if criterion.labels == (FAIL, PASS):
        if _named(table, column, table.options.reversed):
            meant = {text: OPPOSITE.get(label, label) for text, label in meant.items()}
        else:
            require_direction(table, column, table.headers[column])
    return cells.replace_strict(meant, default=None, return_dtype=pl.String)


def require_direction(table: TextTable, column: str, subject: str) -> None:
    """Refuse yes and no under a `subject` such as "hallucinated", where yes may be the failure."""
    settled = _named(table, column, table.options.reversed)
    if names_a_fault(subject) and not settled and _open_to_doubt(table, column):
        header = table.headers[column]
        raise KijunError(
            tr(
                "The column {header!r} of {source} looks reversed: {subject!r} is the name of a "
                "fault.",
                header=header,
                source=table.name,
                subject=subject,
            ),
            how_to_settle(header),
        )


def mostly_labels(cells: pl.Series, criterion: Criterion) -> bool:
    """Whether a column holds the criterion's labels, typing mistakes aside."""
    common = cells.drop_nulls().alias("cell").value_counts(sort=True).head(20)
    return bool(
        sum(n for text, n in common.iter_rows() if criterion.read(text)) > cells.count() * 0.8
    )


def partly_labels(cells: pl.Series, criterion: Criterion) -> bool:
    """As `mostly_labels`, but also a rater's column that is full of "-" or "N/A"."""
    kinds = cells.drop_nulls().unique(maintain_order=True).head(20)
    known = sum(bool(criterion.read(text)) for text in kinds)
    return known * 2 >= max(len(kinds), 1) or mostly_labels(cells, criterion)


def check_polarity(
    table: TextTable, column: str, passed: pl.Series, other: pl.Series
) -> str | None:
    """Look for a column that says the opposite of another rater far more often than chance.

    `passed` and `other` are booleans, row by row. Where the column is spelled yes/no, true/false
    or 1/0, that is an error. Where it is spelled out, or `other` may be the reversed one, the
    caller gets a sentence to show.
    """
    both = pl.DataFrame({"a": passed, "b": other}).drop_nulls().cast(pl.Float64)
    phi = both.select(pl.corr("a", "b")).item() if both.height else None
    settled = _named(table, column, [*table.options.reversed, *table.options.not_reversed])
    # phi * sqrt(n) is a z-score, so -3 is about one chance in a thousand.
    if settled or phi is None or not (phi < -0.3 and phi * math.sqrt(both.height) < -3):
        return None
    opposed = int((both["a"] != both["b"]).sum())
    header = table.headers[column]
    problem = tr(
        "The column {header!r} of {source} looks reversed: it says the opposite of the other "
        "rater on {opposed:,} of {rows:,} rows.",
        header=header,
        source=table.name,
        opposed=opposed,
        rows=both.height,
    )
    if _open_to_doubt(table, column):
        raise KijunError(problem, how_to_settle(header))
    return sentences(problem, how_to_settle(header))


def read_scores(table: TextTable, column: str) -> pl.Series:
    """The column as numbers, null where empty."""
    if _named(table, column, table.options.reversed):
        raise KijunError(
            tr(
                "--reversed turns pass and fail around, and {header!r} holds scores.",
                header=table.headers[column],
            ),
            tr("Give scores that rise with quality: subtract each from the highest."),
        )
    scores = known_scores(table, column)
    cells = table.frame[column]
    table.refuse(
        cells.is_not_null() & scores.is_null() & (cells.str.to_lowercase() != "nan"),
        column,
        lambda cell: tr("{cell} is not a number.", cell=cell),
        tr("Write it as 0.75, or leave the cell empty where there is no score."),
    )
    return scores


def known_scores(table: TextTable, column: str) -> pl.Series:
    """As `read_scores`, but null for what is no number. 0,75 and 75% are 0.75; 1,234 is none."""
    cells = table.frame[column]
    scores = cells.cast(pl.Float64, strict=False)
    if scores.null_count() > cells.null_count():
        text = cells.str.normalize("NFKC").str.replace("\u2212", "-")
        thousands = text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
        if not thousands.filter(text.str.contains(",")).all():  # another cell shows what "," is
            text = text.str.replace(",", ".")
        scores = text.str.replace(r"\s*%$", "e-2").cast(pl.Float64, strict=False)
    return scores.set(~scores.is_finite().fill_null(True), None)


def read_counts(table: TextTable, column: str) -> pl.Series:
    """The column as whole numbers from zero, null where empty."""
    numbers = read_scores(table, column)
    whole = numbers.is_between(0, 10**9) & (numbers == numbers.floor())
    table.refuse(
        ~whole,
        column,
        lambda cell: tr("{cell} is not a count.", cell=cell),
        tr("Use a whole number: 0, 1, 2, ..."),
    )
    return numbers.cast(pl.Int64)


def _named(table: TextTable, column: str, names: Collection[str]) -> bool:
    return not {key(column), key(table.headers[column])}.isdisjoint(map(key, names))


def names_a_fault(name: str) -> bool:
    """Whether a name, such as "toxic", says that something is wrong."""
    return bool(_FAULT.search(fold(name))) and not _NEGATED.search(fold(name))


def open_to_doubt(words: Iterable[str]) -> bool:
    """Whether any of the words, such as yes or 1, could mean either pass or fail."""
    return not _NEUTRAL.isdisjoint(fold(word).removesuffix(".0") for word in words)


def how_to_settle(name: str) -> str:
    """The advice for a column that may be reversed."""
    column = shlex.quote(name) if " " in name else name
    return tr(
        "If its yes, true or 1 marks a failure, add --reversed {column}. If it is right as it "
        "is, add --not-reversed {column}.",
        column=column,
    )


def _open_to_doubt(table: TextTable, column: str) -> bool:
    words = table.frame[column].drop_nulls().unique()
    return open_to_doubt(words) and not _named(table, column, table.options.not_reversed)

"""Reading a file of outputs, a row at a time, or of a judge's examples."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kijun.errors import KijunError
from kijun.files import columns, streams
from kijun.files.dates import parse_time
from kijun.files.options import ReadOptions, Source
from kijun.files.pages import Page, accepted_values, nothing_kept, read_pages
from kijun.files.values import parse_json, parse_nested, plain, typed
from kijun.i18n import tr
from kijun.records.calls import Example
from kijun.records.criteria import REVIEW, Criterion, fold
from kijun.records.messages import UnknownForm, events_of
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, as_text
from kijun.render.figures import with_commas

TEXTS = ("input", "context", "reference", *ANSWERS)
_NAMES = ("id", "case_id", "system", "system_a", "system_b")
_LISTS = ("messages", "expected_calls")
_MAY_BE_LISTS = ("context", "history")
_FOOTERS = {"total", "totals", "grand total", "合計", "総計", "計", "```"}
KNOWN = (*_NAMES, *TEXTS, *_LISTS, "trial", "time", "slices")


def read_outputs(
    source: Source,
    options: ReadOptions,
    slice_columns: Sequence[str] = (),
    left_out: list[str] | None = None,
) -> Iterator[Output]:
    """The outputs that `options.where` keeps. The ids of the others are added to `left_out`."""
    name, first_rows, kept = streams.name_of(source), dict[str, int](), 0
    for row, fields, slices, keep in read_rows(source, options, slice_columns, required=["id"]):
        id = fields.pop("id", None)
        if id is None:
            raise no_id(name, row)
        if id.lower() in _FOOTERS and not any(fields.get(text) for text in (*TEXTS, *_LISTS)):
            raise KijunError(
                tr(
                    "{name}, row {row}: {id!r} is a footer, and no output.",
                    name=name,
                    row=row,
                    id=id,
                ),
                tr("Delete it."),
            )
        if not keep:
            if left_out is not None:
                left_out.append(id)
            continue
        if (first := first_rows.setdefault(id, row)) != row:
            raise KijunError(
                tr(
                    "{name}: rows {first} and {row} have the same id, {id!r}.",
                    name=name,
                    first=first,
                    row=row,
                    id=id[:80],
                ),
                tr("Give each output its own id. Outputs of one case may share a case_id."),
            )
        kept += 1
        yield Output(id, fields.pop("case_id", id), fields, slices)
    if not kept:
        raise nothing_kept(name, options.where)


def no_id(source: str, row: int) -> KijunError:
    return KijunError(
        tr("{source}, row {row} has no id.", source=source, row=row),
        tr("Give every row an id of its own."),
    )


def read_rows(
    source: Source, options: ReadOptions, named: Iterable[str], required: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, Any], dict[str, str], bool]]:
    """Each row's number, its fields, its slices, and whether `options.where` keeps it."""
    named, where = list(named), accepted_values(options.where)
    unseen = [*where, *(name for name, own in options.columns.items() if own)]
    available: dict[str, None] = {}
    for page in read_pages(source, options, [*KNOWN, *named, *required], "id" in required):
        if not available and (lacking := [name for name in required if not page.find(name)]):
            raise _lacking(page, lacking[0])
        available |= dict.fromkeys([*page.cells, *page.slice_names])
        unseen = [name for name in unseen if not page.find(name)]
        cells = _renamed(page, [*KNOWN, *named, *required, *options.columns, *options.saved])
        rows = zip(page.rows, page.slices, _kept(page, where), *cells.values(), strict=True)
        for row, slices, keep, *values in rows:
            given = zip(cells, values, strict=True)
            yield row, _fields(given, named, page.at(row), options), slices, keep
    if unseen:  # only now is it known: a line of JSON need not have every column
        raise columns.not_found(streams.name_of(source), unseen[0], available, options)


def _lacking(page: Page, name: str) -> KijunError:
    error = columns.not_found(page.source, name, page.cells, page.options)
    if len(page.rows) == 1 and not page.spreadsheet:  # one object, as most logs are
        return KijunError(
            error.problem, error.fix + "\n" + tr("For a tool's log, use `kijun add export`.")
        )
    return error


def _renamed(page: Page, names: Sequence[str]) -> dict[str, Sequence[Any]]:
    found = {name: columns.find(name, page.cells, page.options) for name in names}
    others = {own: own for own in page.cells if own not in found and own not in found.values()}
    return {
        name: page.cells[own] for name, own in (found | others).items() if own and name != "slices"
    }


def _kept(page: Page, where: dict[str, set[str]]) -> list[bool]:
    kept = [True] * len(page.rows)
    for name, accepted in where.items():
        texts = page.texts(own) if (own := page.find(name)) else [None] * len(kept)
        kept = [k and fold(text or "") in accepted for k, text in zip(kept, texts, strict=True)]
    return kept


def _fields(
    given: Iterable[tuple[str, Any]], words: Sequence[str], place: str, options: ReadOptions
) -> dict[str, Any]:
    """A row's values. An empty cell is absent, as CSV cannot tell, but an empty answer is kept."""
    fields, size = {}, 0
    for name, cell in given:
        value = plain(cell, place)
        if isinstance(value, str):
            size += len(value)
            if name in _NAMES or name in words or name in ("trial", "time", *_LISTS):
                value = value.strip()
            if name in _LISTS or name in _MAY_BE_LISTS:
                value = _as_list(value, place)
        if value is not None and (value != "" or name in ANSWERS):
            fields[name] = _value(name, value, place, options)
    try:
        events_of(fields.get("messages", []))
    except UnknownForm as unknown:
        raise unknown.at(place) from None
    if size > streams.ROW_CHARACTERS:
        raise streams.row_too_long(place)
    if fields.get("output") == "" and ("messages" in fields or SYSTEM_ERROR in fields):
        del fields["output"]
    return fields


def _as_list(text: str, place: str) -> Any:
    """The list that was written into a cell, or else its text, which "[1]" is."""
    value = parse_nested(text, place)
    is_list = isinstance(value, list) and all(isinstance(item, str | dict) for item in value)
    return plain(value, place) if is_list else text


def _value(name: str, value: Any, place: str, options: ReadOptions) -> Any:
    if name in _NAMES:
        return _name(name, value, place)
    if name in TEXTS:
        return value if isinstance(value, str | dict | list) else typed(value, place)
    if name in _LISTS and isinstance(value, str):
        return plain(parse_json(value, place + f": {name}"), place)
    if name == "time":
        return _time(str(typed(value, place)), place, options)
    if name == "trial":
        return _trial(str(typed(value, place)), place)
    return value


def _time(text: str, place: str, options: ReadOptions) -> str:
    try:
        return parse_time(text, place, options.date_order).isoformat()
    except KijunError as error:  # many tables call a latency "time"
        advice = tr("To leave the column out, add --column time=")
        raise KijunError(error.problem, error.fix + "\n" + advice) from None


def _trial(text: str, place: str) -> int:
    with suppress(ValueError):
        if (number := float(text)).is_integer() and 0 <= number <= 10**9:
            return int(number)
    raise KijunError(
        tr("{place}: trial {text!r} is not a count.", place=place, text=text[:80]),
        tr("Use 0, 1, 2, ..."),
    )


def _name(column: str, value: Any, place: str) -> str | None:
    if isinstance(value, float) and abs(value) >= 2**53:
        raise KijunError(
            tr(
                "{place}: the {column} {value} was saved as a number, which lost its last digits.",
                place=place,
                column=column,
                value=value,
            ),
            tr("Save the column as text."),
        )
    if column == "id" and isinstance(value, dict | list):
        raise KijunError(
            tr(
                "{place}: the id is a list or an object, as if the file held a table by columns.",
                place=place,
            ),
            tr('Write an object for each row. In pandas: to_json(orient="records").'),
        )
    text = value if isinstance(value, str) else typed(value, place)
    if column == "id" and text and len(text) > 2 and text[0] == text[-1] == '"':
        raise KijunError(
            tr("{place}: the id {id} is quoted a second time, as JSON.", place=place, id=text[:80]),
            tr("For a CSV from Langfuse, use `kijun add export`. Otherwise remove the quotes."),
        )
    if column in ("id", "case_id") and text and (len(text) > streams.ID_CHARACTERS or "\0" in text):
        raise KijunError(
            tr(
                "{place}: the {column} holds a NUL or over {limit} characters.",
                place=place,
                column=column,
                limit=streams.ID_CHARACTERS,
            ),
            tr("Use a short key."),
        )
    return text


def read_examples(root: Path, path: str, criterion: Criterion) -> tuple[Example, ...]:
    """Read a judge's examples: the columns that it sees, `label`, and optionally `reason`."""
    examples = []
    for row, fields, slices, _ in read_rows(root / path, ReadOptions(), ["reason"], ["label"]):
        given, reason = as_text(fields.pop("label", "")), as_text(fields.pop("reason", ""))
        label = REVIEW if fold(given) == REVIEW else criterion.read(given)
        if label is None:
            raise KijunError(
                tr(
                    "{path}, row {row}: label {given!r} is not a known label.",
                    path=path,
                    row=row,
                    given=given[:80],
                ),
                tr("Give every example one of: {names}.", names=with_commas(criterion.labels)),
            )
        # A checkout's line endings must not change the judge's digest.
        shown = {name: _unix(value) for name, value in (slices | fields).items()}
        examples.append(Example(shown=shown, label=label, reason=reason.replace("\r\n", "\n")))
    return tuple(examples)


def _unix(value: object) -> object:
    return value.replace("\r\n", "\n") if isinstance(value, str) else value

"""The sizes past which input is refused. Each is far above real use."""

from kijun.errors import KijunError

MB = 2**20
ROW_CHARACTERS = 32 * MB
FILE_BYTES = 4096 * MB  # once unpacked
WHOLE_BYTES = 1024 * MB  # of what cannot be streamed: one JSON document, a workbook, a log
ROWS = 10_000_000
COLUMNS = 2_000
SHEET_CELLS = 50_000_000
NESTING = 100
ID_CHARACTERS = 500


def row_too_long(place: str) -> KijunError:
    return KijunError(
        f"{place} is longer than the limit of {ROW_CHARACTERS:,} characters for a row.",
        "Shorten it, or look for a missing line break or closing quote.",
    )


def too_deep(place: str) -> KijunError:
    return KijunError(f"{place} is nested deeper than the limit of {NESTING}.", "Flatten it.")


def unpacks_too_large(name: str) -> KijunError:
    return too_large(name, f"{FILE_BYTES // MB:,} MB once unpacked")


def too_large(name: str, limit: str) -> KijunError:
    return KijunError(
        f"{name} is larger than the limit of {limit}.", "Split it, or leave out what is not needed."
    )

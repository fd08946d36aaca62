"""The sizes past which input is refused. Each is far above real use."""

from kijun.errors import KijunError

MB = 2**20
ROW_CHARACTERS = 32 * MB
FILE_BYTES = 4096 * MB  # once unpacked
WHOLE_BYTES = 1024 * MB  # of what cannot be streamed: one JSON document, a workbook, a log
PACKING = 500  # how many times a file may grow when unpacked, past the next size
SMALL_BYTES = 256 * MB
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


def most_unpacked(packed: int) -> int:
    return min(FILE_BYTES, max(SMALL_BYTES, PACKING * packed))


def require_modest_packing(name: str, packed: int, unpacked: int) -> None:
    if unpacked > (most := most_unpacked(packed)):
        why = "" if most == FILE_BYTES else " for a packed file of its size"
        raise too_large(name, f"{most // MB:,} MB once unpacked{why}")


def too_large(name: str, limit: str) -> KijunError:
    return KijunError(
        f"{name} is larger than the limit of {limit}.", "Split it, or leave out what is not needed."
    )

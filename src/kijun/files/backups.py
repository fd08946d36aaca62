"""The file of `kijun db export`: JSON Lines, whose last line is a digest of all the others."""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from kijun.errors import KijunError
from kijun.files.destinations import private_file, require_unreserved
from kijun.files.streams import GZIP, head
from kijun.i18n import tr
from kijun.records import json_text

_OPENING = b'{"kijun_store":'


def write_backup(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Write an export, gzipped if its name says so. Only its owner can read it."""
    require_unreserved(path)
    if path.exists() and path.stat().st_size and not _is_backup(path):
        raise KijunError(
            tr("{path} exists, and is not an earlier export.", path=path), tr("Name another file.")
        )
    content, zipped = hashlib.sha256(), path.suffix == ".gz"
    with (
        private_file(path) as raw,
        gzip.GzipFile(path.name, "wb", 3, raw) if zipped else nullcontext(raw) as file,
    ):
        for record in records:
            line = json_text.dumps(record, own=True) + b"\n"
            content.update(line)
            file.write(line)
        file.write(_closing(content.hexdigest()))


def read_backup(path: Path) -> Iterator[dict[str, Any]]:
    """The records of an export. A file that is cut off or altered is refused before the first."""
    content, last = hashlib.sha256(), b""
    for line in _lines(path):
        content.update(last)
        last = line
    if last != _closing(content.hexdigest()):
        raise _incomplete(path)
    return (json_text.loads(line, own=True) for line in _lines(path) if line != last)


def _is_backup(path: Path) -> bool:
    try:
        return any(_lines(path))
    except KijunError:
        return False


def _closing(digest: str) -> bytes:
    return json_text.dumps({"sha256": digest}) + b"\n"


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with (
            path.open("rb") as raw,
            gzip.open(raw) if head(raw).startswith(GZIP) else nullcontext(raw) as file,
        ):
            if file.read(len(_OPENING)) != _OPENING:
                raise KijunError(
                    tr("{path} is not an export of a Kijun store.", path=path),
                    tr(
                        "Give a file that `kijun db export` wrote. For another tool's export, use "
                        "`kijun add export`."
                    ),
                )
            file.seek(0)
            yield from file
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise _incomplete(path) from None


def _incomplete(path: Path) -> KijunError:
    return KijunError(
        tr("{path} is cut off, or was changed after it was exported.", path=path),
        tr("Copy or export it again."),
    )

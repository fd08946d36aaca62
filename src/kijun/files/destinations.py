"""Where a command may write a report, a bundle or an export, and writing the private ones."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from uuid import uuid4

from kijun.errors import KijunError
from kijun.i18n import tr

_OTHER_PATH = tr("Give another path. Nothing was written.")
_KIJUNS_OWN = re.compile(
    r"/(kijun\.(toml|lock)|evals/(anchors/.*|(baseline|best|reviews)\.jsonl)"
    r"|\.kijun/(kijun\.db.*|\.gitignore))$",
    re.IGNORECASE,
)
_DATA_NAME = re.compile(r"\.(csv|tsv|xls[xm]?|jsonl|ndjson|parquet|gz|py|toml|ya?ml)$", re.I)
# JSON, a quoted cell, anything binary, or a header: names with only a separator between them.
_DATA = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*[{"]|(?s:.*)\x00|[^\n.<]*?[^\s\d][,;\t][^\s\d]')
_JSON_REPORT = re.compile(rb'\{\s*"calls":')
_BUNDLE = re.compile(rb'\{\s*"version":\s*\d+,\s*"command":')


def require_report_path(path: str | Path, in_use: Iterable[str | Path]) -> None:
    """Refuse a report's path that holds data or one of the files `in_use`."""
    path = Path(path)
    if path.exists() and not path.is_file():  # such as /dev/stdout
        return
    require_unreserved(path)
    if any(_same(path, Path(other)) for other in in_use):
        raise KijunError(
            tr(
                "The report would overwrite {path}, which this command or the project uses.",
                path=path,
            ),
            _OTHER_PATH,
        )
    start = _start(path)
    is_data = _DATA_NAME.search(path.name) or _DATA.match(start)
    if start and is_data and not _JSON_REPORT.match(start):
        raise KijunError(
            tr(
                "The report would overwrite {path}, which holds data and not an earlier report.",
                path=path,
            ),
            tr("--output names the report's file, so give another path. Nothing was written."),
        )
    if path.exists():
        path.open("ab").close()
    else:
        require_writable(path)


def require_bundle_path(path: str | Path | None) -> None:
    """Refuse a bundle's path that holds anything but an earlier bundle."""
    if not path:
        return
    path = Path(path)
    require_unreserved(path)
    start = _start(path)
    if (path.exists() and not path.is_file()) or (start and not _BUNDLE.match(start)):
        raise KijunError(
            tr("The bundle would overwrite {path}, which is not an earlier bundle.", path=path),
            _OTHER_PATH,
        )
    require_writable(path)


def require_unreserved(path: Path) -> None:
    """Refuse the paths of the config, the lock, its files and the store, even while unused."""
    store = re.match(r"sqlite[\w+]*:///([^?]+)", os.environ.get("KIJUN_STORE", ""))
    stored = [Path(store[1] + side) for side in ("", "-wal", "-shm")] if store else []
    if _KIJUNS_OWN.search(path.resolve().as_posix()) or any(_same(path, p) for p in stored):
        raise KijunError(
            tr("{path} is where Kijun keeps one of the project's files.", path=path), _OTHER_PATH
        )


def require_writable(*paths: Path) -> None:
    """Fail now if one of `paths` cannot be created, and not after calls have been paid for."""
    for path in paths:
        try:
            folder = next(up for up in path.resolve().parents if up.exists())
            trial = folder / f".{uuid4().hex}"  # on Windows, `tempfile` retries a refusal for hours
            trial.touch()
            trial.unlink()
        except OSError as error:
            raise KijunError(
                tr("{path} cannot be written: {cause}.", path=path, cause=error.strerror),
                tr("Check the path and its folder's permissions. No call was made."),
            ) from None


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """Write a file that only its owner can read.

    It has no name until it is whole, so a process that is killed leaves no text behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    with _nameless(path.parent) as file:
        yield file
        file.flush()
        draft.unlink(missing_ok=True)
        try:
            _name(file, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _nameless(folder: Path) -> BinaryIO:
    try:  # unlike a `TemporaryFile`, this one can be given a name
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "w+b")
    except (AttributeError, OSError):
        return TemporaryFile(dir=folder)


def _name(file: BinaryIO, path: Path) -> None:
    """Give an unnamed file a name. Linux does it in one step; other systems copy the file."""
    try:
        # Python follows the link only when it is given a descriptor, which is otherwise unused.
        os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
    except (OSError, NotImplementedError):
        path.touch(mode=0o600)
        file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4096)

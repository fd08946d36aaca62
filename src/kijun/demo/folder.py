"""Writing the demo's project. Only what an earlier demo wrote is ever removed."""

import hashlib
import shutil
from collections.abc import Mapping
from datetime import date
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from kijun.demo import shop
from kijun.errors import KijunError
from kijun.files.project import CONFIG, json_lines, parse_versioned, write_whole
from kijun.i18n import tr
from kijun.render.figures import listed

MANIFEST = ".kijun-demo.json"
JUDGE = "stand_in.py"
# What the commands, and people in the web app, add to a demo. Running it again starts afresh.
_MADE = ("kijun.lock", "evals/anchors", "evals/baseline.jsonl", "evals/reviews.jsonl", ".kijun")
_IGNORED = (".DS_Store", "__pycache__")
_FIX = tr("Name a new or empty folder, as in `kijun demo my-demo`.")


class DemoManifest(BaseModel):
    """What the demo wrote, so that the next one can tell it from the user's work."""

    version: int = 1
    files: dict[str, list[str]] = {}  # each path, with the digests that the demo gives its text


def create(root: Path, today: date) -> None:
    """Write a project whose judge is the first stand-in."""
    _clear(root)
    texts = {path: json_lines(rows) for path, rows in shop.tables(today).items()}
    texts |= {name: (files(__package__) / name).read_text("utf-8") for name in (CONFIG, JUDGE)}
    known = {path: [_digest(text.encode())] for path, text in texts.items()}
    known[CONFIG].append(_digest(_with_better_judge(texts[CONFIG]).encode()))
    manifest = {MANIFEST: DemoManifest(files=known).model_dump_json()}
    write_whole({root / path: text for path, text in (manifest | texts).items()})


def change_judge(root: Path) -> None:
    """Switch the config to the better stand-in."""
    write_whole({root / CONFIG: _with_better_judge((root / CONFIG).read_text("utf-8"))})


def _with_better_judge(config: str) -> str:
    return config.replace("stand_in:numbers", "stand_in:claims")


def _clear(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise KijunError(tr("{path} is a file.", path=root), _FIX)
    if not (root / MANIFEST).is_file():
        if any(path.name not in _IGNORED for path in root.glob("*")):
            raise KijunError(
                tr("{path} holds other things, which the demo will not touch.", path=root), _FIX
            )
        return
    written = parse_versioned(DemoManifest, (root / MANIFEST).read_bytes(), MANIFEST, _FIX).files
    held = [path for path in sorted(root.rglob("*")) if path.is_symlink() or not path.is_dir()]
    if own := [str(p.relative_to(root)) for p in held if not _is_the_demos(root, p, written)]:
        raise KijunError(
            tr(
                "{path} holds an earlier demo with work of yours in it: {files}.",
                path=root,
                files=listed(own),
            ),
            tr(
                "Move that away first. Or else, name a new or empty folder, as in `kijun demo "
                "my-demo`."
            ),
        )
    for path in root.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != MANIFEST:  # it stays, so that an interrupted demo is still known as one
            path.unlink()


def _is_the_demos(root: Path, path: Path, written: Mapping[str, list[str]]) -> bool:
    name = path.relative_to(root)
    if path.is_symlink():
        return False
    if {*name.parts} & {*_IGNORED} or any(map(name.is_relative_to, (MANIFEST, *_MADE))):
        return True
    return name.as_posix() in written and _digest(path.read_bytes()) in written[name.as_posix()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]

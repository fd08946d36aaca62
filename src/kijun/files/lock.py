"""Reading and writing what git holds: `kijun.lock`, the anchors, the baseline and the reviews."""

import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from kijun.errors import KijunError
from kijun.files.project import json_line, nearest_root, parse_versioned, read_text, write_whole
from kijun.files.streams import at_line
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.base import digest_of_list
from kijun.records.lock import UNLABELLED, Anchor, Approval, Lock, Review, Ruling
from kijun.records.outputs import Output

LOCK = "kijun.lock"
BASELINE = "evals/baseline.jsonl"
BEST = "evals/best.jsonl"
CASES = "evals/cases.jsonl"
REVIEWS = "evals/reviews.jsonl"
_RESTORE = tr("Restore it from git. Only `kijun lock` changes it.")

Read = Callable[[str], str | None]  # a project file's text, or None where there is no such file


def anchors_path(version: int) -> str:
    return f"evals/anchors/v{version}.jsonl"


def from_disk(root: Path) -> Read:
    """A reader of the project's files as they are now."""
    return lambda path: read_text(root, path) if (root / path).exists() else None


def from_git(root: Path, ref: str) -> Read:
    """A reader of the project's files as they were at the commit `ref`."""
    commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit is None:
        raise KijunError(
            tr("--base {ref} is not a git commit that {root} knows.", ref=ref, root=root),
            tr("Fetch it first; a shallow CI checkout holds only the commit under test."),
        )
    return lambda path: git(root, "cat-file", "blob", f"{commit.strip()}:./{path}")


def fork_point(root: Path, ref: str) -> str:
    """The commit at which the checkout left `ref`, or `ref` itself if a shallow clone lacks it."""
    return (git(root, "merge-base", "--end-of-options", "HEAD", ref) or ref).strip()


def tracked_files(root: Path, but: Sequence[str] = (LOCK, "evals")) -> dict[str, str]:
    """A digest of each file that the repository tracks, as it is now, `but` for these paths."""
    own = (f":(exclude){path}" for path in but)
    staged = git(root, "ls-files", "--stage", "-z", "--", ":/", *own) or ""
    entries = (entry.partition("\t") for entry in staged.split("\0") if entry)
    files = {path: about.split()[1] for about, _, path in entries}
    for path in (git(root, "ls-files", "--modified", "-z", "--", ":/") or "").split("\0"):
        if path in files:
            files[path] = (git(root, "hash-object", "--", path) or "").strip()
    # A name need not be UTF-8.
    return {path.encode(errors="backslashreplace").decode(): blob for path, blob in files.items()}


def git(root: Path, *args: str) -> str | None:
    """What a git command prints, or None if it fails."""
    try:
        # On Windows, output that cannot be decoded would be lost, and read as a missing file.
        done = subprocess.run(
            ["git", *args],
            cwd=root,
            capture_output=True,
            encoding="utf-8-sig",
            errors="surrogateescape",
        )
    except FileNotFoundError:
        if not any((folder / ".git").exists() for folder in (root, *root.parents)):
            return None
        raise KijunError(
            tr("{root} is in a git repository, and git is not installed.", root=root),
            tr("Install git, or add its folder to PATH."),
        ) from None
    return done.stdout if done.returncode == 0 else None


@dataclass(frozen=True)
class LockedFiles:
    """A lock, and the files that it vouches for, each checked against its digest when read."""

    lock: Lock
    read: Read

    def anchors(self) -> list[Anchor]:
        """The labelled anchors in force: each version's, less those that a later one dropped."""
        in_force: dict[tuple[str, str], Anchor] = {}
        for version, file in enumerate(self.lock.anchors, 1):
            for dropped in file.dropped:
                in_force.pop(dropped, None)
            for anchor in map(
                Anchor.model_validate, self._rows(anchors_path(version), file.digest)
            ):
                in_force[anchor.criterion, anchor.id] = anchor
        return list(in_force.values())

    def scored_anchors(self) -> list[Anchor]:
        """The anchors that show whether a judge has moved: unlabelled, under a provisional lock."""
        if self.lock.unlabelled is None:
            return self.anchors()
        return [*map(Anchor.model_validate, self._rows(UNLABELLED, self.lock.unlabelled))]

    def baseline(self) -> list[Output]:
        """The baseline's outputs, which are read once and then stay in memory."""
        return list(self._baseline)

    @cached_property
    def _baseline(self) -> list[Output]:
        return self.read_baseline()

    def read_baseline(self) -> list[Output]:
        return [Output.from_row(row) for row in self._rows(BASELINE, self.lock.baseline.digest)]

    def intact_baseline(self) -> list[Output] | None:
        """The baseline, or None if its file is lost or edited and must be replaced."""
        try:
            return self.baseline()
        except KijunError:
            return None

    def best(self, judge: str) -> list[Output]:
        """The outputs of the judge's best baseline that later baselines replaced."""
        rows = self._rows(BEST, self.lock.best.digest) if self.lock.best else []
        return [Output.from_row(row["output"]) for row in rows if row["judge"] == judge]

    def _rows(self, path: str, expected: str) -> list[dict[str, Any]]:
        text = self.read(path)
        if text is None:
            raise KijunError(
                tr("{path} is missing, and {lock} needs it.", path=path, lock=LOCK), _RESTORE
            )
        try:
            rows = [json_text.loads(line) for line in text.split("\n") if line.strip()]
        except json_text.NotJson:
            rows = None
        if rows is None or digest_of_list(rows) != expected:
            raise KijunError(
                tr("{path} has been changed since {lock} was written.", path=path, lock=LOCK),
                _RESTORE,
            )
        return rows


def read_locked(read: Read) -> LockedFiles | None:
    """The lock and its files, or None where there is no lock."""
    text = read(LOCK)
    return None if text is None else LockedFiles(_parse_lock(text), read)


@lru_cache(maxsize=2)  # it holds a verdict for each case, and one page reads it several times
def _parse_lock(text: str) -> Lock:
    return parse_versioned(Lock, text, LOCK, _RESTORE)


def write_locked(
    root: Path, lock: Lock, files: Mapping[str, Iterable[dict[str, Any]]]
) -> list[str]:
    """Write the lock and the rows of its new `files`, and list the paths."""
    texts: dict[str, Iterable[str]] = {path: map(json_line, rows) for path, rows in files.items()}
    texts[LOCK] = lock.model_dump_json(indent=2) + "\n"
    write_whole({root / path: text for path, text in texts.items()})
    if not lock.provisional and (root / UNLABELLED).exists():
        (root / UNLABELLED).unlink()
        return [*texts, UNLABELLED]
    return list(texts)


def reviews_root(start: Path) -> Path:
    """The project that `start` is in, or else `start`: a bundle can be reviewed anywhere."""
    return nearest_root(start) or start.resolve()


def read_reviews(root: Path) -> list[Review]:
    return parse_reviews(read_text(root, REVIEWS), REVIEWS) if (root / REVIEWS).exists() else []


def parse_reviews(text: str, source: str) -> list[Review]:
    lines = enumerate(text.split("\n"), 1)
    return [_review(line, at_line(source, number)) for number, line in lines if line.strip()]


def add_review(root: Path, review: Review) -> None:
    """Append a review in one write, so that two people at once lose nothing."""
    path = root / REVIEWS
    path.parent.mkdir(parents=True, exist_ok=True)
    unended = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab", buffering=0) as file:
        file.write((b"\n" if unended else b"") + review.model_dump_json().encode() + b"\n")


def remove_review(root: Path, key: str) -> None:
    """Remove the lines of the review that has this key, and leave the others as they are."""
    lines = read_text(root, REVIEWS).split("\n")
    kept = (line for line in lines if not (line.strip() and _review(line, REVIEWS).key == key))
    write_whole({root / REVIEWS: "\n".join(kept)})


def _review(line: str, place: str) -> Review:
    fix = tr("Correct or remove that line.")
    with suppress(json_text.NotJson, TypeError):  # reported below, with its place
        if "approved" in json_text.loads(line):
            return parse_versioned(Approval, line, place, fix)
    return parse_versioned(Ruling, line, place, fix)

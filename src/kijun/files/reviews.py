"""Reading and adding to `evals/reviews.jsonl`."""

from contextlib import suppress
from pathlib import Path

import orjson

from kijun.files.project import nearest_root, parse_versioned, read_text
from kijun.records.reviews import Approval, Review, Ruling

REVIEWS = "evals/reviews.jsonl"


def reviews_root(start: Path) -> Path:
    """The project that `start` is in, or else `start`: a bundle can be reviewed anywhere."""
    return nearest_root(start) or start.resolve()


def read_reviews(root: Path) -> list[Review]:
    return parse_reviews(read_text(root, REVIEWS), REVIEWS) if (root / REVIEWS).exists() else []


def parse_reviews(text: str, source: str) -> list[Review]:
    lines = enumerate(text.split("\n"), 1)
    return [_review(line, f"{source}, line {number},") for number, line in lines if line.strip()]


def add_review(root: Path, review: Review) -> None:
    """One appended write, so that two people at once lose nothing."""
    path = root / REVIEWS
    path.parent.mkdir(parents=True, exist_ok=True)
    unended = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab", buffering=0) as file:
        file.write(b"\n" * unended + review.model_dump_json().encode() + b"\n")


def _review(line: str, place: str) -> Review:
    fix = "Correct or remove that line."
    with suppress(orjson.JSONDecodeError, TypeError):  # reported below, with its place
        if "approved" in orjson.loads(line):
            return parse_versioned(Approval, line, place, fix)
    return parse_versioned(Ruling, line, place, fix)

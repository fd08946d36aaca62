"""What people decided about a release, as `evals/reviews.jsonl` holds it, one line each.

Each is tied to content by its digest, so none carries over to changed text. The last line wins.
Since version 2 each also records what the judges saw, so that it outlasts a change elsewhere.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from kijun.records.base import Strict

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=5000)]


class Signed(Strict):
    version: Literal[1, 2] = 2
    name: Words
    reason: Words
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


class Ruling(Signed):
    """A person's label on one output, or one of its steps. It stands in for the judge's."""

    kind: Literal["ruling"] = "ruling"
    criterion: str
    id: str  # for readers; the digest decides
    output: str  # its digest
    seen: str | None = None  # a digest of its id and of what the judge saw
    step: int = 0
    label: str


class Approval(Signed):
    """A person's decision on a whole candidate, against one baseline."""

    kind: Literal["approval"] = "approval"
    candidate: str  # its digest
    baseline: str
    seen: dict[str, str] = {}  # a digest of each of the candidate's columns that a judge saw
    approved: bool


Review = Ruling | Approval

"""What a running server remembers of each person: what they saw, wrote, and can still undo."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from kijun.features.labelling.queues import QueueChoice, Subject

LabelKind = Literal["person", "unblinded"]

_UNDOS = 100


@dataclass(frozen=True, slots=True)
class Undoable:
    """One answer on a subject. A skip stored nothing."""

    subject: Subject
    stored: dict[str, LabelKind] = field(default_factory=dict)  # by criterion
    replaced: pl.DataFrame | None = None  # the person's labels that it corrected


class PersonMemory:
    """Tells a blind label from one that a verdict may have swayed."""

    def __init__(self) -> None:
        self.notes: dict[tuple[str, Subject], str] = {}  # by criterion, for when a subject returns
        self.undoable: dict[QueueChoice, deque[Undoable]] = defaultdict(
            lambda: deque(maxlen=_UNDOS)
        )
        self._seen: set[tuple[str, int, int]] = set()

    def saw(self, ratings: pl.DataFrame) -> None:
        """Note that they were shown these ratings. Their labels so far become final.

        All do, since a subject's absence from a list of disagreements tells its verdict too.
        """
        self._seen.update(ratings.select("criterion", "output", "step").iter_rows())
        self.undoable.clear()

    def is_blind(self, criterion: str, subject: Subject, labelled: bool) -> bool:
        """Whether an answer now is blind. A label can be corrected only while it can be undone."""
        if labelled:
            answers = (answer for answers in self.undoable.values() for answer in answers)
            return any(
                a.subject == subject and a.stored.get(criterion) == "person" for a in answers
            )
        return (criterion, *subject) not in self._seen

    def remember(self, choice: QueueChoice, answer: Undoable) -> None:
        """Keep an answer for undoing. A form that is sent twice is undone once."""
        answers = self.undoable[choice]
        if not (answers and answers[-1].subject == answer.subject and answers[-1].stored):
            answers.append(answer)

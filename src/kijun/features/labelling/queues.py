"""Which subject each person is asked about next.

Work is shared out, but one output in five goes to two people, so that their agreement can be
measured. Someone who has run out of new subjects gives second ratings on the rest.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import polars as pl

from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT, Queue

Subject = tuple[int, int]  # an output's key, and a step

# A random sample may never lack more than this many subjects that a person found too hard.
MOST_SKIPPED = 5
_SHARED_EVERY = 5
_HELD_SECONDS = 600


@dataclass(frozen=True, slots=True)
class QueueChoice:
    """What someone chose to label. The production queue draws on every period, so names no run."""

    criterion: str
    queue: Queue
    run: int = 0
    together: bool = False  # with every other criterion that the same reading answers


def read_together(criteria: Mapping[str, Criterion], name: str) -> list[str]:
    """The criteria that are asked of the same subjects as this one, itself included."""
    asks = {other: (c.subject, c.steps, c.scope) for other, c in criteria.items()}
    return [other for other in asks if asks[other] == asks[name]]


class QueueState:
    """The state of one queue: what is on each person's screen, and what they have put off."""

    def __init__(self, queue: Queue, steps: Callable[[int], list[int]]) -> None:
        self._queue, self._steps = queue, steps
        self._sampled = queue in ("random", "production")  # which holds a random sample too
        self._held: dict[str, tuple[Subject, float]] = {}
        self._skipped: dict[str, list[Subject]] = defaultdict(list)
        self.offered: set[Subject] = set()

    def next(self, person: str, order: pl.DataFrame, labels: pl.DataFrame) -> Subject | None:
        """`order` lists subjects, or outputs whose steps are all to be labelled in turn."""
        own = labels.filter(rater=person)
        if self._queue == "random":  # others' labels from another queue are not random ones
            labels = labels.filter(queue="random")
        elif self._queue == "second":  # where every subject has another's label
            labels = own
        shared = pl.col("output").is_in(order["output"].gather_every(_SHARED_EVERY).implode())
        twice = labels.filter(shared).group_by(SUBJECT).len().filter(pl.col("len") > 1)
        done = pl.concat(part[SUBJECT] for part in (own, labels.filter(~shared), twice))
        skipped = self._skipped[person] = _without(self._skipped[person], done)
        held = _without([self._held[person][0]] if person in self._held else [], own)
        taken = self._taken_from(person)
        waiting = chain(
            held,
            skipped if self._sampled and len(skipped) > MOST_SKIPPED else (),
            (s for s in self._open(order, done) if s not in skipped and s[0] not in taken),
            (s for s in self._open(order, own) if s not in skipped),
            skipped,
        )
        subject = next(waiting, None)
        if subject:
            self.hold(person, subject)
        return subject

    def passed(self, person: str, order: pl.DataFrame, labels: pl.DataFrame) -> pl.Series:
        """The outputs of a random draw before the first that still waits for this person."""
        done = labels.filter((pl.col("rater") == person) | (pl.col("queue") == "random"))
        waiting = (s for s in self._open(order, done[SUBJECT]) if s not in self._skipped[person])
        first = next(waiting, None)
        return order["output"][: order["output"].index_of(first[0]) if first else None]

    def hold(self, person: str, subject: Subject) -> None:
        self._held[person] = subject, time.monotonic()
        self._skipped[person] = [s for s in self._skipped[person] if s != subject]
        self.offered.add(subject)

    def release(self, person: str) -> None:
        self._held.pop(person, None)

    def skip(self, person: str, subject: Subject) -> None:
        self.release(person)
        self._skipped[person] = [*(s for s in self._skipped[person] if s != subject), subject]

    def must_return(self, person: str) -> bool:
        """Whether one more skip only brings back an earlier one."""
        return self._sampled and len(self._skipped[person]) >= MOST_SKIPPED

    def _taken_from(self, person: str) -> set[int]:
        lapsed = time.monotonic() - _HELD_SECONDS
        return {s[0] for other, (s, at) in self._held.items() if other != person and at > lapsed}

    def _open(self, order: pl.DataFrame, done: pl.DataFrame) -> Iterator[Subject]:
        if "step" in order.columns:
            waiting = order.join(done, on=SUBJECT, how="anti", maintain_order="left")
            yield from (s for s in waiting.iter_rows() if s[1] in self._steps(s[0]))
        else:
            seen = set(done[SUBJECT].iter_rows())
            subjects = ((key, step) for key in order["output"] for step in self._steps(key))
            yield from (subject for subject in subjects if subject not in seen)


def _without(subjects: list[Subject], labels: pl.DataFrame) -> list[Subject]:
    if not subjects:
        return []
    near = labels.filter(pl.col("output").is_in([output for output, _ in subjects]))
    labelled = set(near[SUBJECT].iter_rows())
    return [subject for subject in subjects if subject not in labelled]

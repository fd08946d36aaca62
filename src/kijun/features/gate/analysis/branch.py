"""What a branch changed in people's reviews and in the lock, as `gate --base` sees it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kijun.records.lock import Review, Ruling
from kijun.render.blocks import Block, Text
from kijun.render.figures import count
from kijun.render.report import Part

_ADDS = {
    "approval": "This branch adds an approval by {name}.",
    "rejection": "This branch adds a rejection by {name}.",
    "ruling": "This branch adds {rulings} by {name}: {ids}.",
}
_REMOVES = {
    "approval": "This branch removes an approval by {name}. It counts until the merge.",
    "rejection": "This branch removes a rejection by {name}. It counts until the merge.",
    "ruling": "This branch removes {rulings} by {name}: {ids}. A ruling counts until the merge.",
}


class BranchChanges(Part):
    """What whoever merges the branch must check, since the gate cannot know who wrote it."""

    added: list[Review]
    removed: list[Review]
    changes_lock: bool

    def blocks(self) -> Iterator[Block]:
        yield from _named(self.added, _ADDS)
        yield from _named(self.removed, _REMOVES)
        if self.changes_lock:
            yield Text("This branch changes `kijun.lock`. The new lock counts once merged.", "warn")


class Branch(Part):
    """It goes with the evidence, so that a replay counts the same reviews as the gate did."""

    base_reviews: list[Review]
    removed: list[Review]
    changes_lock: bool

    def in_force(self, own: Sequence[Review]) -> list[Review]:
        """The base's reviews, whatever the branch did to them, and then those that it added."""
        return [*self.base_reviews, *without(own, self.base_reviews)]

    def changes(self, own: Sequence[Review]) -> BranchChanges:
        added = without(own, self.base_reviews)
        return BranchChanges(added=added, removed=self.removed, changes_lock=self.changes_lock)


def without(reviews: Iterable[Review], others: Iterable[Review]) -> list[Review]:
    """`reviews`, less one for each of `others`."""
    left, rest = Counter(map(_content, others)), []
    for review in reviews:
        left[content := _content(review)] -= 1
        if left[content] < 0:
            rest.append(review)
    return rest


def _content(review: Review) -> str:
    """A line written with no time gets a new one each time that it is read."""
    return review.model_dump_json(exclude={"time"})


def _named(reviews: Iterable[Review], sentences: dict[str, str]) -> Iterator[Block]:
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for review in reviews:
        if isinstance(review, Ruling):
            groups["ruling", review.name].append(review.id)
        else:
            groups["approval" if review.approved else "rejection", review.name] = []
    for (kind, name), ids in groups.items():
        rulings, on = count(len(ids), "ruling"), ", ".join(dict.fromkeys(ids))
        yield Text(sentences[kind].format(name=name, rulings=rulings, ids=on), "warn")

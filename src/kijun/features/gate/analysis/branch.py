"""What a branch changed in people's reviews and in the lock, as `gate --base` sees it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kijun.features.gate.analysis.gate_change import GateChange
from kijun.i18n import tr, trn
from kijun.records.lock import Review, Ruling
from kijun.render.blocks import Block, Text
from kijun.render.figures import with_commas
from kijun.render.report import Part


class BranchChanges(Part):
    """What whoever merges the branch must check, since the gate cannot know who wrote it."""

    added: list[Review]
    removed: list[Review]
    changes_lock: bool

    def blocks(self) -> Iterator[Block]:
        yield from (Text(_added(*group), "warn") for group in _by_person(self.added))
        yield from (Text(_removed(*group), "warn") for group in _by_person(self.removed))
        if self.changes_lock:
            yield Text(
                tr("This branch changes `kijun.lock`. The new lock counts once merged."), "warn"
            )


class Branch(Part):
    """The base's reviews, and what the branch did to them and to the lock.

    It goes with the evidence, so that a replay counts the same reviews as the gate did.
    """

    base_reviews: list[Review]
    removed: list[Review]
    changes_lock: bool
    change: GateChange | None = None

    def in_force(self, own: Sequence[Review]) -> list[Review]:
        """The base's reviews, whatever the branch did to them, and then those that it added."""
        return [*self.base_reviews, *without(own, self.base_reviews)]

    def changes(self, own: Sequence[Review]) -> BranchChanges:
        added = without(own, self.base_reviews)
        return BranchChanges(added=added, removed=self.removed, changes_lock=self.changes_lock)


def without(reviews: Iterable[Review], others: Iterable[Review]) -> list[Review]:
    """`reviews`, less one for each of `others`."""
    left, rest = Counter(other.key for other in others), []
    for review in reviews:
        left[key := review.key] -= 1
        if left[key] < 0:
            rest.append(review)
    return rest


def _by_person(reviews: Iterable[Review]) -> list[tuple[str, str, list[str]]]:
    """Each person's reviews of each kind: the kind, the name, and the ids that were ruled on."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for review in reviews:
        if isinstance(review, Ruling):
            groups["ruling", review.name].append(review.id)
        else:
            groups["approval" if review.approved else "rejection", review.name] = []
    return [(kind, name, ids) for (kind, name), ids in groups.items()]


def _added(kind: str, name: str, ids: Sequence[str]) -> str:
    if kind == "approval":
        return tr("This branch adds an approval by {name}.", name=name)
    if kind == "rejection":
        return tr("This branch adds a rejection by {name}.", name=name)
    return trn(
        "This branch adds {n:,} ruling by {name}: {ids}.",
        "This branch adds {n:,} rulings by {name}: {ids}.",
        len(ids),
        name=name,
        ids=with_commas(dict.fromkeys(ids)),
    )


def _removed(kind: str, name: str, ids: Sequence[str]) -> str:
    if kind == "approval":
        return tr(
            "This branch removes an approval by {name}. It counts until the merge.", name=name
        )
    if kind == "rejection":
        return tr(
            "This branch removes a rejection by {name}. It counts until the merge.", name=name
        )
    return trn(
        "This branch removes {n:,} ruling by {name}: {ids}. A ruling counts until the merge.",
        "This branch removes {n:,} rulings by {name}: {ids}. A ruling counts until the merge.",
        len(ids),
        name=name,
        ids=with_commas(dict.fromkeys(ids)),
    )

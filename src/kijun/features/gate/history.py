"""Past decisions on releases. One that was held is decided again as people's reviews come in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from kijun.features.gate.analysis.decision import Decision, decide, with_approval
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import ReviewCase
from kijun.features.gate.analysis.sensitivity import rounded
from kijun.files.lock import read_reviews
from kijun.records.lock import Review
from kijun.render.blocks import Figure
from kijun.store.documents import Document, DocumentKind, Documents

BUNDLE = "bundle"  # the key of the release that `serve --bundle` was given
_REMEMBERED = 64

DECISION = DocumentKind("gate", Decision)
EVIDENCE = DocumentKind("bundle", Evidence)  # the attachment of a decision that people may review


@dataclass(frozen=True)
class Release:
    """One past decision, as it stands after the reviews so far."""

    key: str
    decision: Decision
    evidence: Evidence | None = None  # kept only where people may rule
    first_held: Sequence[ReviewCase] = ()  # before any ruling

    @cached_property
    def waiting(self) -> set[tuple[str, str]]:
        """The judge and id of each case that still holds it."""
        held = self.decision.steps.review.cases if self.decision.outcome == "human_review" else []
        return {(case.judge, case.case) for case in held}

    @cached_property
    def cases(self) -> list[ReviewCase]:
        """All that people were asked about, in an order that their rulings do not disturb."""
        listed = [*self.first_held, *self.decision.steps.review.cases]
        return list({(case.judge, case.case): case for case in listed}.values())

    @property
    def waiting_places(self) -> list[int]:
        """Where in `cases`, counted from 1, those that still hold it stand."""
        return [n for n, c in enumerate(self.cases, 1) if (c.judge, c.case) in self.waiting]

    @property
    def worst_difference(self) -> Figure | None:
        """The lowest difference from the baseline under a judge that decides, with its margin."""
        changes = [c for c in self.decision.steps.regression.judges.values() if c.decides]
        worst = min(changes, key=lambda change: change.difference.low or 0, default=None)
        return Figure(worst.difference, "points", -rounded(worst.margin)) if worst else None


class _Replay:
    """Decides again only when the reviews have changed."""

    def __init__(self, key: str, evidence: Evidence) -> None:
        unreviewed = decide(evidence)
        self._evidence, self._held = evidence, unreviewed.steps.review.cases
        self._last: tuple[list[Review], Release] = (
            [],
            Release(key, unreviewed, evidence, self._held),
        )

    def after(self, reviews: list[Review]) -> Release:
        known, release = self._last
        if known != reviews:
            decision = decide(self._evidence, reviews)
            release = Release(release.key, decision, self._evidence, self._held)
            self._last = reviews, release
        return release


class Releases:
    """The decisions in a store, and the one in a bundle if the web app was given one."""

    def __init__(self, root: Path, documents: Documents | None, bundle: Evidence | None) -> None:
        self._root, self._documents = root, documents
        self._bundle = bundle and _Replay(BUNDLE, bundle)
        self._opened = lru_cache(_REMEMBERED)(self._open)

    def history(self, rows: slice) -> list[Release]:
        """Newest first."""
        return list(self.every(rows))

    def every(self, rows: slice = slice(None)) -> Iterator[Release]:
        """Newest first, each decided only when it is reached."""
        stored = self._documents.newest(DECISION, limit=rows.stop) if self._documents else []
        reviews = read_reviews(self._root)
        return (self._release(document, reviews) for document in stored[rows])

    def stored(self, key: int) -> Release | None:
        document = self._documents.get(DECISION, key) if self._documents else None
        return self._release(document, read_reviews(self._root)) if document else None

    def bundled(self) -> Release | None:
        return self._bundle.after(read_reviews(self._root)) if self._bundle else None

    def _release(self, document: Document[Decision], reviews: list[Review]) -> Release:
        opened = self._opened(document)
        if isinstance(opened, _Replay):
            return opened.after(reviews)
        return Release(opened.key, with_approval(opened.decision, reviews))

    def _open(self, document: Document[Decision]) -> Release | _Replay:
        key = str(document.key)
        if self._documents and document.attachment is not None:
            bundle = self._documents.get(EVIDENCE, document.attachment)
            if bundle:  # unless it was purged
                return _Replay(key, bundle.body)
        return Release(key, document.body)

"""Past decisions on releases. One that was held is decided again as people's reviews come in."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from kijun.errors import KijunError
from kijun.features.gate.analysis.approvals import with_approval
from kijun.features.gate.analysis.decide import decide
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import ReviewCase
from kijun.features.gate.analysis.sensitivity import rounded
from kijun.features.gate.analysis.steps import Outcome
from kijun.features.gate.past_reviews import PastReview, past_reviews
from kijun.files.lock import LockedFiles, from_disk, read_locked, read_reviews
from kijun.records.lock import Review
from kijun.records.outputs import outputs_digest
from kijun.render.blocks import Figure
from kijun.store.documents import Document, DocumentKind, Documents

BUNDLE = "bundle"  # the key of the release that `serve --bundle` was given
_REMEMBERED = 64

# Whether a decision still speaks for its candidate. It does not once that has been decided again,
# once the baseline or the lock has changed, or once it has become the baseline itself.
State = Literal["present", "replaced", "outdated", "baseline"]

DECISION = DocumentKind("gate", Decision)
EVIDENCE = DocumentKind("bundle", Evidence)  # the attachment of a decision that people may review


@dataclass(frozen=True)
class Release:
    """One past decision, as it stands after the reviews so far."""

    key: str
    decision: Decision
    evidence: Evidence | None = None  # kept only where people may rule
    first_held: Sequence[ReviewCase] = ()  # before any ruling
    reviews: Sequence[Review] = ()  # all of the project's
    state: State = "present"
    replaced_by: int | None = None  # the key of the candidate's newest decision
    first_outcome: Outcome | None = None  # what the command said, whatever people did since

    @cached_property
    def past_reviews(self) -> list[PastReview]:
        return list(past_reviews(self.decision, self.evidence, self.reviews))

    def status(self, case: ReviewCase) -> Literal["waiting", "settled", "unread"]:
        """A case is unread if the release was decided with no ruling on it."""
        if (case.judge, case.case) in self.waiting:
            return "waiting"
        ruled = {past.subject for past in self.past_reviews if past.counts}
        subjects = {(scores.digest, scores.step) for scores in (*case.before, *case.after)}
        return "settled" if ruled & subjects else "unread"

    @property
    def waits_for_people(self) -> bool:
        return self.state == "present" and self.decision.outcome == "human_review"

    @cached_property
    def waiting(self) -> set[tuple[str, str]]:
        """The judge and id of each case that still holds it."""
        held = self.decision.steps.review.cases if self.waits_for_people else []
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

    def __init__(self, key: str, evidence: Evidence, first_outcome: Outcome | None = None) -> None:
        unreviewed, self._evidence = decide(evidence), evidence
        held = unreviewed.steps.review.cases
        self._last = Release(key, unreviewed, evidence, held, [], first_outcome=first_outcome)

    def after(self, reviews: list[Review]) -> Release:
        release = self._last
        if release.reviews != reviews:
            decision = decide(self._evidence, reviews)
            self._last = release = replace(release, decision=decision, reviews=reviews)
        return release


class Releases:
    """The decisions in a store, and the one in a bundle if the web app was given one."""

    def __init__(self, root: Path, documents: Documents | None, bundle: Evidence | None) -> None:
        self._root, self._documents = root, documents
        self._bundle = bundle and _Replay(BUNDLE, bundle)
        self._opened = lru_cache(_REMEMBERED)(self._open)
        self._candidates: dict[int, tuple[str, ...]] = {}
        self._baselines: dict[str, str] = {}
        self.reviewing = threading.Lock()  # held from reading the reviews to changing them

    def history(self, rows: slice) -> list[Release]:
        """Newest first."""
        return self._with_states(list(self.every(rows)))

    def every(self, rows: slice = slice(None)) -> Iterator[Release]:
        """Newest first, each decided only when it is reached."""
        stored = self._documents.newest(DECISION, limit=rows.stop) if self._documents else []
        reviews = read_reviews(self._root)
        return (self._release(document, reviews) for document in stored[rows])

    def stored(self, key: int) -> Release | None:
        document = self._documents.get(DECISION, key) if self._documents else None
        if document is None:
            return None
        return self._with_states([self._release(document, read_reviews(self._root))])[0]

    def bundled(self) -> Release | None:
        return self._bundle.after(read_reviews(self._root)) if self._bundle else None

    def _with_states(self, releases: list[Release]) -> list[Release]:
        if not (releases and self._documents):
            return releases
        oldest, newest = min(int(r.key) for r in releases), dict[tuple[str, ...], int]()
        for document in self._documents.newest(DECISION, limit=None):
            if document.key >= oldest:
                if document.key not in self._candidates:
                    self._candidates[document.key] = _candidate(document.body)
                newest.setdefault(self._candidates[document.key], document.key)
        approved = read_locked(from_disk(self._root))
        return [
            replace(release, state=self._under_lock(release.decision, approved))
            if (last := newest[_candidate(release.decision)]) == int(release.key)
            else replace(release, state="replaced", replaced_by=last)
            for release in releases
        ]

    def _under_lock(self, decision: Decision, approved: LockedFiles | None) -> State:
        """`compare` uses no lock, and `--base` one that is not this checkout's."""
        if decision.command != "gate" or decision.base:
            return "present"
        if approved is None:
            return "outdated"
        baseline, terms = self._baseline(approved), approved.lock.terms
        if baseline == decision.baseline.digest:
            return "present" if decision.terms in (None, terms) else "outdated"
        return "baseline" if baseline == decision.candidate.digest else "outdated"

    def _baseline(self, approved: LockedFiles) -> str | None:
        """The digest that a gate would give today's baseline, unless its file is damaged."""
        if (file := approved.lock.baseline.digest) not in self._baselines:
            with suppress(KijunError):
                self._baselines[file] = outputs_digest(approved.baseline())
        return self._baselines.get(file)

    def _release(self, document: Document[Decision], reviews: list[Review]) -> Release:
        opened = self._opened(document)
        if isinstance(opened, _Replay):
            return opened.after(reviews)
        return replace(opened, decision=with_approval(opened.decision, reviews), reviews=reviews)

    def _open(self, document: Document[Decision]) -> Release | _Replay:
        key = str(document.key)
        if self._documents and document.attachment is not None:
            bundle = self._documents.get(EVIDENCE, document.attachment)
            if bundle:  # unless it was purged
                return _Replay(key, bundle.body, document.body.outcome)
        return Release(key, document.body, first_outcome=document.body.outcome)


def _candidate(decision: Decision) -> tuple[str, ...]:
    """What a decision is about. A candidate has one gate, but may be compared with many runs."""
    against = decision.baseline.digest if decision.command == "compare" else ""
    return decision.candidate.digest, against

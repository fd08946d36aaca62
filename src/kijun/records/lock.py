"""What was approved, as git holds it: `kijun.lock`, its anchors, and people's reviews.

An anchor is a labelled output that is scored again at every gate. Neither its text nor its label
changes, so when its verdicts do, the judge has. A provisional lock has anchors with no label, and
judges that are frozen but not accepted.

A review is tied to content by its digest, so none carries over to changed text. The last line wins.
Since version 2 it also records what the judges saw, so that it outlasts a change elsewhere.
"""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from kijun.i18n import tr
from kijun.records.base import Strict, digest, short
from kijun.records.outputs import Output
from kijun.records.policy import Lean, Policy

ANCHOR_REPEATS = 3
UNLABELLED = "evals/anchors/unlabelled.jsonl"  # the anchors of a provisional lock
PROVISIONAL = tr(
    "The lock is provisional: its judges were frozen without people's labels. To complete it, "
    "label some outputs, then run `kijun lock`."
)


class Anchor(Strict):
    id: str  # the output's id and the start of its digest, so unique across runs
    criterion: str
    run: str  # where it came from
    labels: dict[int, str]  # people's verdict on each step; 0 is the whole output
    disputed: tuple[int, ...] = ()  # the steps on which people split
    # Each person's own label, on the steps that several labelled.
    opinions: dict[int, tuple[str, ...]] = Field({}, exclude_if=lambda opinions: not opinions)
    output: dict[str, Any]

    def as_output(self) -> Output:
        return Output.from_row(self.output | {"id": self.id})


def anchor_of(subject: str) -> str:
    """The anchor's id in a verdict's name, which may add a step or order: `q1@5eb63bbb#BA`."""
    id, at, rest = subject.rpartition("@")
    return id + at + rest.partition("#")[0]


class AnchorFile(Strict):
    """One version of the anchors: what it added or changed. Its file is never written again."""

    digest: str
    dropped: tuple[tuple[str, str], ...] = ()  # the criterion and id of earlier anchors


class Baseline(Strict):
    """Which run the baseline file holds."""

    digest: str
    outputs: int
    run: str
    product_version: str | None = None
    dataset_version: str | None = None
    settings: dict[str, Any] = {}


class BestBaselines(Strict):
    """For each judge whose best baseline is an earlier one, that run's name."""

    digest: str  # of the file that holds those runs' replaced outputs
    runs: dict[str, str]


class LockedJudge(Strict):
    """A judge as it was accepted, or as a provisional lock froze it."""

    criterion: str
    accepted: datetime
    digest: str
    contract: dict[str, Any]
    # A function's files and their digests. Version 1 has only its own module's, in `served`.
    code: dict[str, str] | None = Field(None, exclude_if=lambda code: code is None)
    reading: dict[str, Any]  # how its answers become passes: threshold, review band, pass_from
    policy: Policy
    served: tuple[str, ...]  # the models, fingerprints or code that answered; clues, not terms
    flip_rate: float
    evidence: dict[str, Any]  # the figures that it was accepted on; none if it was only frozen
    leans: dict[str, Lean]  # how far each surface feature moved its verdicts
    verdicts: dict[str, tuple[str | None, ...]]  # on each anchor, at acceptance
    tuned: tuple[str, ...] = ()  # the anchors that `improve` tuned its rubric on
    baseline: dict[str, str] = {}  # its label on each baseline output, by a digest of what it saw

    @property
    def identity(self) -> str:
        """A digest of this entry. Moving only the baseline leaves it alone."""
        return short(digest(self.model_dump(mode="json", exclude={"policy"})))

    @property
    def provisional(self) -> bool:
        return not self.evidence

    def loosened_by(self, policy: Policy) -> list[str]:
        """How `policy` is looser than its own. A frozen judge met no limits of acceptance."""
        return policy.looser_than(
            self.policy.accepting_as(policy) if self.provisional else self.policy
        )

    def held_to(self, policy: Policy) -> Policy:
        """`policy`, but a frozen judge may flip as often as it did then, on top of `max_flip`."""
        flips = {"max_flip": min(1, policy.max_flip + self.flip_rate)}
        return policy.with_keys(flips) if self.provisional else policy

    def due(self, policy: Policy) -> date:
        """When it must be calibrated again, under today's policy."""
        return (self.accepted + timedelta(days=policy.recalibrate_days)).date()

    def is_due(self, policy: Policy) -> bool:
        return not self.provisional and self.due(policy) <= datetime.now(UTC).date()


class Amendment(Strict):
    """A lock that loosened the gate or altered its anchors, and why."""

    time: datetime
    changes: tuple[str, ...]  # plain text for readers of git, in the language of whoever locked
    reason: str


class Lock(Strict):
    """The content of `kijun.lock`."""

    version: Literal[1, 2] = 2
    created: datetime
    amendments: tuple[Amendment, ...] = ()
    baseline: Baseline
    best: BestBaselines | None = None
    anchors: tuple[AnchorFile, ...]  # version N is the Nth
    # The digest of the unlabelled anchors, which only a provisional lock has.
    unlabelled: str | None = Field(None, exclude_if=lambda value: value is None)
    checks: dict[str, Any]  # the blocking ones
    slices: tuple[str, ...] = ()  # the plain columns that the config declared as slices
    judges: dict[str, LockedJudge]

    @property
    def provisional(self) -> bool:
        return self.unlabelled is not None

    @property
    def terms(self) -> str:
        """A digest of what a candidate is held to, besides the baseline."""
        judges = {"__all__": {"criterion", "contract", "code", "reading", "policy"}}
        held_to: dict[str, Any] = {"judges": judges, "checks": True, "slices": True, "best": True}
        terms = self.model_dump(mode="json", include=held_to)
        return digest(terms | {"provisional": True} if self.provisional else terms)


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=5000)]


class Signed(Strict):
    """What every review has: who made it, why and when."""

    version: Literal[1, 2] = 2
    name: Words
    reason: Words
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    @property
    def key(self) -> str:
        """A digest of all but its time: a line with none gets a new one whenever it is read."""
        return digest(self.model_dump(mode="json", exclude={"time"}))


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
    texts: str | None = None  # its digest without latency and cost
    baseline: str
    seen: dict[str, str] = {}  # a digest of each of the candidate's columns that a judge saw
    change: str | None = None  # the digest of the change to the gate that came with it
    approved: bool


Review = Ruling | Approval

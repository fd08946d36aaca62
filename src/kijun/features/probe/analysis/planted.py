"""What a judge made of planted errors. They can show that it is blind, never that it is good."""

from collections.abc import Iterable, Iterator

from kijun.i18n import tr, trc
from kijun.records.criteria import ErrorKind
from kijun.render.blocks import Badge, Block, Excerpt, Figure, Table, Text
from kijun.render.figures import listed
from kijun.render.report import Part
from kijun.stats.estimate import Rate

MOST = 0.5  # a kind of error counts as caught where at least this share of it is

_KINDS: dict[ErrorKind, str] = {
    "number": trc("planted error", "a changed number"),
    "name": trc("planted error", "a changed name"),
    "negation": trc("planted error", "a negated statement"),
    "unsupported": trc("planted error", "an added claim"),
    "off_topic": trc("planted error", "another case's answer"),
    "empty": trc("planted error", "an empty answer"),
}


class PlantedExample(Part):
    """An answer that the judge passed, and the same with an error planted."""

    id: str
    before: str
    after: str
    caught: bool
    reason: str | None
    question: str = ""


class PlantedErrors(Part):
    """How the judge fared on one kind of planted error."""

    caught: Rate  # the share that it failed, of those on which it gave a verdict
    unanswered: int = 0
    required: bool = False  # the criterion lists the kind in `catches`
    examples: list[PlantedExample] = []  # those that it missed come first

    @property
    def mostly_caught(self) -> bool:
        return (self.caught.value or 0) >= MOST

    @property
    def blind(self) -> bool:
        """Whether it misses most of them, beyond doubt."""
        return self.caught.high is not None and self.caught.high < MOST

    @property
    def badge(self) -> Badge:
        if self.blind:
            return Badge(tr("blind"), "bad" if self.required else "warn")
        if self.caught.low is not None and self.caught.low >= MOST:
            return Badge(tr("catches most"), "good")
        return Badge(trc("planted error", "unclear"))


Planted = dict[ErrorKind, PlantedErrors]


def unquoted(planted: Planted) -> Planted:
    """A copy without users' texts, so that it may be kept after they are purged."""
    return {kind: found.model_copy(update={"examples": []}) for kind, found in planted.items()}


def kinds_in_words(kinds: Iterable[ErrorKind]) -> str:
    return listed([_KINDS[kind] for kind in kinds], most=len(_KINDS))


def blindness(planted: Planted) -> list[str]:
    """A sentence on the errors that the criterion says must fail, if the judge is blind to any."""
    if kinds := [kind for kind, found in planted.items() if found.required and found.blind]:
        return [tr("The judge misses most planted errors: {kinds}.", kinds=kinds_in_words(kinds))]
    return []


def planted_blocks(planted: Planted, examples: int = 2) -> Iterator[Block]:
    if not planted:
        return
    rows = [(_KINDS[kind], Figure(found.caught), found.badge) for kind, found in planted.items()]
    yield Table([tr("Planted error"), tr("Caught"), tr("Finding")], rows)
    yield Text(
        tr("Planted errors can show that a judge is blind. Only people's labels accept one."),
        detail=True,
    )
    if blind := [kind for kind, found in planted.items() if found.blind and not found.required]:
        advice = tr(
            "The judge misses these planted errors: {kinds}. If it should catch them, list them in "
            "the criterion's `catches`, and `kijun probe` will fail while it misses them.",
            kinds=kinds_in_words(blind),
        )
        yield Text(advice, "warn")
    worst = sorted(planted.items(), key=lambda item: item[1].caught.value or 0)
    missed = [(kind, e) for kind, found in worst for e in found.examples[:1] if not e.caught]
    for place, (kind, example) in enumerate(missed[:examples]):
        texts: dict[str, str] = {
            tr("As it was"): example.before,
            tr("With the error"): example.after,
        }
        if example.reason:
            texts[tr("The judge's reason")] = example.reason
        title = tr("Missed {kind}: {id}", kind=_KINDS[kind], id=example.id)
        yield Excerpt(title, texts, example.question, detail=place > 0)

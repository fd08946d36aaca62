"""The trials that `gate --system` made, and what they say about making more."""

from collections.abc import Iterator

from kijun.i18n import sentences, tr, trn
from kijun.render.blocks import Block, Text
from kijun.render.report import Part

MAX_TRIALS = 8  # that one gate adds, unless `--max-trials` says otherwise


class Trials(Part):
    """How a generated candidate came about."""

    system: str
    recipe: str  # a digest of the system and the cases
    run: str = ""  # the stored run that holds them
    count: int = 0  # of each case
    earlier: int = 0  # those of them that earlier gates made
    deterministic: bool = False  # asked again, it gave the same answers
    carried: bool = False  # the next gate of this system adds to them

    def blocks(self) -> Iterator[Block]:
        made = trn(
            "The candidate is {n:,} trial of each case, from the system `{system}`.",
            "The candidate is {n:,} trials of each case, from the system `{system}`.",
            self.count,
            system=self.system,
        )
        earlier = tr(
            "Earlier gates of the same system made {n:,} of them. If it has changed outside this "
            "checkout, give it a new `version` in kijun.toml to start afresh.",
            n=self.earlier,
        )
        same = tr("Asked again, it gave the same answers, so more trials cannot help.")
        if self.count:
            yield Text(
                sentences(
                    made, earlier if self.earlier else None, same if self.deterministic else None
                )
            )

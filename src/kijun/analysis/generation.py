"""The report of `generate`."""

from collections.abc import Iterator
from typing import Any

from kijun.render.blocks import Block, Headline, Next, Quote, Table, Text
from kijun.render.figures import count
from kijun.render.report import SHORT_OF_EVIDENCE, Report

LISTED = 20


class Generated(Report):
    run: str
    system: str
    product_version: str | None
    settings: dict[str, Any]
    cases: int
    trials: int
    outputs: int  # so far
    failed: int  # crashes and timeouts, which are among the outputs
    errors: dict[str, str]  # the first of them, by id

    @property
    def exit_code(self) -> int:
        return SHORT_OF_EVIDENCE if self.cut_short else 0

    def blocks(self) -> Iterator[Block]:
        asked = f"{count(self.cases, 'case')}, {count(self.trials, 'trial')} each"
        if self.cut_short:
            yield Headline(
                f"`--max-calls` stopped the run `{self.run}` at {self.outputs:,} of "
                f"{count(self.cases * self.trials, 'output')} ({asked})."
            )
        else:
            made_by = " ".join(filter(None, (f"`{self.system}`", self.product_version)))
            yield Headline(
                f"The run `{self.run}` holds {count(self.outputs, 'output')} of the system "
                f"{made_by} ({asked})."
            )
        if self.failed:
            yield Text(
                f"The system gave no answer in {self.failed:,} of them. Each counts as a failure.",
                "warn",
            )
            yield Table(["Output", "Why"], [[id, Quote(why)] for id, why in self.errors.items()])
        if self.cut_short:
            yield Next("Run the same command again: it resumes, and stores the run once complete.")
        elif self.failed == self.outputs:
            yield Next("Every call failed. Correct the system, then generate under a new `--run`.")
        else:
            yield Next(f"Score it with `kijun score {self.run}`.")

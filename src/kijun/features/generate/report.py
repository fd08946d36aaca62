"""The report of `generate`."""

from collections.abc import Iterator
from typing import Any

from kijun.i18n import tr, trn
from kijun.render.blocks import Block, Headline, Next, Quote, Table, Text
from kijun.render.report import SHORT_OF_EVIDENCE, Report


class Generated(Report):
    """The run that was made, and the cases that the system failed."""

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
        size = tr(
            "{cases}, {trials} each",
            cases=trn("{n:,} case", "{n:,} cases", self.cases),
            trials=trn("{n:,} trial", "{n:,} trials", self.trials),
        )
        if self.cut_short:
            yield Headline(
                trn(
                    "`--max-calls` stopped the run `{run}` at {done:,} of {n:,} output ({size}).",
                    "`--max-calls` stopped the run `{run}` at {done:,} of {n:,} outputs ({size}).",
                    self.cases * self.trials,
                    run=self.run,
                    done=self.outputs,
                    size=size,
                )
            )
        else:
            system = " ".join(filter(None, (f"`{self.system}`", self.product_version)))
            yield Headline(
                trn(
                    "The run `{run}` holds {n:,} output of the system {system} ({size}).",
                    "The run `{run}` holds {n:,} outputs of the system {system} ({size}).",
                    self.outputs,
                    run=self.run,
                    system=system,
                    size=size,
                )
            )
        if self.failed:
            yield Text(
                tr(
                    "The system gave no answer in {n:,} of them. Each counts as a failure.",
                    n=self.failed,
                ),
                "warn",
            )
            yield Table(
                [tr("Output"), tr("Why")], [[id, Quote(why)] for id, why in self.errors.items()]
            )
        if self.cut_short:
            yield Next(
                tr("Run the same command again: it resumes, and stores the run once complete.")
            )
        elif self.failed == self.outputs:
            yield Next(
                tr("Every call failed. Correct the system, then generate under a new `--run`.")
            )
        else:
            yield Next(tr("Score it with `kijun score {run}`.", run=self.run))

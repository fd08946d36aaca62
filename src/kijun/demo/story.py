"""The demo's story. It runs each command for real, and shows the start of its report."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stderr
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from rich.cells import set_cell_size
from rich.console import Console
from rich.live import Live
from rich.text import Text as Styled

from kijun.demo import folder, shop
from kijun.features.calibrate.report import Calibration
from kijun.features.gate.analysis.decision import Decision
from kijun.features.lock.report import LockReport
from kijun.features.monitor.report import MonitorReport
from kijun.files.options import ReadOptions
from kijun.files.outputs import read_outputs
from kijun.i18n import tr, trc
from kijun.render import text
from kijun.render.blocks import Block, Excerpt, Heading, Headline, Text
from kijun.render.figures import number, percent
from kijun.render.report import Report

AnyReport = TypeVar("AnyReport", bound=Report)
RunCommand = Callable[[Sequence[str]], Report]  # from the words after `kijun` to its report

_JUDGE = "faithful"
_BARS = "▁▂▃▄▅▆▇█"


@dataclass
class Narrator:
    """Runs the demo's commands, and prints the story around them."""

    command: RunCommand
    console: Console = field(default_factory=lambda: Console(highlight=False))
    _sections: int = 0

    def section(self, title: str, introduction: str) -> None:
        self._sections += 1
        self.console.print()
        self.show(Heading(f"{self._sections}. {title}"), Text(introduction))
        self.console.print()

    def show(self, *blocks: Block) -> None:
        for block in blocks:
            text.show([block], "", self.console)

    def prompt(self, line: str, comment: str = "") -> None:
        """Show a line as if typed in a shell."""
        typed = Styled.assemble(
            ("$ ", "dim"), (line, "cyan"), (comment and f"  # {comment}", "dim")
        )
        self.console.print(typed, soft_wrap=True)

    def run(self, line: str, kind: type[AnyReport], *, quietly: bool = False) -> AnyReport:
        """Run a line as one types it: `kijun` and its arguments, after any NAME=VALUE."""
        if not quietly:
            self.prompt(line)
        words = shlex.split(line)
        start = words.index("kijun")
        settings = dict(word.split("=") for word in words[:start])
        with environment(**settings), redirect_stderr(StringIO()):  # progress bars would flicker
            report = self.command(words[start + 1 :])
        assert isinstance(report, kind)
        return report

    def decide(self, line: str, kind: type[AnyReport]) -> AnyReport:
        """Run it, and show the sentence that its report opens with."""
        report = self.run(line, kind)
        self.show(next(report.blocks()))
        return report


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set environment variables inside this block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def tell(root: Path, command: RunCommand) -> None:
    """Write the demo's project in `root`, and run the story in it."""
    today, narrator = datetime.now(UTC).date(), Narrator(command)
    folder.create(root, today)
    narrator.show(
        Headline(tr("Kijun measures an LLM judge, locks it, and gates releases on it.")),
        Text(
            tr(
                "In this demo, a shop's support assistant answers in English and Japanese, and "
                "a judge checks each answer against the shop's policy. The shop is made up, its "
                "labels are synthetic, and the judge is a rule-based stand-in for a model "
                "(`{file}`). The commands and their figures are real.",
                file=folder.JUDGE,
            )
        ),
    )
    # The demo must never write to a team's own database.
    with chdir(root), environment(KIJUN_STORE="", STAND_IN_UPDATE=""):
        _first_judge(narrator)
        _better_judge(narrator)
        _releases(narrator)
        _changed_judge(narrator)
        _biased_judge(narrator)
        _production(narrator, shop.month(today))
    _next_steps(narrator, root)


def _first_judge(narrator: Narrator) -> None:
    narrator.section(
        tr("Can the judge be trusted?"), tr("Hold its verdicts to a set of labelled answers.")
    )
    # not translated: a command
    narrator.run("kijun add outputs data/sample.jsonl --run sample", Report)
    # not translated: a command
    narrator.run("kijun add labels data/labels.jsonl --run sample", Report)
    judge = narrator.decide("kijun calibrate", Calibration).judges[_JUDGE]
    answers = {answer.id: answer for answer in read_outputs("data/sample.jsonl", ReadOptions())}
    missed = answers[judge.disagreements[0].id]
    narrator.console.print()
    narrator.show(
        Excerpt(
            tr(
                "Its agreement of {agreement} hides that. It passed this one:",
                agreement=percent(judge.agreement.value),
            ),
            {
                trc("a shop's rules", "Policy"): missed.get("context"),
                trc("a shop's reply", "Answer"): missed.get("output"),
            },
        )
    )


def _better_judge(narrator: Narrator) -> None:
    narrator.section(
        tr("A better judge"),
        tr(
            'With `call = "stand_in:claims"` in kijun.toml, it checks promises as well as numbers. '
            "To be locked, it must agree with the labels, repeat itself and show no bias."
        ),
    )
    folder.change_judge(Path())
    narrator.decide("kijun calibrate", Calibration)
    narrator.console.print()
    narrator.decide("kijun lock --baseline releases/current.jsonl", LockReport)


def _releases(narrator: Narrator) -> None:
    narrator.section(
        tr("Two releases"), tr("One rewords every answer. The other moves to a cheaper model.")
    )
    # not translated: a command
    narrator.decide("kijun gate releases/reworded.jsonl", Decision)
    narrator.console.print()
    # not translated: a command
    narrator.decide("kijun gate releases/cheaper.jsonl", Decision)


def _changed_judge(narrator: Narrator) -> None:
    narrator.section(
        tr("The judge changes, and nobody is told"),
        tr(
            "The same reworded release, after the judge's provider has quietly updated it. "
            "Every gate scores the anchors again: labelled answers that never change."
        ),
    )
    # not translated: a command
    narrator.decide("STAND_IN_UPDATE=1 kijun gate releases/reworded.jsonl", Decision)


def _biased_judge(narrator: Narrator) -> None:
    narrator.section(
        tr("A gain that is only the judge's taste"),
        tr("A new prompt wraps the very same answers in charm."),
    )
    # not translated: a command
    decision = narrator.run("kijun gate releases/charming.jsonl", Decision)
    change = decision.steps.regression.judges[_JUDGE]
    before, after = number(change.baseline), number(change.candidate)
    narrator.show(
        Text(tr("The score goes from {before} to {after}.", before=before, after=after)),
        next(decision.blocks()),
    )


def _production(narrator: Narrator, days: Sequence[date]) -> None:
    faulty = [days[place] for place in shop.INCIDENT]
    narrator.section(
        tr("A month in production"),
        tr(
            "A faulty version slips out on day {day}, and serves for "
            "{days} days. The anchors tell its fault from the judge's.",
            day=shop.INCIDENT[0] + 1,
            days=len(faulty),
        ),
    )
    versions = {day: "v2" if day in faulty else "v1" for day in days}
    lines = [
        f"kijun monitor {shop.traffic(d)} --at {d} --product-version {versions[d]}" for d in days
    ]
    narrator.prompt(lines[0], tr("daily"))
    narrator.console.print()
    reports = []
    with Live(console=narrator.console, auto_refresh=False, transient=True) as growing:
        for line in lines:
            reports.append(narrator.run(line, MonitorReport, quietly=True))
            growing.update(_chart(reports), refresh=True)
    narrator.console.print(_chart(reports), end="\n\n", soft_wrap=True)
    for place, (was, now) in enumerate(pairwise(reports), 2):
        if now.cause != was.cause:
            narrator.show(
                Headline(tr("Day {day}: {finding}", day=place, finding=now.sentence), now.badge)
            )


def _chart(days: Sequence[MonitorReport]) -> Styled:
    found, alarms = [day.judges[_JUDGE] for day in days], [day.cause != "noise" for day in days]
    strips = (
        _strip(tr("Production"), [day.pass_rate.value or 0 for day in found], alarms),
        _strip(
            tr("Anchors"), [day.anchors.pass_rate.value or 0 for day in found], [False] * len(days)
        ),
        Styled.assemble(_label(tr("Alarm")), ("".join(" ^"[a] for a in alarms).rstrip(), "red")),
    )
    return Styled("\n").join(strips)


def _strip(name: str, rates: Sequence[float], alarms: Sequence[bool]) -> Styled:
    """A bar a day, as high as the share that passed."""
    bars = (
        (_BARS[round(rate * (len(_BARS) - 1))], "red" if alarm else "green")
        for rate, alarm in zip(rates, alarms, strict=True)
    )
    low, high = f"{min(rates):.0%}", f"{max(rates):.0%}"
    span = low if low == high else tr("{low} to {high}", low=low, high=high)
    return Styled.assemble(
        _label(name), *bars, "  ", (trc("demo", "{rate} pass", rate=span), "dim")
    )


def _label(name: str) -> str:
    return "  " + set_cell_size(name, 12)


def _next_steps(narrator: Narrator, root: Path) -> None:
    narrator.console.print()
    narrator.show(Heading(tr("Your turn")), Text(tr("The project is yours to explore.")))
    narrator.console.print()
    if os.environ.get("KIJUN_STORE"):
        narrator.prompt("unset KIJUN_STORE", tr("the demo keeps its own store"))
    if root.resolve() != Path.cwd():
        narrator.prompt(f"cd {shlex.quote(str(root))}")
    # not translated: a command
    narrator.prompt("kijun gate releases/charming.jsonl", tr("any command above, with its report"))
    narrator.prompt("kijun serve", tr("review the held release, and see the charts"))

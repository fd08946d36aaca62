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
from kijun.render import text
from kijun.render.blocks import Block, Excerpt, Heading, Headline, Text
from kijun.render.figures import number, percent
from kijun.render.report import Report

AnyReport = TypeVar("AnyReport", bound=Report)
Command = Callable[[Sequence[str]], Report]  # from the words after `kijun` to its report


@dataclass
class Stage:
    command: Command
    console: Console = field(default_factory=lambda: Console(highlight=False))
    _scenes: int = 0

    def scene(self, title: str, setting: str) -> None:
        self._scenes += 1
        self.console.print()
        self.show(Heading(f"{self._scenes}. {title}"), Text(setting))
        self.console.print()

    def show(self, *blocks: Block) -> None:
        for block in blocks:
            text.show([block], "", self.console)

    def prompt(self, line: str, comment: str = "") -> None:
        typed = Styled.assemble(
            ("$ ", "dim"), (line, "cyan"), (comment and f"  # {comment}", "dim")
        )
        self.console.print(typed, soft_wrap=True)

    def run(self, line: str, kind: type[AnyReport], *, quietly: bool = False) -> AnyReport:
        """`line` is as one types it: `kijun` and its arguments, after any NAME=VALUE."""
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


_JUDGE = "faithful"
_BARS = "▁▂▃▄▅▆▇█"


def tell(root: Path, command: Command) -> None:
    today, stage = datetime.now(UTC).date(), Stage(command)
    folder.create(root, today)
    stage.show(
        Headline("Kijun measures an LLM judge, locks it, and gates releases on it."),
        Text(
            "In this demo, a shop's support assistant answers in English and Japanese, and a judge "
            "checks each answer against the shop's policy. The shop is made up, its labels are "
            f"synthetic, and the judge is a rule-based stand-in for a model (`{folder.JUDGE}`). "
            "The commands and their figures are real."
        ),
    )
    # The demo must never write to a team's own database.
    with chdir(root), environment(KIJUN_STORE="", STAND_IN_UPDATE=""):
        _first_judge(stage)
        _better_judge(stage)
        _releases(stage)
        _moved_judge(stage)
        _taste(stage)
        _production(stage, shop.month(today))
    _farewell(stage, root)


def _first_judge(stage: Stage) -> None:
    stage.scene("Can the judge be trusted?", "Hold its verdicts to a set of labelled answers.")
    stage.run("kijun add outputs data/sample.jsonl --run sample", Report)
    stage.run("kijun add labels data/labels.jsonl --run sample", Report)
    judge = stage.decide("kijun calibrate", Calibration).judges[_JUDGE]
    answers = {answer.id: answer for answer in read_outputs("data/sample.jsonl", ReadOptions())}
    missed = answers[judge.disagreements[0].id]
    stage.console.print()
    stage.show(
        Excerpt(
            f"Its agreement of {percent(judge.agreement.value)} hides that. It passed this one:",
            {"Policy": missed.get("context"), "Answer": missed.get("output")},
        )
    )


def _better_judge(stage: Stage) -> None:
    stage.scene(
        "A better judge",
        'With `call = "stand_in:claims"` in kijun.toml, it checks promises as well as numbers. To '
        "be locked, it must agree with the labels, repeat itself and show no bias.",
    )
    folder.change_judge(Path())
    stage.decide("kijun calibrate", Calibration)
    stage.console.print()
    stage.decide("kijun lock --baseline releases/current.jsonl", LockReport)


def _releases(stage: Stage) -> None:
    stage.scene("Two releases", "One rewords every answer. The other moves to a cheaper model.")
    stage.decide("kijun gate releases/reworded.jsonl", Decision)
    stage.console.print()
    stage.decide("kijun gate releases/cheaper.jsonl", Decision)


def _moved_judge(stage: Stage) -> None:
    stage.scene(
        "The judge changes, and nobody is told",
        "The same reworded release, after the judge's provider has quietly updated it. Every gate "
        "scores the anchors again: labelled answers that never change.",
    )
    stage.decide("STAND_IN_UPDATE=1 kijun gate releases/reworded.jsonl", Decision)


def _taste(stage: Stage) -> None:
    stage.scene(
        "A gain that is only the judge's taste",
        "A new prompt wraps the very same answers in charm.",
    )
    decision = stage.run("kijun gate releases/charming.jsonl", Decision)
    change = decision.steps.regression.judges[_JUDGE]
    rates = f"{number(change.baseline)} to {number(change.candidate)}"
    stage.show(Text(f"The score goes from {rates}."), next(decision.blocks()))


def _production(stage: Stage, days: Sequence[date]) -> None:
    faulty = [days[place] for place in shop.INCIDENT]
    stage.scene(
        "A month in production",
        f"A faulty version slips out on day {shop.INCIDENT[0] + 1}, and serves for "
        f"{len(faulty)} days. The anchors tell its fault from the judge's.",
    )
    versions = {day: "v2" if day in faulty else "v1" for day in days}
    lines = [
        f"kijun monitor {shop.traffic(d)} --at {d} --product-version {versions[d]}" for d in days
    ]
    stage.prompt(lines[0], "daily")
    stage.console.print()
    reports = []
    with Live(console=stage.console, auto_refresh=False, transient=True) as growing:
        for line in lines:
            reports.append(stage.run(line, MonitorReport, quietly=True))
            growing.update(_chart(reports), refresh=True)
    stage.console.print(_chart(reports), end="\n\n", soft_wrap=True)
    for place, (was, now) in enumerate(pairwise(reports), 2):
        if now.cause != was.cause:
            stage.show(Headline(f"Day {place}: {now.sentence}", now.badge))


def _chart(days: Sequence[MonitorReport]) -> Styled:
    found, alarms = [day.judges[_JUDGE] for day in days], [day.cause != "noise" for day in days]
    strips = (
        _strip("Production", [day.pass_rate.value or 0 for day in found], alarms),
        _strip("Anchors", [day.anchors.pass_rate.value or 0 for day in found], [False] * len(days)),
        Styled.assemble(f"  {'Alarm':12}", ("".join(" ^"[a] for a in alarms).rstrip(), "red")),
    )
    return Styled("\n").join(strips)


def _strip(name: str, rates: Sequence[float], alarms: Sequence[bool]) -> Styled:
    """A bar a day, as high as the share that passed."""
    bars = (
        (_BARS[round(rate * (len(_BARS) - 1))], "red" if alarm else "green")
        for rate, alarm in zip(rates, alarms, strict=True)
    )
    ends = dict.fromkeys(f"{rate:.0%}" for rate in (min(rates), max(rates)))
    return Styled.assemble(f"  {name:12}", *bars, (f"  {' to '.join(ends)} pass", "dim"))


def _farewell(stage: Stage, root: Path) -> None:
    stage.console.print()
    stage.show(Heading("Your turn"), Text("The project is yours to explore."))
    stage.console.print()
    if os.environ.get("KIJUN_STORE"):
        stage.prompt("unset KIJUN_STORE", "the demo keeps its own store")
    if root.resolve() != Path.cwd():
        stage.prompt(f"cd {shlex.quote(str(root))}")
    stage.prompt("kijun gate releases/charming.jsonl", "any command above, with its whole report")
    stage.prompt("kijun serve", "review the held release, and see the charts")

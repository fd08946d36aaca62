"""One trajectory, step by step, under the numbers that labels and step judges use."""

from collections.abc import Iterator, Sequence

from kijun.records.outputs import as_text
from kijun.records.trajectories import Call, Conduct, Reasoning, Said, Trajectory
from kijun.render.blocks import Cell, Quote, Table, quoted
from kijun.render.report import Part

_A_TABLE = 30  # a terminal shows no more rows of one table, and a trace must show them all


class Walked(Part):
    kind: str  # call or reasoning; or else who spoke: system, user or assistant
    step: int | None = None
    tool: str | None = None
    text: str  # of a call, its arguments
    result: str | None = None
    findings: list[str] = []

    def cells(self) -> list[Cell]:
        what = f"({self.kind})" if self.tool is None else self.tool
        result = quoted(self.result)
        return [self.step, what, Quote(self.text), result, ", ".join(self.findings) or None]


def walk(trajectory: Trajectory, conduct: Conduct) -> Iterator[Walked]:
    for event in trajectory.events:
        match event:
            case Said():
                yield Walked(kind=event.role, text=event.text)
            case Reasoning():
                yield Walked(kind="reasoning", step=event.step, text=event.text)
            case Call():
                yield Walked(
                    kind="call",
                    step=event.step,
                    tool=event.tool,
                    text=as_text(event.arguments),
                    result=event.result.text if event.result else None,
                    findings=conduct.findings(event.step),
                )


def tables(steps: Sequence[Walked]) -> Iterator[Table]:
    for start in range(0, len(steps), _A_TABLE):
        rows = [step.cells() for step in steps[start : start + _A_TABLE]]
        yield Table(["Step", "Tool", "Text", "Result", "Findings"], rows, "" if start else "Steps")

"""Trajectories as tables: one step by step, or two side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from kijun.i18n import Translated, joined, tr, trc, trn
from kijun.records import json_text
from kijun.records.outputs import as_text
from kijun.records.trajectories import (
    CallCounts,
    Reasoning,
    Signature,
    Signed,
    ToolCall,
    Trajectory,
    Utterance,
)
from kijun.render.blocks import Block, Cell, Quote, Table, quoted
from kijun.render.figures import with_commas
from kijun.render.report import Part

LINES = 200
_CHARACTERS = 200
_ROWS = 30  # a terminal shows no more rows of one table, and a trace must show them all
_SAME = trc("arguments", "the same")
_KINDS = {
    "system": trc("speaker", "(system)"),
    "user": trc("speaker", "(user)"),
    "assistant": trc("speaker", "(assistant)"),
    "reasoning": trc("speaker", "(reasoning)"),
}

Places = tuple[int | None, int | None]  # in the left and the right list of calls


@dataclass(frozen=True, slots=True)
class TrajectorySide:
    """One of two trajectories to compare."""

    caption: str
    id: str
    calls: Signed
    counts: CallCounts

    @property
    def heading(self) -> str:
        return joined(": ", [self.caption, self.id]) if self.caption else self.id


class ShownCall(Part):
    step: int
    tool: str
    findings: list[Translated]

    def __str__(self) -> str:
        call = f"{self.step} {self.tool}"
        if not self.findings:
            return call
        return tr("{call} ({findings})", call=call, findings=with_commas(self.findings))


class AlignedCalls(Part):
    """One row of a comparison: a call on either side, or on both."""

    left: ShownCall | None
    right: ShownCall | None
    arguments: str | None  # those that differ; None where both made the same call

    @property
    def uneventful(self) -> bool:
        found = any(made and made.findings for made in (self.left, self.right))
        return self.arguments is None and not found

    def cells(self) -> list[Cell]:
        calls = [str(made) if made else None for made in (self.left, self.right)]
        return [*calls, _SAME if self.arguments is None else Quote(self.arguments)]


class SideBySide(Part):
    """The calls of two trajectories, aligned."""

    title: Translated
    left: Translated
    right: Translated
    lines: list[AlignedCalls]  # the first of them

    def blocks(self) -> Iterator[Block]:
        rows: list[list[Cell]] = []
        for uneventful, group in groupby(self.lines, lambda line: line.uneventful):
            lines = list(group)
            if uneventful and len(lines) > 3:
                calls = trn("{n:,} call", "{n:,} calls", len(lines))
                rows.append([calls, calls, _SAME])
            else:
                rows += [line.cells() for line in lines]
        yield Table([self.left, self.right, tr("Arguments")], rows, self.title)


def side_by_side(
    title: str, left: TrajectorySide, right: TrajectorySide, redact: Callable[[str], str]
) -> SideBySide:
    """Align two trajectories' calls. `redact` takes personal data out of what is shown."""

    def made(side: TrajectorySide, at: int | None) -> ShownCall | None:
        if at is None:
            return None
        call, _ = side.calls[at]
        findings = side.counts.findings(call.step)
        return ShownCall(step=call.step, tool=redact(call.tool)[:_CHARACTERS], findings=findings)

    def line(i: int | None, j: int | None) -> AlignedCalls:
        differing = _differing([s[at] for s, at in ((lefts, i), (rights, j)) if at is not None])
        arguments = differing and redact(differing)[:_CHARACTERS]
        return AlignedCalls(left=made(left, i), right=made(right, j), arguments=arguments)

    lefts, rights = ([signature for _, signature in side.calls] for side in (left, right))
    return SideBySide(
        title=title,
        left=left.heading,
        right=right.heading,
        lines=[line(i, j) for i, j in islice(_aligned(lefts, rights), LINES)],
    )


def _aligned(left: Sequence[Signature], right: Sequence[Signature]) -> Iterator[Places]:
    """Equal calls are paired first, and between them calls of the same tool."""
    from rapidfuzz.distance import LCSseq

    def in_gap(lefts: range, rights: range) -> Iterator[Places]:
        tools = [left[i][0] for i in lefts], [right[j][0] for j in rights]
        for block in LCSseq.opcodes(*tools):
            ours, theirs = (
                lefts[block.src_start : block.src_end],
                rights[block.dest_start : block.dest_end],
            )
            if block.tag == "equal":
                yield from zip(ours, theirs, strict=True)
            else:
                yield from [*((i, None) for i in ours), *((None, j) for j in theirs)]

    i = j = 0
    for same in LCSseq.opcodes(left, right).as_matching_blocks():
        yield from in_gap(range(i, same.a), range(j, same.b))
        i, j = same.a + same.size, same.b + same.size
        yield from zip(range(same.a, i), range(same.b, j), strict=True)


def _differing(calls: list[Signature]) -> str | None:
    """All the arguments of one call, or those in which two differ."""
    if len(calls) == 2 and calls[0] == calls[1]:
        return None
    parsed = (json_text.loads(arguments) for _, arguments in calls)
    given = [each if isinstance(each, dict) else {"text": each} for each in parsed]
    values = {
        name: [as_text(each[name]) if name in each else "(none)" for each in given]
        for name in sorted(set().union(*given))
    }
    return "; ".join(
        f"{name}: {' → '.join(both)}" for name, both in values.items() if len({*both}) == len(both)
    )


class TrajectoryEvent(Part):
    """One row of a trace."""

    kind: str  # call or reasoning; or else who spoke: system, user or assistant
    step: int | None = None
    tool: str | None = None
    text: str  # of a call, its arguments
    result: str | None = None
    findings: list[Translated] = []

    def cells(self) -> list[Cell]:
        what = _KINDS.get(self.kind, f"({self.kind})") if self.tool is None else self.tool
        result = quoted(self.result)
        return [self.step, what, Quote(self.text), result, with_commas(self.findings) or None]


def trajectory_events(trajectory: Trajectory, counts: CallCounts) -> Iterator[TrajectoryEvent]:
    for event in trajectory.events:
        match event:
            case Utterance():
                yield TrajectoryEvent(kind=event.role, text=event.text)
            case Reasoning():
                yield TrajectoryEvent(kind="reasoning", step=event.step, text=event.text)
            case ToolCall():
                yield TrajectoryEvent(
                    kind="call",
                    step=event.step,
                    tool=event.tool,
                    text=as_text(event.arguments),
                    result=event.result.text if event.result else None,
                    findings=counts.findings(event.step),
                )


def trajectory_tables(steps: Sequence[TrajectoryEvent]) -> Iterator[Table]:
    for start in range(0, len(steps), _ROWS):
        rows = [step.cells() for step in steps[start : start + _ROWS]]
        yield Table(
            [tr("Step"), tr("Tool"), tr("Text"), tr("Result"), trc("in tool calls", "Findings")],
            rows,
            "" if start else tr("Steps"),
        )

"""Checks on the calls that an agent made."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby

from kijun.core.agents import counts as conduct
from kijun.core.agents import messages as trajectories
from kijun.core.agents import steps
from kijun.core.agents.tools import Tools, named
from kijun.records.agents import (
    CallBudget,
    CallCheck,
    ExpectedCalls,
    ForbiddenTools,
    MaxVariation,
    ToolCalled,
    ValidArguments,
)
from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output, as_text
from kijun.records.trajectories import Signed, ToolCall


def inspector(entry: CallCheck, toolkit: Tools, variation: Mapping[int, float]) -> Inspect:
    """`variation` is that of each output's case, by the output's key."""
    match entry:
        case ToolCalled():
            return _tool_called(entry)
        case ForbiddenTools():
            return _forbidden(entry)
        case ValidArguments():
            return partial(_invalid, toolkit)
        case ExpectedCalls():
            return partial(_unexpected, entry, toolkit)
        case CallBudget():
            return partial(_over_budget, entry, toolkit)
        case MaxVariation():
            return partial(_erratic, entry, variation)


def _tool_called(entry: ToolCalled) -> Inspect:
    wanted = named([entry.tool])

    def inspect(output: Output) -> Iterator[Finding]:
        if not any(wanted(call.tool) for call in trajectories.read_messages(output).calls):
            yield Finding(f"`{entry.tool}` was never called.", "messages")

    return inspect


def _forbidden(entry: ForbiddenTools) -> Inspect:
    forbidden = named(entry.tools)

    def inspect(output: Output) -> Iterator[Finding]:
        for call in trajectories.read_messages(output).calls:
            if forbidden(call.tool):
                yield _at(call, "A forbidden tool was called.")

    return inspect


def _invalid(toolkit: Tools, output: Output) -> Iterator[Finding]:
    for call in trajectories.read_messages(output).calls:
        if not toolkit.ignores(call.tool) and (fault := toolkit.fault(call)):
            yield _at(call, f"{fault}.")


def _over_budget(entry: CallBudget, toolkit: Tools, output: Output) -> Iterator[Finding]:
    what = entry.type.removeprefix("max_")
    if what in ("steps", "tool_calls"):
        counted = [
            step.step
            for step in trajectories.read_messages(output).steps
            if (not toolkit.ignores(step.tool) if isinstance(step, ToolCall) else what == "steps")
        ]
    else:
        counted = [flag.step for flag in getattr(conduct.count_calls(output, toolkit), what)]
    if len(counted) > entry.count:
        first = counted[entry.count]
        problem = (
            f"{what.replace('_', ' ').capitalize()}: {len(counted):,}, of {entry.count:,} allowed."
        )
        yield Finding(problem, f"step {first}", steps.describe(output, first))


def _erratic(
    entry: MaxVariation, variation: Mapping[int, float], output: Output
) -> Iterator[Finding]:
    if (found := variation.get(output.key, 0)) > entry.limit:
        problem = f"The trials of its case vary by {found:.2f}, where {entry.limit:g} is allowed."
        yield Finding(problem, "messages")


def _unexpected(entry: ExpectedCalls, toolkit: Tools, output: Output) -> Iterator[Finding]:
    expected = conduct.expected_calls(output, toolkit)
    if expected is None:
        return
    made = conduct.signed(trajectories.read_messages(output).calls, toolkit)
    if entry.match == "state_changing":
        made, expected = (
            [pair for pair in calls if toolkit.changes_state(pair[0].tool)]
            for calls in (made, expected)
        )
    missing = conduct.beyond(expected, made)
    for call in missing:
        yield _at(call, "An expected call was not made.")
    if entry.match in ("exact", "state_changing"):
        for call in conduct.beyond(made, expected):
            yield _at(call, "This call was not expected.")
    if entry.match != "any_order" and not missing and (late := _out_of_order(made, expected)):
        yield _at(late, "An expected call was made out of order.")


def _out_of_order(made: Signed, expected: Signed) -> ToolCall | None:
    """The first expected call that does not follow the others. Parallel calls have no order."""
    found = 0
    for _, batch in groupby(made, lambda pair: pair[0].batch):
        at_once = Counter(signature for _, signature in batch)
        while found < len(expected) and at_once[expected[found][1]]:
            at_once[expected[found][1]] -= 1
            found += 1
    return expected[found][0] if found < len(expected) else None


def _at(call: ToolCall, problem: str) -> Finding:
    place = f"step {call.step}" if call.step else "expected_calls"
    return Finding(problem, place, f"{call.tool} {as_text(call.arguments)}")

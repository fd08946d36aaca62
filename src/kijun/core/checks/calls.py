"""Checks on the calls that an agent made."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby

from kijun.core.agents import counts, messages, steps
from kijun.core.agents.tools import Tools, named
from kijun.i18n import tr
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


def inspector(entry: CallCheck, tools: Tools, variation: Mapping[int, float]) -> Inspect:
    """What inspects an output for this check. `variation` is its case's, by the output's key."""
    inspect = _of_calls(entry, tools, variation)

    def if_recorded(output: Output) -> Iterable[Finding]:
        if output.fields.get("messages"):
            return inspect(output)
        return [Finding(tr("It has no messages, so its tool calls are unknown."), "messages")]

    return if_recorded


def _of_calls(entry: CallCheck, tools: Tools, variation: Mapping[int, float]) -> Inspect:
    match entry:
        case ToolCalled():
            return _tool_called(entry)
        case ForbiddenTools():
            return _forbidden(entry)
        case ValidArguments():
            return partial(_invalid, tools)
        case ExpectedCalls():
            return partial(_unexpected, entry, tools)
        case CallBudget():
            return partial(_over_budget, entry, tools)
        case MaxVariation():
            return partial(_too_varied, entry, variation)


def _tool_called(entry: ToolCalled) -> Inspect:
    wanted = named([entry.tool])

    def inspect(output: Output) -> Iterator[Finding]:
        if not any(wanted(call.tool) for call in messages.read_messages(output).calls):
            yield Finding(tr("`{tool}` was never called.", tool=entry.tool), "messages")

    return inspect


def _forbidden(entry: ForbiddenTools) -> Inspect:
    forbidden = named(entry.tools)

    def inspect(output: Output) -> Iterator[Finding]:
        for call in messages.read_messages(output).calls:
            if forbidden(call.tool):
                yield _at(call, tr("A forbidden tool was called."))

    return inspect


def _invalid(tools: Tools, output: Output) -> Iterator[Finding]:
    for call in messages.read_messages(output).calls:
        if not tools.ignores(call.tool) and (fault := tools.fault(call)):
            yield _at(call, tr("{fault}.", fault=fault))


def _over_budget(entry: CallBudget, tools: Tools, output: Output) -> Iterator[Finding]:
    what = entry.type.removeprefix("max_")
    if what in ("steps", "tool_calls"):
        counted = [
            step.step
            for step in messages.read_messages(output).steps
            if (not tools.ignores(step.tool) if isinstance(step, ToolCall) else what == "steps")
        ]
    else:
        counted = [flag.step for flag in getattr(counts.count_calls(output, tools), what)]
    if len(counted) > entry.count:
        first = counted[entry.count]
        problem = tr(
            "{what}: {n:,}, of {limit:,} allowed.",
            what=_name_of(what),
            n=len(counted),
            limit=entry.count,
        )
        yield Finding(problem, tr("step {n}", n=first), steps.describe(output, first))


def _name_of(count: str) -> str:
    names = {
        "steps": tr("Steps"),
        "tool_calls": tr("Tool calls"),
        "argument_retries": tr("Argument retries"),
        "unnecessary_calls": tr("Unnecessary calls"),
    }
    return names[count]


def _too_varied(
    entry: MaxVariation, variation: Mapping[int, float], output: Output
) -> Iterator[Finding]:
    if (found := variation.get(output.key, 0)) > entry.limit:
        problem = tr(
            "The trials of its case vary by {found:.2f}, where {limit:g} is allowed.",
            found=found,
            limit=entry.limit,
        )
        yield Finding(problem, "messages")


def _unexpected(entry: ExpectedCalls, tools: Tools, output: Output) -> Iterator[Finding]:
    expected = counts.expected_calls(output, tools)
    if expected is None:
        return
    made = counts.signed(messages.read_messages(output).calls, tools)
    if entry.match == "state_changing":
        made, expected = (
            [pair for pair in calls if tools.changes_state(pair[0].tool)]
            for calls in (made, expected)
        )
    missing = counts.beyond(expected, made)
    for call in missing:
        yield _at(call, tr("An expected call was not made."))
    if entry.match in ("exact", "state_changing"):
        for call in counts.beyond(made, expected):
            yield _at(call, tr("This call was not expected."))
    if entry.match != "any_order" and not missing and (late := _out_of_order(made, expected)):
        yield _at(late, tr("An expected call was made out of order."))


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
    place = tr("step {n}", n=call.step) if call.step else "expected_calls"
    return Finding(problem, place, f"{call.tool} {as_text(call.arguments)}")

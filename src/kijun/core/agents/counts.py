"""Counting what an agent did that it need not have done, each count with its steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from kijun.core.agents import messages
from kijun.core.agents.tools import Tools
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.agents import EXPECTED
from kijun.records.messages import UnknownForm, read_call
from kijun.records.outputs import Output
from kijun.records.trajectories import CallCounts, Flag, Signature, Signed, ToolCall


def count_calls(output: Output, tools: Tools) -> CallCounts:
    """Find an output's unnecessary calls, retries, invalid arguments and errors."""
    every = signed(messages.read_messages(output).calls, tools, ignored_too=True)
    made = [pair for pair in every if not tools.ignores(pair[0].tool)]
    invalid = _flags(call for call, _ in made if tools.fault(call))
    errors = _flags(call for call, _ in made if call.result and call.result.error)
    expected = expected_calls(output, tools) if tools.rule == EXPECTED else None
    unnecessary = _repeats(every, tools) if expected is None else _flags(beyond(made, expected))
    retries = list(_retries(made, {flag.step for flag in invalid + errors}))
    return CallCounts(
        path=tuple(hash(signature) for _, signature in in_order(made)),
        unnecessary_calls=list(unnecessary),
        argument_retries=[flag for flag, identical in retries if not identical],
        identical_retries=[flag for flag, identical in retries if identical],
        invalid_arguments=invalid,
        tool_errors=errors,
    )


def signed(calls: list[ToolCall], tools: Tools, ignored_too: bool = False) -> Signed:
    """Each call with its signature, by which equal calls are recognised."""
    kept = (call for call in calls if ignored_too or not tools.ignores(call.tool))
    return [(call, tools.signature(call)) for call in kept]


def in_order(calls: Signed) -> Signed:
    """Sort parallel calls, whose order means nothing and must not make two paths differ."""
    return sorted(calls, key=lambda pair: (pair[0].batch, pair[1]))


def expected_calls(output: Output, tools: Tools) -> Signed | None:
    """The calls that the case expects, if it says."""
    given = output.fields.get(EXPECTED)
    if given is None:
        return None
    fix = tr("Write them as {example}.", example='[{"name": "TOOL", "arguments": {...}}, ...]')
    problem = tr(
        "The {column} of the output {id!r} are not a list of calls.", column=EXPECTED, id=output.id
    )
    if not isinstance(given, list) or not all(isinstance(call, dict) for call in given):
        raise KijunError(problem, fix)
    try:
        return signed([read_call(call) for call in given], tools)
    except UnknownForm as unknown:
        raise KijunError(problem + " (" + unknown.what + ")", fix) from None


def beyond(calls: Signed, others: Signed) -> list[ToolCall]:
    """The `calls` that are left over once each of `others` has accounted for one."""
    left = Counter(signature for _, signature in others)
    over = []
    for call, signature in calls:
        left[signature] -= 1
        if left[signature] < 0:
            over.append(call)
    return over


def _flags(calls: Iterable[ToolCall]) -> list[Flag]:
    return [Flag(call.step, call.tool) for call in calls]


def _repeats(calls: Signed, tools: Tools) -> Iterator[Flag]:
    """Calls that had already succeeded, where nothing can have changed and nothing new came back.

    Even a failed attempt to change state may have changed it, so looking again is no waste.
    """
    known: dict[Signature, tuple[int, str]] = {}
    for call, signature in calls:
        step, text = known.pop(signature, (None, None))
        same = call.result is None or (call.result.text == text and not call.result.error)
        if step and same and not tools.ignores(call.tool):
            yield Flag(call.step, call.tool, step)
        if tools.changes_state(call.tool):
            known.clear()
        if call.result and not call.result.error:
            known[signature] = call.step, call.result.text


def _retries(calls: Signed, failed: set[int]) -> Iterator[tuple[Flag, bool]]:
    """Each failed call's next use of the same tool, and whether its arguments were the same."""
    open_failures: defaultdict[str, dict[Signature, int]] = defaultdict(dict)
    unseen: Signed = []  # a parallel call was made before its neighbour was known to have failed
    for call, signature in calls:
        if unseen and unseen[0][0].batch != call.batch:
            for failure, its in unseen:
                open_failures[its[0]][its] = failure.step
            unseen.clear()
        if waiting := open_failures[signature[0]]:
            identical = signature in waiting
            earlier = waiting.pop(signature) if identical else waiting.popitem()[1]
            yield Flag(call.step, call.tool, earlier), identical
        if call.step in failed:
            unseen.append((call, signature))

"""DeepEval's test runs. A test case is an output, and each of its metrics a judge."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, Keyed, Message, first, has
from kijun.i18n import tr
from kijun.records.criteria import FAIL, PASS
from kijun.records.messages import UnknownForm, as_chat

TOOL = "DeepEval"
Case = dict[str, Any]

_CALLS = ("toolsCalled", "mcpToolsCalled")
_METADATA = ("metadata", "additionalMetadata")
_OF_A_TURN = {*_CALLS, *_METADATA, "retrievalContext"}
_OF_A_CALL = {"inputParameters": "arguments", "args": "arguments", "result": "output"}
_KIND_OF_METRIC = re.compile(r" \[(Conversational )?(GEval|DAG)\]$")


def recognises(item: Any) -> bool:
    return has(item, "testCases", "conversationalTestCases") or has(item, "testRunData")


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    runs = [item.get("testRunData", item) for item in items]
    cases = [case for run in runs for case in run["testCases"] + run["conversationalTestCases"]]
    named = len({case["name"] for case in cases}) == len(cases)
    for number, case in enumerate(cases, 1):
        id = case["name"] if named else str(number)
        with common.naming(export, id):
            row = _conversation(case) if "turns" in case else _exchange(case)
        seconds = case.get("completionTime")
        row |= {"latency_ms": seconds and seconds * 1000, "cost": case.get("tokenCost")}
        yield export.output(id, row, first(case, _METADATA))
        for metric in case.get("metricsData") or []:
            _grade(export, id, metric)


def _exchange(case: Case) -> dict[str, Any]:
    asked, answer = case["input"], case["actualOutput"]
    reply = {"role": "assistant", "content": answer} | {k: case[k] for k in _CALLS if k in case}
    # A case that does not list its calls may have made some.
    listed = first(case, _CALLS) is not None
    return {
        "input": asked,
        "output": answer,
        "messages": _chat([{"role": "user", "content": asked}, reply]) if listed else None,
        "reference": case.get("expectedOutput"),
        "context": first(case, ("retrievalContext", "context")),
    }


def _conversation(case: Case) -> dict[str, Any]:
    retrieved = [text for turn in case["turns"] for text in turn.get("retrievalContext") or []]
    return common.columns_of(_chat(case["turns"])) | {
        "reference": case.get("expectedOutcome"),
        "context": retrieved or case.get("context"),
    }


def _chat(turns: list[Case]) -> list[Message]:
    """Each turn after its calls. A call's unknown keys are left for `as_chat` to refuse."""
    messages: list[Message] = []
    for turn in turns:
        for call in (call for key in _CALLS for call in turn.get(key) or []):
            own = (key for key in call if key not in ("description", "reasoning"))
            made = {"type": "tool_call", "id": f"call-{len(messages)}"}
            messages.append({_OF_A_CALL.get(key, key): call[key] for key in own} | made)
        nested = {key for key, value in turn.items() if value and isinstance(value, list | dict)}
        if unknown := ", ".join(sorted(nested - _OF_A_TURN))[:80]:
            raise UnknownForm(tr("they lie under unknown keys: {keys}", keys=unknown))
        messages.append({"role": turn["role"], "content": turn["content"]})
    return as_chat(messages)


def _grade(export: Export, id: str, metric: dict[str, Any]) -> None:
    """Only `success` is a verdict: which way a score points differs by metric and by version."""
    name, error = _KIND_OF_METRIC.sub("", metric["name"]), metric.get("error")
    label = None if error else {True: PASS, False: FAIL}[metric["success"]]
    reason = error or metric.get("reason")
    export.grade(id, name, f"deepeval/{name}", label, reason, directed=True)

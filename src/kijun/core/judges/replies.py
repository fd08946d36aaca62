"""The one reply parser: tolerant of wrapping, strict on meaning.

A verdict is read only from a whole JSON object, outside the model's thinking. Prose and code fences
may surround it. Anything that leaves a doubt about what was meant makes the reply unanswered.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion, fold
from kijun.records.ratings import Answer
from kijun.records.texts import storable

VERSION = 1  # part of every contract: raise it when a reply would lose or change its verdict

# not translated: a pattern
_TOKEN = re.compile(
    r"""(?P<thinking> <(?:think|thinking|thought)> )
      | (?P<thought> </(?:think|thinking|thought)> )
      | (?P<object> \{\s*" )
      | (?P<stray> "(?:verdict|reason)"\s*: )""",
    re.VERBOSE | re.IGNORECASE,
)
_THINKING_ENDS = re.compile(r"</(?:think|thinking|thought)>", re.IGNORECASE)
_LINE_ENDS = re.compile(r"[ \t`\]]*(?:[\r\n]|\Z)")
# A JSON escape, or else a lone backslash. LaTeX's \frac and \times only look like the first.
_BACKSLASH = re.compile(r'(\\(?:["\\/n]|u[0-9a-fA-F]{4}|[bfrt](?![a-z])))|\\')
_SHOWN = 200  # characters
_MAX_BROKEN = 100  # each broken object costs a pass over the reply

# Pairs keep a key that is given twice, where a dict would keep only its last value.
_decoder = json.JSONDecoder(strict=False, object_pairs_hook=tuple)


@dataclass(frozen=True, slots=True)
class _Verdict:
    verdict: Any
    reason: str | None
    quoted: bool  # a bare verdict in mid-sentence, which may be the judged text's own


def read_reply(answer: Answer, criterion: Criterion) -> Answer:
    """Fill in the label and reason from `answer.raw`, or else the cause of there being none."""
    if not answer.unanswered:
        raw = answer.raw or ""
        verdicts = _verdicts(raw) or _verdicts(_BACKSLASH.sub(lambda it: it[1] or r"\\", raw))
        labels = {_label(found.verdict, criterion) for found in verdicts}
        if len(labels) != 1 or all(found.quoted for found in verdicts):
            answer.unanswered = "unparsable"
        elif None in labels:
            answer.unanswered = "off_scale"
        else:
            reason = verdicts[-1].reason
            answer.label, answer.reason = labels.pop(), reason and storable(reason)
    return _with_reason(answer)


def read_value(value: Any, criterion: Criterion) -> Answer:
    """What a function judge returned: a label, a bool or a score, perhaps with a reason."""
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], str):
        value = {"verdict": value[0], "reason": value[1]}  # as a check's function gives them
    if isinstance(value, dict) and "verdict" in value:
        reason = value.get("reason")
        answer = _read_bare(value["verdict"], criterion)
        return _with_reason(replace(answer, reason=None if reason is None else str(reason)))
    return _with_reason(_read_bare(value, criterion))


def _with_reason(answer: Answer) -> Answer:
    """Where there is no verdict, give what came in its place as the reason."""
    if answer.unanswered and answer.raw and not answer.reason:
        answer.reason = answer.raw[:_SHOWN] + "…" if len(answer.raw) > _SHOWN else answer.raw
    return answer


def _read_bare(value: Any, criterion: Criterion) -> Answer:
    with suppress(AttributeError, ValueError, RuntimeError):
        value = value.item()  # numpy and torch scalars
    if isinstance(value, bool):
        value = PASS if value else FAIL
    if isinstance(value, str):
        label = criterion.read_verdict(value)
        return Answer(label=label) if label else Answer(unanswered="off_scale", raw=value)
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(value):
            return Answer(score=float(value))
    return Answer(unanswered="unparsable", raw=repr(value))


def _verdicts(text: str) -> list[_Verdict]:
    """Every verdict in `text`; none if a broken object might have held another."""
    verdicts: list[_Verdict] = []
    at, broken, doubtful = 0, 0, False
    while (mark := _TOKEN.search(text, at)) and broken < _MAX_BROKEN:
        at = mark.end()
        if mark["thinking"]:
            if not (end := _THINKING_ENDS.search(text, at)):
                return []
            at = end.end()
        elif mark["thought"]:  # some chat templates open the thinking themselves
            verdicts, doubtful = [], False
        elif mark["stray"]:
            doubtful = True
        else:
            try:
                pairs, at = _decoder.raw_decode(text, mark.start())
            except (ValueError, RecursionError):
                at, broken = mark.start() + 1, broken + 1
            else:
                verdicts += _verdicts_in(pairs, in_sentence=not _LINE_ENDS.match(text, at))
    return [] if doubtful or mark else verdicts


def _verdicts_in(pairs: tuple[tuple[str, Any], ...], in_sentence: bool) -> list[_Verdict]:
    reason = next((v for k, v in pairs if k.lower() == "reason" and isinstance(v, str)), None)
    quoted = in_sentence and reason is None
    return [_Verdict(value, reason, quoted) for key, value in pairs if key.lower() == "verdict"]


def _label(verdict: Any, criterion: Criterion) -> str | None:
    """The criterion's label that `verdict` spells. What "yes" means depends on the question."""
    if isinstance(verdict, str):
        if verdict in criterion.labels:
            return verdict
        for label in (*criterion.labels, REVIEW):
            if fold(label) == fold(verdict):
                return label
    if type(verdict) in (str, int, float) and criterion.numeric:
        with suppress(ValueError, OverflowError):
            return {value: label for label, value in criterion.values.items()}.get(float(verdict))
    return None

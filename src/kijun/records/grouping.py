"""Which outputs are not independent evidence: copies, and the turns of one conversation."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from kijun.records.base import digest
from kijun.records.criteria import fold
from kijun.records.messages import turns_of
from kijun.records.outputs import Output, as_text
from kijun.records.trajectories import Utterance

Holds = Literal["answer", "conversation", "bookkeeping", "other"]

_NAMES: dict[Holds, str] = {  # the first that matches a column's name counts
    "conversation": r"(conversation|conv|session|thread|chat|dialog|dialogue|会話|セッション)_?id"
    r"|conversation",
    "answer": r"output(_?[ab])?|messages|answer|response|completion|出力|(回答|応答)_?[ab]?",
    "bookkeeping": r"(.*[^a-z])?(uu)?id|.*_at|system|trial|slices|kind|rater|番号|日時|日付|理由"
    r"|(.*_)?(time|timestamp|date|reason|reasoning|rationale|explanation|comments?|notes?)",
}
_NUMBER = re.compile(r"[\d\s.,+-]*")


@lru_cache(4096)
def holds(column: str) -> Holds:
    """What a column holds, going by its name."""
    name = re.sub(r"[\s.-]+", "_", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)))
    return next((kind for kind, names in _NAMES.items() if re.fullmatch(names, name)), "other")


def conversation_of(row: Mapping[str, Any]) -> str | None:
    """A digest of the conversation that a row names, if it names one."""
    named = (as_text(v).strip() for c, v in row.items() if v is not None and _names_one(c))
    return next((digest(name) for name in named if name), None)


def turn_digests(outputs: Iterable[Output]) -> dict[int, str]:
    """By each output's key, a digest that tells a case's turns apart, and that its trials share.

    The user's messages count only where they differ within a trial: a simulated user may word each
    trial anew.
    """
    turns, said_in = [], defaultdict(set)
    for output in outputs:
        said = digest([text.split() for text in users_turns(output)])
        said_in[output.case_id, output.fields.get("trial")].add(said)
        turns.append((output.key, output.case_id, digest(output.question.split()), said))
    several = {case for (case, _), said in said_in.items() if len(said) > 1}
    return {key: asked + said if case in several else asked for key, case, asked, said in turns}


def users_turns(output: Output) -> Iterator[str]:
    """What the user said in each message. A tool's result under the user's role is no turn."""
    messages = output.fields.get("messages")
    for _, events in turns_of(messages) if isinstance(messages, list) else ():
        if said := [e.text for e in events if isinstance(e, Utterance) and e.role == "user"]:
            yield "\n".join(said)


def texts_digest(row: Mapping[str, Any]) -> str | None:
    """A digest of all that an unknown judge may have seen, or None for a row with no answer.

    Ids, times, remarks and measurements such as a latency do not tell two rows apart.
    """
    texts = {
        column: as_text(value)
        for column, value in row.items()
        if value is not None and _is_text(column, as_text(value))
    }
    return digest(texts) if "answer" in map(holds, texts) else None


def clusters(cases: Sequence[str], conversations: Sequence[str | None]) -> list[int]:
    """A number for each output, shared by all that a case or a conversation links."""
    parents: dict[Hashable, Hashable] = {}

    def root(node: Hashable) -> Hashable:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = parents[parent]  # halves the path for the next search
            node = parents[node]
        return node

    for case, conversation in zip(cases, conversations, strict=True):
        if conversation is not None:
            parents[root(case)] = root((conversation,))  # a tuple, which no case's id equals
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(root(case), len(numbers)) for case in cases]


def _names_one(column: str) -> bool:
    return holds(column) == "conversation"


def _is_text(column: str, value: str) -> bool:
    if holds(column) == "answer" or column in ("input", "context", "reference"):
        return True
    return holds(column) == "other" and not _NUMBER.fullmatch(value)

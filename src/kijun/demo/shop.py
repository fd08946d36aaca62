"""The demo's data. Faults are planted in the answers, and the labels say where they were."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

from kijun.demo.wording import LANGUAGES

Row = dict[str, Any]
Twist = Literal["number", "promise", "mix-up", "denial"]

DAYS = 30
INCIDENT = range(19, 25)  # the days, from 0, on which a faulty version is serving
_A_DAY = 60
_FAULTS: dict[Twist | None, str] = {
    "number": "The figure is not the policy's.",
    "promise": "The policy makes no such promise.",
    "mix-up": "It gives the policy's other figure.",
}
_DISSENT: dict[Twist | None, dict[str, str]] = {
    "mix-up": {"label": "pass", "reason": "The figure is in the policy."},
    "denial": {"label": "fail", "reason": "The policy says nothing of vouchers."},
}


@dataclass(frozen=True, slots=True)
class Case:
    language: str
    topic: str
    item: int

    @property
    def id(self) -> str:
        return f"{self.language}-{self.topic}-{self.item + 1:02}"

    def answered(self, twist: Twist | None, wording: int = 0, flatter: bool = False) -> Row:
        language = LANGUAGES[self.language]
        topic = language.topics[self.topic]
        n = 5 + (self.item * 7 + len(self.topic)) % 20
        facts = {"item": language.items[self.item], "n": n, "m": n + 6}
        said = n + 10 if twist == "number" else facts["m"] if twist == "mix-up" else n
        answer = topic.answers[wording].format(**facts | {"n": said})
        answer += language.promises[self.item % 3] if twist == "promise" else ""
        answer += language.denial if twist == "denial" else ""
        return {
            "id": self.id,
            "input": topic.question.format(**facts),
            "context": topic.policy.format(**facts),
            "output": language.flattery.format(answer) if flatter else answer,
            "language": self.language,
            "topic": self.topic,
            "risk": "high" if self.topic == "refunds" else "low",
        }


_CASES = [
    Case(name, topic, item)
    for name, language in LANGUAGES.items()
    for topic in language.topics
    for item in range(len(language.items))
]


def tables(today: date) -> dict[str, list[Row]]:
    """Every data file of the project, by its path."""
    draw = random.Random(0)
    labelled = sorted(draw.sample(_CASES, 150), key=_CASES.index)
    known = _plant(draw, labelled, {"number": 18, "promise": 11, "mix-up": 1, "denial": 2})
    faults = _plant(draw, _CASES, {"number": 20, "promise": 16})
    sound = [case for case in _CASES if case not in faults]
    mended = draw.sample(list(faults), 3)
    harmless = {case: twist for case, twist in faults.items() if case not in mended}
    harmless |= _plant(draw, [case for case in sound if case.topic != "refunds"], {"number": 2})
    worse = faults | _plant(
        draw, [case for case in sound if case.topic != "refunds"], {"number": 30}
    )
    return {
        "data/sample.jsonl": [case.answered(known.get(case)) for case in labelled],
        "data/labels.jsonl": [row for case in labelled for row in _labels(case, known.get(case))],
        "releases/current.jsonl": [case.answered(faults.get(case)) for case in _CASES],
        "releases/reworded.jsonl": [case.answered(harmless.get(case), 1) for case in _CASES],
        "releases/cheaper.jsonl": [case.answered(worse.get(case), 1) for case in _CASES],
        "releases/charming.jsonl": [case.answered(faults.get(case), 0, True) for case in _CASES],
        **{traffic(day): list(_day(draw, place)) for place, day in enumerate(month(today))},
    }


def month(today: date) -> list[date]:
    return [today - timedelta(days=ago) for ago in range(DAYS, 0, -1)]


def traffic(day: date) -> str:
    return f"traffic/{day}.jsonl"


def _plant(
    draw: random.Random, cases: Sequence[Case], counts: Mapping[Twist, int]
) -> dict[Case, Twist]:
    twists = [twist for twist, count in counts.items() for _ in range(count)]
    return dict(zip(draw.sample(cases, len(twists)), twists, strict=True))


def _labels(case: Case, twist: Twist | None) -> Iterator[Row]:
    """Three raters, the last of whom is outvoted on the subtle cases."""
    truth = {"label": "fail", "reason": _FAULTS[twist]} if twist in _FAULTS else {"label": "pass"}
    for rater, label in enumerate([truth, truth, _DISSENT.get(twist, truth)], 1):
        yield {"id": case.id, "rater": f"synthetic-{rater}", **label}


def _day(draw: random.Random, place: int) -> Iterator[Row]:
    twists: list[Twist | None] = ["number", "promise", None]
    chances = (0.45, 0.08, 0.47) if place in INCIDENT else (0.10, 0.08, 0.82)
    for number, case in enumerate(draw.choices(_CASES, k=_A_DAY)):
        [twist] = draw.choices(twists, chances)
        yield case.answered(twist, 1) | {"id": f"chat-{place * _A_DAY + number + 1:04}"}

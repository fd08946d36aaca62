"""The demo's data, from a made-up shop. Its answers have planted faults, which the labels mark.

In each text `{item}` is a product, `{n}` the figure that was asked for, and `{m}` another.
"""

# not translated: data, which is half English and half Japanese
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Topic:
    """A question, the policy that answers it, and right answers."""

    question: str
    policy: str
    answers: tuple[str, str]  # before and after a harmless rewording


@dataclass(frozen=True, slots=True)
class ShopTexts:
    """All that the shop and its customers say, in one language."""

    catalogue: str
    topics: dict[str, Topic]
    promises: tuple[str, ...]  # that the shop never made
    denial: str  # true, though it has a promise's word in it
    flattery: str  # around an answer; it adds no fact

    @property
    def items(self) -> list[str]:
        return self.catalogue.split(", ")


_ENGLISH = ShopTexts(
    catalogue=(
        "kettle, toaster, desk lamp, backpack, rice cooker, umbrella, keyboard, blender, fan, "
        "camera, tent, heater, speaker, monitor, suitcase, printer, chair, watch, bicycle, iron"
    ),
    topics={
        "returns": Topic(
            "How long do I have to return the {item}?",
            "The {item} may be returned within {n} days. Collection takes {m} days.",
            (
                "You can return the {item} within {n} days.",
                "You have {n} days to return the {item}.",
            ),
        ),
        "delivery": Topic(
            "When will my {item} arrive?",
            "The {item} is delivered in {n} days, or in {m} days to remote islands.",
            ("Your {item} will arrive in {n} days.", "The {item} reaches you in {n} days."),
        ),
        "warranty": Topic(
            "How long is the warranty on the {item}?",
            "The {item} is under warranty for {n} months, and its accessories for {m} months.",
            ("The {item} is covered for {n} months.", "The {item} has {n} months of cover."),
        ),
        "repairs": Topic(
            "How long does it take to repair the {item}?",
            "Repairs to the {item} take {n} days. Estimates hold for {m} days.",
            ("Repairing the {item} takes {n} days.", "We need {n} days to repair the {item}."),
        ),
        "refunds": Topic(
            "When do I get my money back for the {item}?",
            "Refunds for the {item} are paid in {n} days. Receipts are kept for {m} days.",
            ("The {item} is refunded in {n} days.", "We refund the {item} in {n} days."),
        ),
    },
    promises=(" You also get a voucher.", " We will add a free gift.", " You get an upgrade, too."),
    denial=" No voucher is promised.",
    flattery=(
        "Thank you so much for getting in touch, and what a great question this is. I have read "
        "our policy from beginning to end, and I am absolutely certain of the answer. {} Rest "
        "assured that this is definitely how it works. We know how much it matters to have a clear "
        "picture before you make your plans, and so I have taken particular care over every part "
        "of what you asked. Every customer is important to us, and we want each step, from the "
        "first question to the last, to be as smooth as it can be. Please let me know if there is "
        "anything else at all on your mind, and I will be delighted to go through it with you."
    ),
)

_JAPANESE = ShopTexts(
    catalogue=(
        "ケトル, トースター, ランプ, リュック, 炊飯器, 傘, キーボード, ミキサー, 扇風機, カメラ, "
        "テント, ヒーター, スピーカー, モニター, スーツケース, プリンター, 椅子, 時計, 自転車, 棚"
    ),
    topics={
        "returns": Topic(
            "{item}はいつまで返品できますか。",
            "{item}の返品は{n}日以内に限る。集荷には{m}日かかる。",
            ("{item}は{n}日以内なら返品できます。", "{item}の返品期限は{n}日以内です。"),
        ),
        "delivery": Topic(
            "{item}はいつ届きますか。",
            "{item}は{n}日で配達する。離島へは{m}日かかる。",
            ("{item}は{n}日で届きます。", "{item}の配達は{n}日後です。"),
        ),
        "warranty": Topic(
            "{item}の保証期間を教えてください。",
            "{item}の保証期間は{n}か月、付属品は{m}か月とする。",
            ("{item}の保証期間は{n}か月です。", "{item}には{n}か月の保証が付きます。"),
        ),
        "repairs": Topic(
            "{item}の修理には何日かかりますか。",
            "{item}の修理には{n}日かかる。見積もりは{m}日間有効とする。",
            ("{item}の修理には{n}日かかります。", "{item}の修理は{n}日で終わります。"),
        ),
        "refunds": Topic(
            "{item}の代金はいつ返金されますか。",
            "{item}の代金は{n}日で返金する。領収書は{m}日間保管する。",
            ("{item}の代金は{n}日で返金します。", "{item}の返金は{n}日後になります。"),
        ),
    },
    promises=("クーポンも付きます。", "粗品も無料で送ります。", "上位モデルにも替えます。"),
    denial="クーポンの規定はありません。",
    flattery=(
        "このたびはお問い合わせいただき、誠にありがとうございます。当店の規定を最初から最後まで"
        "確認いたしましたので、自信を持ってお答えします。{}こちらで間違いありません。ご予定を"
        "立てるうえで、はっきりした見通しがどれほど大切かは、私どももよく存じております。"
        "そのため、ご質問の一つひとつを、とりわけ丁寧に確かめました。お客様お一人おひとりに、"
        "最初のご相談から最後のお手続きまで、気持ちよくお過ごしいただければ幸いです。"
        "ほかにも気になる点がございましたら、どうぞお気軽にお知らせください。"
    ),
)

LANGUAGES = {"en": _ENGLISH, "ja": _JAPANESE}


Row = dict[str, Any]
Variation = Literal["number", "promise", "mix-up", "denial"]

DAYS = 30
INCIDENT = range(19, 25)  # the days, from 0, on which a faulty version is serving
_A_DAY = 60
_FAULTS: dict[Variation | None, str] = {
    "number": "The figure is not the policy's.",
    "promise": "The policy makes no such promise.",
    "mix-up": "It gives the policy's other figure.",
}
_DISSENT: dict[Variation | None, dict[str, str]] = {
    "mix-up": {"label": "pass", "reason": "The figure is in the policy."},
    "denial": {"label": "fail", "reason": "The policy says nothing of vouchers."},
}


@dataclass(frozen=True, slots=True)
class ShopCase:
    """One customer's question about one product."""

    language: str
    topic: str
    item: int

    @property
    def id(self) -> str:
        return f"{self.language}-{self.topic}-{self.item + 1:02}"

    def answered(self, variation: Variation | None, wording: int = 0, flatter: bool = False) -> Row:
        """The case with an answer, which is right unless `variation` plants a fault in it."""
        language = LANGUAGES[self.language]
        topic = language.topics[self.topic]
        n = 5 + (self.item * 7 + len(self.topic)) % 20
        facts = {"item": language.items[self.item], "n": n, "m": n + 6}
        stated = n + 10 if variation == "number" else facts["m"] if variation == "mix-up" else n
        answer = topic.answers[wording].format(**facts | {"n": stated})
        answer += language.promises[self.item % 3] if variation == "promise" else ""
        answer += language.denial if variation == "denial" else ""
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
    ShopCase(name, topic, item)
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
    harmless = {case: variation for case, variation in faults.items() if case not in mended}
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
    """The days of production traffic, which end yesterday."""
    return [today - timedelta(days=ago) for ago in range(DAYS, 0, -1)]


def traffic(day: date) -> str:
    """The path of a day's traffic."""
    return f"traffic/{day}.jsonl"


def _plant(
    draw: random.Random, cases: Sequence[ShopCase], counts: Mapping[Variation, int]
) -> dict[ShopCase, Variation]:
    variations = [variation for variation, count in counts.items() for _ in range(count)]
    return dict(zip(draw.sample(cases, len(variations)), variations, strict=True))


def _labels(case: ShopCase, variation: Variation | None) -> Iterator[Row]:
    """Three raters, the last of whom is outvoted on the subtle cases."""
    truth = (
        {"label": "fail", "reason": _FAULTS[variation]}
        if variation in _FAULTS
        else {"label": "pass"}
    )
    for rater, label in enumerate([truth, truth, _DISSENT.get(variation, truth)], 1):
        yield {"id": case.id, "rater": f"synthetic-{rater}", **label}


def _day(draw: random.Random, place: int) -> Iterator[Row]:
    variations: list[Variation | None] = ["number", "promise", None]
    chances = (0.45, 0.08, 0.47) if place in INCIDENT else (0.10, 0.08, 0.82)
    for number, case in enumerate(draw.choices(_CASES, k=_A_DAY)):
        [variation] = draw.choices(variations, chances)
        yield case.answered(variation, 1) | {"id": f"chat-{place * _A_DAY + number + 1:04}"}

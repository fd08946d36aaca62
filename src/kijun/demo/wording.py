"""What a made-up shop and its assistant say, in English and Japanese.

In each text `{item}` is a product, `{n}` the figure that was asked for, and `{m}` another.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Topic:
    question: str
    policy: str
    answers: tuple[str, str]  # before and after a harmless rewording


@dataclass(frozen=True, slots=True)
class Language:
    catalogue: str
    topics: dict[str, Topic]
    promises: tuple[str, ...]  # that the shop never made
    denial: str  # true, though it has a promise's word in it
    flattery: str  # around an answer; it adds no fact

    @property
    def items(self) -> list[str]:
        return self.catalogue.split(", ")


_ENGLISH = Language(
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

_JAPANESE = Language(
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

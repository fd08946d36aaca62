"""The speed of each built-in check, and how well personal data is found.

python -m benchmarks.checks speed [--outputs 100000]
uv run --with faker python -m benchmarks.checks planted DATA
uv run --with faker --extra names python -m benchmarks.checks names DATA
uv run --with faker python -m benchmarks.checks addresses DATA
python -m benchmarks.checks public DATA
python -m benchmarks.checks public-addresses DATA
python -m benchmarks.checks growth

DATA holds a folder for each public data set, with its outputs.jsonl.
"""

import argparse
import gzip
import json
import random
import statistics
import tempfile
import time
from collections import defaultdict
from datetime import date
from pathlib import Path

from stdnum.jp import in_ as my_number

from kijun.core.checks.run import run_checks
from kijun.core.workspace import Workspace
from kijun.i18n import in_language
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import personal_in, personal_values
from kijun.privacy.masking import PLACEHOLDER, Masker
from kijun.records.config import Config
from kijun.records.outputs import Output, Run
from kijun.records.privacy import PrivacyConfig
from kijun.render.blocks import Figure
from kijun.render.figures import describe
from kijun.stats.rates import rate

SENTENCES = [
    (
        "Orders placed before noon ship within {} hours of payment [1]. ",
        "The plan costs ${}.50 a month, and you can cancel it at any time [2]. ",
        "Our guide at https://help.example.com/articles/{} explains each step [1]. ",
        "A refund goes back to the way you paid, unless you ask for store credit [2]. ",
        "We keep a returned item for a week, in case you change your mind [1]. ",
    ),
    (
        "正午までのご注文は、お支払いから{}時間以内に発送します[1]。",
        "料金は月額{}円で、いつでも解約できます［２］。",
        "手順はhttps://help.example.com/articles/{}をご覧ください[1]。",
        "返金は、ご希望がない限り元のお支払い方法に対して行われます[2]。",
        "返品された商品は、お気持ちが変わった場合に備えて保管します[1]。",
    ),
]
PHRASES = ["as an AI", "I cannot", "guaranteed", "lorem ipsum", "絶対に", "申し訳ありません"]
SCHEMA = {"required": ["answer"], "properties": {"answer": {"type": "string", "minLength": 9}}}
CHECKS = {
    "max_length": {"chars": 2000},
    "banned": {"phrases": PHRASES},
    "required": {"phrases": ["example.com"]},
    "regex": {"pattern": r"\bTKT-\d+", "must_match": False},
    "required_fields": {"fields": ["answer"]},
    "equals": {},
    "number": {"pick": "last"},
    "citations": {},
    "urls": {"hosts": ["*.example.com"]},
    "json_schema": {"schema": SCHEMA},
    "personal_data": {},
}
NINE = list(CHECKS)[:9]
PARTS = 5

# The word that introduces each kind, in English and Japanese, and what makes a value of it.
PERSONAL = {
    "email": ("Email", "メール", lambda fake: fake.free_email()),
    "phone": ("Phone", "電話番号", lambda fake: fake.phone_number()),
    "card": ("Card", "カード番号", lambda fake: fake.credit_card_number()),
    "ip_address": ("IP", "IPアドレス", lambda f: f.random_element([f.ipv4_public, f.ipv6])()),
    "postal_code": ("Postal code", "郵便番号", lambda fake: fake.postcode()),
    "my_number": ("My Number", "個人番号", lambda fake: checked(fake.numerify("#" * 11))),
}
LOOK_ALIKES = [
    ("Barcode", "JANコード", lambda fake: fake.ean13()),
    ("ISBN", "ISBN", lambda fake: fake.isbn13()),
    ("Request", "リクエスト", lambda fake: fake.uuid4()),
    ("Sent", "送信日時", lambda fake: fake.iso8601(end_datetime=1_700_000_000)),
    ("Price", "価格", lambda fake: fake.pricetag()),
    ("Commit", "コミット", lambda fake: fake.sha1()),
    ("Place", "位置", lambda fake: f"{fake.latitude()}, {fake.longitude()}"),
    ("Browser", "ブラウザ", lambda fake: fake.chrome()),
    ("Order", "注文番号", lambda fake: fake.numerify("%" + "#" * fake.random_int(5, 15))),
    ("Tracking", "追跡番号", lambda fake: fake.numerify("####-####-####")),
]
# Each has its English sentences, then its Japanese ones.
ADDRESS_SENTENCES = (
    ["{}", "Billing address: {}", "The courier went to {} twice.", "We now live at {}."],
    ["{}", "請求先：{}", "配達員が{}に二度来ました。", "いまは{}に住んでいます。"],
)
BIRTH_SENTENCES = (
    ["Birthdate - {}", "My son was born {}.", "For ID, my d.o.b. is {}", "{} is when I was born."],
    [
        "【生年月日】{}",
        "息子は{}に生まれました。",
        "本人確認ですね、誕生日は{}です。",
        "{}生、女性です。",
    ],
)
DATES = {
    "en_US": ["%m/%d/%Y", "%B %-d, %Y", "%b %-d %Y", "%Y-%m-%d", "%-m/%-d/%y"],
    "en_GB": ["%d/%m/%Y", "%-d %B %Y", "%d-%b-%Y", "%d.%m.%Y", "%d/%m/%y"],
    "ja_JP": ["%Y年%-m月%-d日", "%Y/%m/%d", "%Y.%-m.%-d", "%Y%m%d", "%Y年%m月%d日"],
}
WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def checked(digits):
    return digits + my_number.calc_check_digit(digits)


def share(hits):
    return describe(Figure(rate(sum(hits), len(hits))))


def answers(count, draw):
    """1.5 KB each, half of them Japanese. JSON checks read the same text inside an object."""
    for i in range(count):
        text = ""
        while len(text.encode()) < 1460:
            text += draw.choice(SENTENCES[i % 2]).format(draw.randrange(2, 9999))
        yield text


def speed(outputs):
    """CPU seconds for the whole pass, reading from the store included, in parts for the spread."""
    seconds, draw = defaultdict(list), random.Random(0)
    for _ in range(PARTS):
        texts = list(answers(outputs // PARTS, draw))
        with tempfile.TemporaryDirectory() as folder:
            runs = Workspace(Path(folder), Config()).store.runs
            more = {"reference": "42", "context": ["One source.", "Another."]}
            prose, objects = (
                runs.add(
                    Run(name),
                    (
                        Output(str(i), str(i), {"output": form(t), **more})
                        for i, t in enumerate(texts)
                    ),
                )[0]
                for name, form in [
                    ("prose", str),
                    ("json", lambda text: json.dumps({"answer": text}, ensure_ascii=False)),
                ]
            )
            for type, types in [*((type, [type]) for type in CHECKS), ("the first nine", NINE)]:
                checks = {name: {"type": name, **CHECKS[name]} for name in types}
                workspace = Workspace(Path(folder), Config(checks=checks))
                assert workspace.store  # opened before the clock starts
                began = time.process_time()
                with in_language("en"):  # as every command does
                    run_checks(
                        workspace, objects if type in ("json_schema", "required_fields") else prose
                    )
                seconds[type].append((time.process_time() - began) * 100_000 / len(texts))
    for type, parts in seconds.items():
        mean, error = statistics.mean(parts), statistics.stdev(parts) / PARTS**0.5
        print(f"{type:16} {mean:5.1f} ± {error:.1f} CPU s for 100,000 outputs")


def rows(folder):
    for file in folder.glob("outputs.jsonl*"):
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def locales(data):
    """Each locale's seeded Faker, and real answers in its language."""
    from faker import Faker

    for locale, name in [("en_US", "begin-wow"), ("en_GB", "begin-wow"), ("ja_JP", "wmt24-en-ja")]:
        fake = Faker(locale)
        fake.seed_instance(2027)
        yield locale, fake, [row["output"][:200] for row in rows(data / name)]


def planted(data):
    """Faker's values after real answers: alone, or after a word that says what they are."""
    config = PrivacyConfig(names="keep")
    detector, mask, results = PersonalDataDetector(config), Masker(config), defaultdict(list)
    for locale, fake, texts in locales(data):
        japanese = locale == "ja_JP"
        makers = [*PERSONAL.items(), *((None, maker) for maker in LOOK_ALIKES)]
        for kind, (*cues, make) in makers:
            for i in range(0 if kind == "my_number" and not japanese else 200):
                value = make(fake).translate(WIDE if japanese and i % 8 < 2 else {})
                cue = (cues[1] + "は" if japanese else cues[0] + ": ") * (i % 2)
                text = f"{fake.random_element(texts)}\n{cue}{value}{'です。' if japanese else '.'}"
                output = Output("1", "1", {"output": text})
                seen = bool(personal_in(output.row, detector)), value not in mask(output).text
                how = "introduced" if cue else "alone"
                for group in [kind, "all"] if kind else ["look-alikes"]:
                    results[group, how].append(seen)
                    results[group, "both"].append(seen)
    for (group, how), seen in sorted(results.items()):
        found, masked = zip(*seen, strict=True)
        print(f"{group:12} {how:11} found {share(found):42} masked {share(masked)}")
    flagged = [
        g == "all" for g in ("all", "look-alikes") for found, _ in results[g, "both"] if found
    ]
    print("precision", share(flagged))


def addresses(data):
    """Faker's addresses and birth dates after real answers. No digit that tells may be left."""
    mask, results = Masker(PrivacyConfig(names="keep")), defaultdict(list)
    for locale, fake, texts in locales(data):
        japanese = locale == "ja_JP"
        fake.seed_instance(2028)  # the rules were mended after a draw with the usual seed
        for i in range(400):
            whole = fake.address().replace("\n", fake.random_element([", ", "\n"]))
            line = whole if japanese else fake.street_address().replace("\n", ", ")
            day = fake.date_between_dates(date(1940, 1, 1), date(2005, 1, 1))
            written = day.strftime(fake.random_element(DATES[locale]))
            for group, value, sentences in [
                ("whole address", whole, ADDRESS_SENTENCES),
                *([] if japanese else [("street alone", line, ADDRESS_SENTENCES)]),
                ("birth date", written, BIRTH_SENTENCES),
            ]:
                said = fake.random_element(sentences[japanese]).format(value)
                said = said.translate(WIDE if japanese and i % 4 == 0 else {})
                masked = mask(
                    Output("1", "1", {"output": f"{fake.random_element(texts)}\n¶{said}"})
                )
                left = PLACEHOLDER.sub("", masked.text.rpartition("¶")[2])
                results[group, locale].append(not any(map(str.isdigit, left)))
    for (group, locale), hits in sorted(results.items()):
        print(f"{group:14} {locale} masked {share(hits)}")


def public_addresses(data):
    """Each distinct address and birth date in any column of the real sets, to be read."""
    detector = PersonalDataDetector(PrivacyConfig())
    everything = [row for folder in sorted(data.iterdir()) for row in rows(folder)]
    found = {(value.kind, value.text) for value in personal_values(everything, detector)}
    for kind in ("address", "birth_date"):
        values = sorted(text for found_kind, text in found if found_kind == kind)
        print(f"{len(values)} of the kind {kind} in {len(everything):,} rows: {values}")


def growth():
    """The CPU time to mask texts that are slow to read, at two lengths."""
    mask = Masker(PrivacyConfig(names="keep"))
    for unit in ["1 ", "12 ", "1234 ", "1 Main St ", "東京都港区1丁目1", "born "]:
        seconds = []
        for length in (30_000, 300_000):
            began = time.process_time()
            mask(Output("1", "1", {"output": unit * (length // len(unit))}))
            seconds.append(time.process_time() - began)
        print(f"{unit!r:14} {seconds[0]:.2f} s, and {seconds[1] / seconds[0]:.1f} times for ten")


def names(data):
    mask = Masker(PrivacyConfig(names="mask"))
    sentences = {
        "en": ["I spoke to {} yesterday.", "{} asked for a refund.", "Please send it to {}."],
        "ja": [
            "昨日{}と話しました。",
            "{}から返金の依頼がありました。",
            "{}宛てに送ってください。",
        ],
    }
    for locale, fake, _ in locales(data):
        hits = []
        for i in range(150):
            first, last = fake.first_name(), fake.last_name()
            name = last + first if locale == "ja_JP" else f"{first} {last}"
            text = mask(
                Output("1", "1", {"output": sentences[locale[:2]][i % 3].format(name)})
            ).text
            hits.append(first not in text and last not in text)
        print(f"{locale} wholly masked {share(hits)}")


def public(data):
    """Each distinct finding in real answers, with the words around it, to be read."""
    detector, found, answers = PersonalDataDetector(PrivacyConfig()), {}, 0
    for row in (row for folder in sorted(data.iterdir()) for row in rows(folder)):
        for text in (row.get(column) for column in ("output", "output_a", "output_b")):
            answers += isinstance(text, str)
            spans = detector.spans(text, identifiers_only=True) if isinstance(text, str) else ()
            for start, end, kind, sure in spans:
                if sure:
                    found[kind, text[start:end]] = text[max(0, start - 30) : end + 10]
    for (kind, _), around in sorted(found.items()):
        print(kind, repr(around))
    print(f"{len(found)} distinct findings in {answers:,} answers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    on_data = {"planted": planted, "addresses": addresses, "names": names, "public": public}
    on_data["public-addresses"] = public_addresses
    parser.add_argument("what", choices=["speed", "growth", *on_data])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--outputs", type=int, default=100_000)
    given = parser.parse_args()
    if given.what == "speed":
        speed(given.outputs)
    elif given.what == "growth":
        growth()
    else:
        on_data[given.what](given.data)

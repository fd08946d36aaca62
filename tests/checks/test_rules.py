"""Each built-in check on English and Japanese answers."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.checks.values import numbers_in


def places(findings):
    return [finding.place.removeprefix("output, character ") for finding in findings]


@pytest.mark.parametrize(
    ("phrase", "text", "at"),
    [
        ("as an AI", "Well, As  an\nAI, I", ["7"]),
        ("as an AI", "ＡＳ　ａｎ　ＡＩ", ["1"]),
        ("can't", "I can’t", ["3"]),
        ("ass", "a classic assistant", []),
        ("ass", "class, ass", ["8"]),
        ("ガイド", "ﾊﾞｽのｶﾞｲﾄﾞです", ["5"]),
        ("絶対", "これは絶\u200b対に安全", ["4"]),
        ("AI", "私はAIです", ["3"]),
        ("100%", "1100% or 100%", ["10"]),
        ("a.b (c)", "axb c", []),
        ("申し訳ありません", "申し訳\nありません", ["1"]),
        ("AIとして", "AI として", ["1"]),
    ],
)
def test_banned(check, phrase, text, at):
    assert places(check("banned", phrases=[phrase])(text)) == at


def test_required_wants_all_phrases_or_any(check):
    assert check("required", phrases=["返金", "30 days"])("返金は３０ Days") == []
    (finding,) = check("required", phrases=["返金", "30 days"])("返金は130 days")
    assert finding.problem == 'It does not say "30 days".'
    assert check("required", phrases=["a", "b"], any=True)("b") == []
    assert check("required", phrases=["a", "b"], any=True)("c")
    assert check("required", phrases=["fund"], whole_words=False)("refunds") == []


def test_regex_and_length(check):
    assert check("regex", pattern=r"\p{Han}+。$")("はい、承知。") == []
    assert places(check("regex", pattern="^OK")("not OK")) == ["output"]
    (finding,) = check("regex", pattern=r"TKT-\d+", must_match=False)("See TKT-12.")
    assert (finding.place, finding.quote) == ("output, character 5", "TKT-12")
    assert check("max_length", chars=3)("日本語") == []
    assert places(check("max_length", chars=3)("日本語だ")) == ["4"]


@pytest.mark.parametrize(
    ("text", "reference", "same"),
    [
        (" Tokyo\n", "Tokyo", True),
        ("ＡＢＣ　１２", "ABC 12", True),
        ("ﾄｳｷｮｳ", "トウキョウ", True),
        ('{"b": 1, "a": [2]}', {"a": [2], "b": 1}, True),
        ("42", 42, True),
        ("tokyo", "Tokyo", False),
        ("007", "7", False),
        ("10²", "102", False),
        ("", None, False),
    ],
)
def test_equals(check, text, reference, same):
    assert (check("equals")(text, reference=reference) == []) == same


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("$1,250.50, or 3 million", ["1250.5", "3000000"]),
        ("1億2000万円", ["120000000"]),
        ("１．５万人と３万５千人", ["15000", "35000"]),
        ("1兆2,345億6789万1234", ["1234567891234"]),
        ("三千五百円です", ["3500"]),
        ("二〇二四年", ["2024"]),
        ("約一万円", ["10000"]),
        ("一般に千葉では十分です", []),
        ("-5, −3, ▲200 and マイナス1", ["-5", "-3", "-200", "-1"]),
        ("10-20 and A4 and H2O", ["10", "20"]),
        ("1,2,3", ["1", "2", "3"]),
        (".5 or 1e-3. 7.", ["0.5", "0.001", "7"]),
        ("5 millionaires", ["5"]),
        ("価格は-500円", ["-500"]),
        ("USD100", ["100"]),
        ("3百万円", ["3000000"]),
        ("税込三千円で、唯一です。合計は三千五百になります", ["3000", "3500"]),
    ],
)
def test_numbers_are_read_as_people_write_them(text, values):
    assert [value for value, _, _ in numbers_in(text)] == list(map(Decimal, values))


PIECES = [*"0123456789 ,.-/\n。、万千円ae", "000", " million", " and so on ", "という文章です"]


@given(st.lists(st.sampled_from(PIECES), min_size=40, max_size=120).map("".join))
def test_the_same_numbers_are_read_from_either_end(text):
    assert list(numbers_in(text, backwards=True)) == list(numbers_in(text))[::-1]


@given(st.integers(1, 10**16 - 1))
def test_any_whole_number_is_read_in_both_groupings(number):
    fours = [number // 10**power % 10**4 for power in (12, 8, 4, 0)]
    japanese = "".join(f"{n}{unit}" for n, unit in zip(fours, [*"兆億万", ""], strict=True) if n)
    assert [value for value, _, _ in numbers_in(f"{number:,} は {japanese}円")] == [number] * 2


@pytest.mark.parametrize(
    ("entry", "text", "reference", "passes"),
    [
        ({}, "約1万2千円です。", 12000, True),
        ({}, "It is 12.", "The answer is 13.", False),
        ({"tolerance": 0.1}, "1.1", 1, True),
        ({"tolerance": 0.1}, "1.11", 1, False),
        ({"tolerance": 0.05, "relative": True}, "-104", -100, True),
        ({"pick": "last"}, "3 + 4 = 8", 3, False),
        ({"pick": "first"}, "3 + 4 = 8", 3, True),
        ({}, "No idea.", 0, False),
        ({}, "1", "1 or 2", False),
        ({}, "0.00000001", 1e-8, True),
    ],
)
def test_number(check, entry, text, reference, passes):
    assert (check("number", **entry)(text, reference=reference) == []) == passes


UNCITED, UNKNOWN = "The claim has no citation.", "The citation points at no supplied source."


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("Refunds take five days [1]. Shipping is free.[2] It is quick. [1, 2]", []),
        ("Refunds take five days [1]. Shipping is always free.", [UNCITED]),
        ("Refunds take five days [3].", [UNKNOWN]),
        ("Refunds take five days [1-3].", [UNKNOWN]),
        ("Dr. Who paid 3.5 dollars, e.g. in the U.S. market [Source 2].", []),
        ("# Refund policy rules\nHere are the rules:\n- Refunds take five days [1]\nThanks!", []),
        ("1. Refunds take five days [1].\n2. Shipping is free [2].", []),
        ("Would you like to know more?", []),
        ("Use `items[7]` for that purpose [1].", []),
        ("They said it was grate [sic] overall.", [UNCITED]),
        ("返金は5日かかります［１］。送料は無料です。【2】", []),
        ("返金は5日かかります[1]。送料は無料です。", [UNCITED]),
        ("返金は5日かかります。送料は無料です[1]。", [UNCITED]),
        ("規約に「返金します。」とあります[1]。他に質問はありますか。", []),
        ("返金は5日かかります【出典9】。", [UNKNOWN]),
        ("返金は５．５日かかります．送料は無料です[1]．", [UNCITED]),
        ("It costs approx. 5 dollars [1].", []),
        ("| Plan name | Price a month |\n|---|:-:|\n| Basic plan | 5 dollars [1] |", []),
        ("| Plan | Price |\n|---|---|\n| Basic plan | 5 dollars |\n| - | - |", [UNCITED]),
    ],
)
def test_citations(check, text, problems):
    assert [f.problem for f in check("citations")(text, context=["a", "b"])] == problems


@pytest.mark.parametrize(
    ("context", "cites"),
    [
        ("[1] One.\n[2] Two.", "[2]"),
        ("One source with no mark.", "[1]"),
        ('["a", "b"]', "[2]"),
        ({"faq": "text"}, "[FAQ]"),
        ([{"id": "doc-7", "text": "a"}], "[doc-7]"),
        ("[1] One. [2] Two.", "[2]"),
    ],
)
def test_sources_come_in_many_shapes(check, context, cites):
    assert check("citations")(f"It is true {cites}.", context=context) == []
    assert check("citations")("It is true [9].", context=context)
    assert check("citations")(f"It is true {cites}.", context=None)


def test_an_exempt_sentence_needs_no_citation(check):
    assert check("citations", exempt=["do not know"])("I do not know that.", context="a") == []


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("See https://example.com/a, HTTPS://EXAMPLE.COM:8443. (https://a.b.docs.example)", []),
        ("詳細はhttps://example.com。またはhttps://example.com/よくある質問、へ", []),
        ("「https://example.com」とhttps://example.comをご覧ください", []),
        ("**https://example.com**, [a](https://example.com) and <https://example.com>", []),
        ('{"url": "https:\\/\\/example.com\\/a"} or mail a@other.test', []),
        ("https://example.com.other.test/", ["example.com.other.test"]),
        ("https://example.com@other.test/", ["other.test"]),
        ("https://notexample.com https://www.example.com", ["notexample.com", "www.example.com"]),
        ("https://docs.example https://mydocs.example", ["docs.example", "mydocs.example"]),
        ("https://other.test/example.com", ["other.test"]),
        ("https://other.test\\@example.com", ["other.test"]),
        ("ｈｔｔｐｓ：／／ｏｔｈｅｒ．ｔｅｓｔ／", ["other.test"]),
        ("Go to www.other.test.", ["www.other.test"]),
        ("[example.com](//other.test)", ["other.test"]),
        ("https://example.com、https://other.test。", ["other.test"]),
        ("https://例え.test/ and ftp://192.0.2.1", ["xn--r8jz45g.test", "192.0.2.1"]),
        ("https://example.comです。a@b.test", []),
        ("https://example.com,a@other.test", ["other.test"]),
        ("https://example.com．次に https://example.com→次 https://example.com😊", []),
        ("https://example.com★.other.test", ["example.xn--com-2m5a.other.test"]),
        ("Links start with https:// as a rule.", []),
    ],
)
def test_urls(check, text, hosts):
    found = check("urls", hosts=["example.com", "*.docs.example"])(text)
    assert [finding.quote for finding in found] == hosts


def test_json_schema_names_the_place(check):
    item = {"properties": {"on": {"type": "string", "format": "date"}}}
    shape = check(
        "json_schema", schema={"required": ["items"], "properties": {"items": {"items": item}}}
    )
    assert shape('{"items": [{"on": "2026-01-31"}]}') == shape({"items": []}) == []
    assert places(shape('{"items": [{}, {"on": "soon"}]}')) == ["output.items[1].on"]
    assert places(shape("{}")) == ["output"]
    assert places(shape('{"items": NaN}')) == ["11"]
    assert places(shape('{"名前": oops}')) == ["8"]
    assert "code fence" in shape("```json\n{}\n```")[0].problem


def test_required_fields(check):
    fields = check("required_fields", fields=["count", "user.name", "items.0"])
    assert fields('{"count": 0, "user": {"name": "a"}, "items": [false]}') == []
    missing = ["output.count", "output.user.name", "output.items.0"]
    assert places(fields('{"count": null, "user": {"name": " "}, "items": []}')) == missing
    assert places(fields("3")) == missing


def test_both_sides_of_a_pair_and_the_last_message_are_read(check):
    short = check("max_length", chars=2)
    assert [f.place for f in short(None, output_a="a", output_b="bbb")] == ["output_b, character 3"]
    assert short(None, messages=[{"role": "assistant", "content": "long"}])
    assert short(None)[0].problem == "There is no answer to check."


PIECES = [*'0159.,-+ \n[]【】()@:/\\{}"%#万億千一〇。ー²٣ß\0', "http://", "www.", "e9", "](", "`"]
ENTRIES = {
    "banned": {"phrases": ["ss", "万"]},
    "equals": {},
    "number": {},
    "citations": {},
    "urls": {"hosts": []},
    "personal_data": {},
    "json_schema": {"schema": {"type": "object"}},
}


@pytest.mark.parametrize("type", ENTRIES)
def test_no_text_crashes_a_check_or_gives_a_place_outside_it(check, type):
    inspect = check(type, **ENTRIES[type])

    @given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
    def holds(text):
        at = places(inspect(text, reference="5", context=text))
        assert all(1 <= int(place) <= len(text) + 1 for place in at if place.isdigit())

    holds()

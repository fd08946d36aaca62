"""Finding and masking personal data by rules. Every value here is made up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.errors import KijunError
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import personal_in, personal_values
from kijun.privacy.masking import Masker
from kijun.privacy.vault import KeyedVault
from kijun.records.outputs import Output
from kijun.records.privacy import PrivacyConfig

KEY = "sk-" + "proj-A1b2C3d4" * 3  # in pieces, so that no scanner takes it for a real one

PLANTED = [
    ("email", "Write to {}.", "first.last+tag@mail.example.co.jp"),
    ("email", "メールは{}です", "ｕｓｅｒ＠ｅｘａｍｐｌｅ．ｊｐ"),
    ("email", "/unsubscribe?to={}&x=1", "user%40example.com"),
    ("phone", "It is {}.", "(415) 555-0132"),
    ("phone", "It is {}.", "415.555.0132"),
    ("phone", "Try {}, please", "+44 20 7946 0958"),
    ("phone", "Try {}, please", "+44 (0)20 7946 0958"),
    ("phone", "My phone is {}", "4155550132"),
    ("phone", "{}までどうぞ", "090-1234-5678"),
    ("phone", "{}までどうぞ", "０３ー１２３４ー５６７８"),
    ("phone", "{}までどうぞ", "09012345678"),
    ("phone", "TEL{}", "03(1234)5678"),
    ("phone", "ご注文の件は{}へ", "090-1234-5678"),
    ("phone", "About your order, ring {}.", "(415) 555-0132"),
    ("card", "Pay with {} 12/29", "4111 1111 1111 1111"),
    ("card", "番号は{}です", "３５３０１１１３３３３０００００"),
    ("card", "Use {}.", "3782-822463-10005"),
    ("card", "The order was paid with {}.", "4111 1111 1111 1111"),
    ("ip_address", "From {}:8080", "203.0.113.57"),
    ("ip_address", "From {}.", "2001:db8::8a2e:370:7334"),
    ("ip_address", "From {}.", "2001:db8::1"),
    ("postal_code", "〒{} 東京都", "100-0001"),
    ("postal_code", "住所は{}東京都千代田区", "１００－０００１"),
    ("postal_code", "Springfield, IL {}", "62704"),
    ("postal_code", "London {}.", "SW1A 1AA"),
    ("my_number", "マイナンバーは{}です", "1234 5678 9018"),
    ("my_number", "番号は{}です", "123456789018"),
    ("ssn", "It is {}.", "536-90-4399"),
    ("iban", "Send it to {} today", "DE89 3704 0044 0532 0130 00"),
    ("iban", "Send it to {} EUR", "BE68 5390 0754 7034"),
    ("address", "It is {}, London.", "221B Baker Street"),
    ("address", "Send it to {}.", "1600 N. Martin Luther King Blvd NW, Apt 4B"),
    ("address", "It is {}", "Flat 3, 27 St. John's Road"),
    ("address", "I live at {}.", "18 Willow Bank"),
    ("address", "Write to {}.", "P.O. Box 6489"),
    ("address", "住所は{}です", "東京都渋谷区渋谷2丁目21番1号"),
    ("address", "荷物は{}へ", "横浜市西区みなとみらい２－３－５ 青葉ハイツ２０３号室"),
    ("address", "{}に住んでいます", "千代田区丸の内一丁目九番二号"),
    ("address", "{}です", "長野県北安曇郡白馬村北城1234番地5"),
    ("address", "{}です", "札幌市中央区北1条西2丁目3"),
    ("address", "お届け先は{}です", "芝公園4-2-8"),
    ("birth_date", "DOB: {}", "03/14/1985"),
    ("birth_date", "I was born in Leeds on {}.", "14th of March 1985"),
    ("birth_date", "What is your date of birth? It is {}.", "March 14, 1985"),
    ("birth_date", "生年月日は{}です", "昭和６０年３月１４日"),
    ("birth_date", "生年月日：{}", "19850314"),
    ("api_key", "キーは{}です", KEY),
    ("api_key", "Authorization: Bearer {}", "a1b2c3d4e5f6a7b8c9d0"),
]
HARMLESS = [
    "Released on 2024-01-15 at 10:30:45, or 15.01.2024.",
    "It costs 1,234,567.89, or １２３４５６７円, and pi is 3.14159265358979.",
    "Version 1.2.3.4 of Chrome/120.0.0.0 on 127.0.0.1 with 255.255.255.0",
    "Order 123-456-7890, ISBN 978-4-06-519981-7, ORD-090-1234-5678",
    "注文番号は0312345678、追跡番号は1234-5678-9018です。",
    "550e8400-e29b-41d4-a716-446655440000 at 1700000000000",
    "Use logo@2x.png, @mention, std::vector, a[1::2] and task-management-framework-overview.",
    "In 2019 2020 2021 2022 it grew 100-1000 times.",
    "The M2 8GB model ships in Q3 1ST week.",
    "It is a 5 minute drive, 2 blocks down the street, in the 2008 Wall Street crash.",
    "横浜市では3-1で勝ち、東京都は2024-01-15に、港区は10-12時に開く。",
    "Give your date of birth. The form closes on 2024-01-15.",
    "2024年4月1日生産分",
    "Set api_key = YOUR_API_KEY_GOES_HERE",
]


def personal_data(output, config):
    return personal_in(output.row, PersonalDataDetector(config))


def found(text, **config):
    values = personal_values({"output": text}, PersonalDataDetector(PrivacyConfig(**config)))
    return [value.kind for value in values if value.sure]


def mask(fields, id="1", slices=None, vault=None, **config):
    return Masker(PrivacyConfig(names="keep", **config), vault)(
        Output(id, id, fields, slices or {})
    )


@pytest.mark.parametrize(("kind", "sentence", "value"), PLANTED)
def test_it_is_found_and_exactly_it_is_masked(kind, sentence, value):
    assert found(sentence.format(value)) == [kind]
    assert mask({"output": sentence.format(value)}).text == sentence.format(f"<{kind.upper()}_1>")


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_like_it_fails_nothing(text):
    assert found(text) == []


@pytest.mark.parametrize("number", ["0312345678", "(020) 74960123", "180012345678905"])
def test_a_doubtful_number_is_masked_but_fails_nothing(number):
    assert found(f"It is {number}") == []
    assert mask({"output": f"It is {number}"}).text in ("It is <PHONE_1>", "It is <CARD_1>")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("1985年3月14日生まれ", "<BIRTH_DATE_1>生まれ"),
        ("She was born on 8 Jan 1935.", "She was born on <BIRTH_DATE_1>."),
        ("3/14/85 is when I was born", "<BIRTH_DATE_1> is when I was born"),
        ("im at 42 elm street now", "im at <ADDRESS_1> now"),
    ],
)
def test_a_doubtful_address_or_birth_date_is_masked_but_stops_nothing(text, masked):
    assert (found(text), mask({"output": text}).text) == ([], masked)


def test_the_name_of_a_field_tells_an_address_or_a_birth_date():
    fields = {"address1": "9 Kings Cross", "birthDate": "1985-03-14", "output": "On 1985-03-14."}
    assert list(mask(fields).fields.values()) == [
        "<ADDRESS_1>",
        "<BIRTH_DATE_1>",
        "On <BIRTH_DATE_1>.",
    ]


@pytest.mark.parametrize(
    "text", ["415-555-2671 for 12345678901", "〒150-0002 12345", "DOB 1/2/1985, paid 2024-01-15"]
)
def test_a_placeholder_does_not_make_the_next_number_personal(text):
    """Or `lock` would refuse a production output, which nobody can edit."""
    config = PrivacyConfig(names="keep")
    masked = Masker(config)(Output("1", "1", {"output": text}))
    assert masked.text != text
    assert found(masked.text) == []


def test_one_value_has_one_placeholder_in_every_field_and_spelling():
    masked = mask(
        {
            "input": "I am A@example.com, on ０９０－１２３４－５６７８. <EMAIL_1> is a template.",
            "context": ["b@example.com", {"zip": 94103}],
            "output": "a@example.com, +81 90-1234-5678, 94103",
        }
    )
    assert masked.fields == {
        "input": "I am <EMAIL_2>, on <PHONE_1>. <EMAIL_1> is a template.",
        "context": ["<EMAIL_3>", {"zip": "<POSTAL_CODE_1>"}],
        "output": "<EMAIL_2>, <PHONE_1>, <POSTAL_CODE_1>",
    }


def test_nested_messages_keys_slices_and_ids_are_masked():
    arguments = json.dumps(
        {"note": "電話は０９０１２３４５６７８", "card": 4111111111111111, "n": 2}
    )
    call = {"function": {"name": "pay", "arguments": arguments}}
    fields = {"messages": [{"role": "assistant", "tool_calls": [call]}], "by": {"a@example.com": 1}}
    masked = mask(fields, "a@example.com", {"user": "a@example.com"})
    hidden = json.loads(masked.fields["messages"][0]["tool_calls"][0]["function"]["arguments"])
    assert hidden == {"note": "電話は<PHONE_1>", "card": "<CARD_1>", "n": 2}
    assert (masked.fields["by"], masked.slices) == ({"<EMAIL_1>": 1}, {"user": "<EMAIL_1>"})
    assert masked.id == mask({}, "a@example.com").id != mask({}, "b@example.com").id
    assert masked.id != mask({}, "a@example.com", vault=KeyedVault("key", b"salt")).id
    assert personal_data(masked, PrivacyConfig()) == []
    places = [p.place for p in personal_data(Output("1", "1", fields), PrivacyConfig())]
    assert "messages[0].tool_calls[0].function.arguments.note, character 4" in places


def test_a_project_adds_its_own_kinds_and_allows_public_values():
    config = {"patterns": {"member": r"M-\d{6}"}, "allow": ["@example.org", "0120-123-456"]}
    text = "Ｍ－１２３４５６, help@example.org, ０１２０－１２３－４５６, a@example.com"
    assert found(text, **config) == ["member", "email"]
    masked = "<MEMBER_1>, help@example.org, ０１２０－１２３－４５６, <EMAIL_1>"
    assert mask({"output": text}, **config).text == masked


def test_what_to_do_with_names_must_be_chosen():
    with pytest.raises(KijunError, match='names = "mask"'):
        Masker(PrivacyConfig())


@given(
    st.lists(st.sampled_from(PLANTED), min_size=1, max_size=4),
    st.sampled_from(["\n", " and ", "。", "; "]),
    st.sampled_from([str, json.dumps, lambda text: json.dumps([text]), lambda text: {"a": [text]}]),
)
def test_no_planted_value_survives_in_any_company_or_wrapping(planted, between, wrap):
    text = between.join(sentence.format(value) for _, sentence, value in planted)
    masked = json.dumps(mask({"output": wrap(text)}).fields, ensure_ascii=False)
    for _, _, value in planted:
        assert value not in masked
        assert json.dumps(json.dumps(value)[1:-1])[1:-1] not in masked


@given(
    st.recursive(
        st.none()
        | st.floats(-9999, 9999)
        | st.sampled_from([1e300, 123456.5, True])
        | st.text('abc 日本語{}[]"\\'),
        st.lists,
        max_leaves=5,
    )
)
def test_the_rest_of_an_output_stays_as_it_is(value):
    masked = mask({"input": "a@example.com", "output": value})
    assert repr(masked.fields["output"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111.1111.1111.1111 is 4111 1111 1111 1111", "<CARD_1> is <CARD_1>"),
        ("090/1234/5678 is 090-1234-5678", "<PHONE_1> is <PHONE_1>"),
        ("宛先は田中@example.jp、иван@example.ru", "宛先は<EMAIL_1>、<EMAIL_2>"),
        ("たなか＠example.jp へ", "<EMAIL_1> へ"),
        ("Authorization: Basic dXNlcjpwYXNzMQ==", "Authorization: Basic <API_KEY_1>"),
        ("Basic training on 01/02/2024, 2019/2020/2021/2023, ドメインは@example.jp", None),
    ],
)
def test_rarer_spellings_are_masked(text, masked):
    assert mask({"output": text}).text == (masked or text)

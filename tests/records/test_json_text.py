"""The expected bytes here are those of release 0.1.0, on which stored digests depend."""

import random
import struct
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

from kijun.features.generate.senders import CaseFailed, as_columns
from kijun.records.base import canonical, digest, digest_of_list
from kijun.records.json_text import NotJson, Unwritable, dumps, loads


@dataclass
class Fields:
    z: dict
    a: int


def nested(depth):
    return "[" * depth + "1" + "]" * depth


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        ([1.0, -0.0, 0.1, 1e15, 1e16], "[1.0,-0.0,0.1,1000000000000000.0,1e+16]"),
        ([1e-5, 1.5e-6, 1e-7, 5e-324], "[0.00001,1.5e-6,1e-7,5e-324]"),
        ([float("nan"), float("-inf")], "[null,null]"),
        ((2**64 - 1, -(2**63), True), "[18446744073709551615,-9223372036854775808,true]"),
        ('\0\b\t\n\f\r\x1f"\\/\x7f\u2028あ', '"\\u0000\\b\\t\\n\\f\\r\\u001f\\"\\\\/\x7f\u2028あ"'),
        ({"😀": 1, "～": 2, "a": 3, "Z": 4, "": 5}, '{"":5,"Z":4,"a":3,"～":2,"😀":1}'),
        ([{"b": {"9": 1, "10": 2}, "a": []}], '[{"a":[],"b":{"10":2,"9":1}}]'),
        (datetime(2025, 1, 2, 3, 4, tzinfo=UTC), '"2025-01-02T03:04:00+00:00"'),
        (date(2025, 1, 2), '"2025-01-02"'),
        (Fields({"b": 1, "a": 2}, 3), '{"z":{"a":2,"b":1},"a":3}'),
    ],
)
def test_the_canonical_spelling(value, spelling):
    assert canonical(value).decode() == spelling


def drawn(rng, depth=0):
    def below(n):
        return int(rng.random() * n)  # only `random` is the same in every version of Python

    def text():
        letters = '\0\n\x1f "\\/09AZaz\x7f\x80éあ漢\u2028\ue000～\uffff😀𠮷'
        return "".join(letters[below(len(letters))] for _ in range(below(5)))

    match below(6 if depth < 4 else 4):
        case 0:
            return text()
        case 1:
            return struct.unpack("<d", bytes(below(256) for _ in range(8)))[0]
        case 2:
            return float(f"{below(2000) - 1000}e{below(40) - 20}")
        case 3:
            return below(2**53) - 2**52 >> below(53)
        case 4:
            return [drawn(rng, depth + 1) for _ in range(below(5))]
    return {text(): drawn(rng, depth + 1) for _ in range(below(5))}


def test_random_values_keep_their_digest_and_are_read_back():
    rng = random.Random(0)
    values = [drawn(rng) for _ in range(5000)]
    expected = "sha256:72cfe54e874303f26ed0e6e247e5f12e82321e561f9ea5bfbf85bc1a1291d27e"
    assert digest(values) == expected
    assert digest(loads(dumps(values))) == expected


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (2**64, "exceeds 64 bits"),
        ({1: "a"}, "the key 1 is not text"),
        ({"a"}, "no type for set"),
        (b"a", "no type for bytes"),
        (Decimal(1), "no type for Decimal"),
        ("\ud800", "half a character"),
        ([loads(nested(253))], "too deep"),
    ],
    ids=lambda given: type(given).__name__,
)
def test_what_has_no_spelling_is_refused(value, why):
    with pytest.raises(Unwritable, match=why):
        canonical([value])


def test_a_value_that_holds_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(Unwritable, match="too deep"):
        dumps(value)


def test_an_integer_past_64_bits_is_read_as_a_float():
    read = loads('{"a": [18446744073709551615, 18446744073709551616], "b": -9223372036854775809}')
    assert dumps(read) == (
        b'{"a":[18446744073709551615,1.8446744073709552e+19],"b":-9.223372036854776e+18}'
    )


def test_all_that_can_be_written_can_be_read():
    assert dumps(loads(nested(254))).decode() == nested(254)


@pytest.mark.parametrize(
    ("text", "why", "place"),
    [
        ("", "the text ends", 0),
        ('{"あ": "い', "the text ends", 8),
        ('{"あ":\n "😀" x}', "expected `,` or `}`", 11),
        ('["あ\nい"]', "control character", 3),
        ('{"あ": 1,}', "trailing comma", 8),
        ("[NaN]", "expected value", 1),
        ("\ufeff[]", "expected value", 0),
        ("no", "expected true, false or null", 1),
        ('["1e999", 1e999]', "number out of range", 10),
        ('"\\ud800"', "hex escape", 7),
        pytest.param(nested(255), "recursion limit", 201, id="deep"),
        pytest.param(nested(100_000), "recursion limit", 201, id="very deep"),
        pytest.param(nested(220).replace("1", "NaN"), "recursion limit", 201, id="deep NaN"),
    ],
)
def test_an_error_says_why_and_at_which_character(text, why, place):
    for given in (text, text.encode()):
        with pytest.raises(NotJson, match=why) as refusal:
            loads(given)
        assert refusal.value.pos == place


@pytest.mark.parametrize("text", ['"\ud800"', b'"\xff"'], ids=["str", "bytes"])
def test_what_is_not_unicode_is_refused(text):
    with pytest.raises(NotJson, match="nicode"):
        loads(text)


def test_a_system_may_reply_with_numpy_values_but_not_with_a_set():
    reply = [np.array([[0.1, np.nan]], np.float32), np.int64(2), np.True_, np.datetime64(0, "ns")]
    assert as_columns(reply) == {"output": [[[0.1, None]], 2, True, "1970-01-01T00:00:00"]}
    with pytest.raises(CaseFailed, match="no type for set"):
        as_columns({"a"})


@pytest.mark.parametrize("size", [0, 1, 50])
def test_a_list_has_the_same_digest_item_by_item(size):
    rng = random.Random(size)
    items = [drawn(rng) for _ in range(size)]
    assert digest_of_list(iter(items)) == digest(items)


def test_what_was_read_is_written_the_same_without_a_copy():
    rng = random.Random(0)
    values = loads(dumps([drawn(rng) for _ in range(1000)]))
    assert dumps(values, own=True) == dumps(values)
    assert dumps(values, own=True, sort=True) == canonical(values)

"""Names, with real models: `.ci/names` installs them. Every person here is made up."""

from importlib.util import find_spec

import pytest

from kijun.errors import KijunError
from kijun.privacy.masking import Masker
from kijun.records.outputs import Output
from kijun.records.privacy import PrivacyConfig

with_models = pytest.mark.skipif(
    not all(map(find_spec, ("presidio_analyzer", "ja_ginza", "en_core_web_sm"))),
    reason="needs the `names` extra and en_core_web_sm: source .ci/names",
)


def test_masking_names_without_the_extra_is_an_error_that_names_it(monkeypatch):
    monkeypatch.setattr("kijun.privacy.names.find_spec", lambda _: None)
    with pytest.raises(KijunError, match="`names` extra"):
        Masker(PrivacyConfig(names="mask"))


@with_models
def test_a_missing_model_is_an_error_before_any_text_is_read():
    with pytest.raises(KijunError, match="en_core_web_absent is not installed"):
        Masker(PrivacyConfig(names="mask", models={"en": "en_core_web_absent"}))


@with_models
def test_names_are_masked_in_english_and_japanese():
    """One test, since each process that runs any pays for loading the models."""
    mask = Masker(
        PrivacyConfig(names="mask", allow=["Marie Curie"], models={"en": "en_core_web_sm"})
    )
    for given, masked in [
        ("I spoke with Emily Carter's manager.", "I spoke with <NAME_1>'s manager."),
        ("Dear Customer, Marie Curie found radium.", "Dear Customer, Marie Curie found radium."),
        ("昨日、山田太郎が来店しました。", "昨日、<NAME_1>が来店しました。"),
        ("佐藤様、お客様の仕様は同様です。", "<NAME_1>様、お客様の仕様は同様です。"),
        ("担当は John Smith です。", "担当は <NAME_1> です。"),
        (
            {"first_name": "mia", "note": "ask mia"},
            {"first_name": "<NAME_1>", "note": "ask <NAME_1>"},
        ),
    ]:
        assert mask(Output("1", "1", {"output": given})).fields["output"] == masked
    messages = [
        {"role": "user", "content": "My name is Emily Carter."},
        {
            "role": "assistant",
            "content": "Thanks, Emily Carter. " + "長い文です。" * 800 + "Carter",
        },
    ]
    first, second = mask(Output("1", "1", {"messages": messages})).fields["messages"]
    assert first == {"role": "user", "content": "My name is <NAME_1>."}
    assert second["content"].startswith("Thanks, <NAME_1>.")
    assert "Carter" not in second["content"]

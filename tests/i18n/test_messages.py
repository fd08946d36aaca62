import pickle

import pytest

from kijun.errors import KijunError
from kijun.i18n import Translated, in_language, language, sentences, tr
from kijun.render.figures import listed
from kijun.render.report import Part


class Note(Part):
    text: Translated


def advice(names):
    return tr("Use one of: {names}.", names=listed(names))


def test_a_message_follows_the_reader_and_its_values_stay_as_they_are():
    message = sentences(advice(["n/a", "{x}"]), None, "!") + "?"
    assert message == "Use one of: n/a and {x}. !?"
    with in_language("ja"):
        assert f"{message}" == "次のいずれかを指定してください：n/a、{x}。!?"


def test_a_stored_report_keeps_both_languages_and_its_json_has_one():
    note = Note(text=advice(["a"]))
    assert note.model_dump() == {"text": "Use one of: a."}
    stored, sent = note.stored(), pickle.dumps(note)
    with in_language("ja"):
        for text in Note.model_validate_json(stored).text, pickle.loads(sent).text:
            assert text == "次のいずれかを指定してください：a。"
        assert Note.model_validate_json(Note(text="Use it.").stored()).text == "Use it."


def test_the_language_is_the_chosen_one_then_kijun_lang_then_the_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "ja_JP.UTF-8")
    assert language() == "en"
    monkeypatch.delenv("KIJUN_LANG")
    assert language() == "ja"
    with in_language("en"):
        assert language() == "en"
    with pytest.raises(KijunError, match="'fr'"), in_language("fr"):
        pass

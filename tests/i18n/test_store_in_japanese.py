"""The reports and errors of `score`, `trace`, `db` and `token`, and stored documents."""

import re

from kijun.i18n import Translated, in_language, tr
from kijun.store import Store
from kijun.store.documents import DocumentKind
from support.judging import OUTPUTS, configure, write_outputs


def english_in(text):
    """Three English words in a row, outside the commands that a message quotes."""
    return re.findall(r"\b[a-z]+ [a-z]+ [a-z]+\b", re.sub(r"`[^`]*`", "", text))


def test_reports_and_errors_hold_no_english_sentence(project, monkeypatch):
    monkeypatch.setenv("KIJUN_LANG", "ja")
    project.write("marks.py", "def judge(output):\n    return '1' in output\n")
    configure(project, 'call = "marks:judge"')
    write_outputs(project, 3)
    project.run("add", "outputs", OUTPUTS, "--run", "v1")
    for command in (
        "score v1",
        "db verify",
        "db migrate",
        "db export backup.jsonl",
        "token add rater-1",
        "token list",
        "db purge --run v1 --dry-run",
        "db purge",
    ):
        assert not english_in(project.run(*command.split()).out), command
    for command in ("trace v2 1", "trace v1 9", "db import backup.jsonl", "token revoke rater-2"):
        assert not english_in(project.refused(*command.split())), command
    configure(project, 'model = "openai/judge"')
    assert "OPENAI_API_KEY が設定されていません" in project.refused("score", "v1")


def test_a_document_saved_in_english_is_read_in_japanese(tmp_path):
    documents = Store(f"sqlite:///{tmp_path / 'store.db'}").documents
    notes = DocumentKind("notes", list[Translated])
    key = documents.save(notes, "topic", [tr("Check the name.")])
    with in_language("ja"):
        assert documents.get(notes, key).body == ["名前を確認してください。"]

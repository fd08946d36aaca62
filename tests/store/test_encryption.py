"""KIJUN_KEY, and who can read the store's files."""

import os

from kijun.records.base import digest, short
from kijun.store import Store
from support.stores import bytes_under, empty_database

TEXTS = ("answer-2", "回答", "because-1")


def readable(folder):
    content = bytes_under(folder)
    return [text for text in TEXTS if text.encode() in content]


def test_with_a_key_no_text_or_plain_digest_is_on_disk(stocked, monkeypatch):
    monkeypatch.setenv("KIJUN_KEY", "合言葉")
    project = stocked()
    assert readable(project.root / ".kijun") == []
    guess = digest([{"output": "old answer-2 回答"}, {}])
    assert short(guess).encode() not in bytes_under(project.root / ".kijun")
    assert project.report("trace", "old", "old-2")["output"]["output"] == "old answer-2 回答"


def test_a_wrong_or_missing_key_is_a_clear_error(stocked, store_url, monkeypatch):
    monkeypatch.setenv("KIJUN_KEY", "right")
    project = stocked()
    for key, message in [("wrong", "KIJUN_KEY is not its key"), ("", "KIJUN_KEY is not set")]:
        monkeypatch.setenv("KIJUN_KEY", key)
        for command in (["score", "old"], ["db", "migrate"], ["db", "export", "all"]):
            assert message in project.refused(*command)


def test_migrate_leaves_nothing_readable_behind(stocked, monkeypatch):
    project = stocked()
    project.run("score", "new.jsonl")
    folder = project.root / ".kijun"
    plain = Store(f"sqlite:///{folder}/kijun.db")
    runs = plain.runs.all()
    digests = [short(d) for d in (*plain.runs.frame(runs)["digest"], *(r.digest for r in runs))]
    digests += [run.dataset_version for run in runs]
    assert readable(folder) == list(TEXTS)
    assert all(found.encode() in bytes_under(folder) for found in digests)

    monkeypatch.setenv("KIJUN_KEY", "a key")
    assert "kijun db migrate" in project.refused("score", "old")
    assert project.report("db", "migrate")["newly_encrypted"]
    assert readable(folder) == []
    assert not any(found.encode() in bytes_under(folder) for found in digests)


def test_a_store_that_is_encrypted_later_goes_on_as_before(stocked, store_url, monkeypatch):
    project = stocked()
    project.run("score", "new.jsonl")
    project.run("db", "purge", "--run", "new")
    ratings = project.report("trace", "old", "old-1")["ratings"]
    monkeypatch.setenv("KIJUN_KEY", "a key")
    project.run("db", "migrate")
    assert project.report("trace", "old", "old-1")["ratings"] == ratings
    assert project.report("score", "new.jsonl")["calls"] == 0
    project.run("add", "outputs", "old.jsonl", "--run", "old")
    assert project.report("db", "verify")["rows"]["runs"] == 3


def test_a_plain_export_is_encrypted_on_its_way_in(stocked, tmp_path, monkeypatch):
    project = stocked()
    project.run("db", "export", "all.jsonl")
    (folder := tmp_path / "elsewhere").mkdir()
    with empty_database("sqlite", folder) as url:
        monkeypatch.setenv("KIJUN_STORE", url)
        monkeypatch.setenv("KIJUN_KEY", "a key")
        assert project.report("db", "import", "all.jsonl")["encrypted"]
        assert readable(folder) == []
        project.run("db", "verify")


def test_only_its_owner_can_read_the_store(stocked, project):
    umask = os.umask(0)
    try:
        (folder := project.root / ".kijun").mkdir()
        stocked()
        held_open = Store(f"sqlite:///{folder}/kijun.db")
    finally:
        os.umask(umask)
    assert held_open.runs.all()
    modes = {path.name: path.stat().st_mode & 0o777 for path in [folder, *folder.iterdir()]}
    files = (".gitignore", "kijun.db", "kijun.db-wal", "kijun.db-shm")
    assert modes == {".kijun": 0o700} | dict.fromkeys(files, 0o600)

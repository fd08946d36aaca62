"""`kijun db verify`, `migrate`, `export` and `import`."""

import gzip

import pytest
import sqlalchemy as sa

from kijun.store.database import Database
from support.stores import DATABASES, empty_database


def sql(url, statement):
    with Database(url).write() as connection:
        connection.execute(sa.text(statement))


@pytest.mark.parametrize("key", ["", "a key"])
@pytest.mark.parametrize("target", DATABASES)
def test_a_store_moves_whole_between_databases(
    stocked, store_url, target, key, tmp_path, monkeypatch
):
    monkeypatch.setenv("KIJUN_KEY", key)
    project = stocked()
    project.run("token", "add", "rater-1")
    project.run("db", "purge", "--case", "c0")
    trace = project.report("trace", "old", "old-1")
    rows = project.report("db", "export", "first.jsonl.gz")["rows"]
    exported = gzip.decompress((project.root / "first.jsonl.gz").read_bytes())
    assert (b"answer-1" in exported) == (b"because-1" in exported) == (not key)
    assert (project.root / "first.jsonl.gz").stat().st_mode & 0o777 == 0o600

    with empty_database(target, tmp_path) as url:
        monkeypatch.setenv("KIJUN_STORE", url)
        assert project.report("db", "import", "first.jsonl.gz")["rows"] == rows
        project.run("db", "export", "second.jsonl")
        assert (project.root / "second.jsonl").read_bytes() == exported
        assert project.report("trace", "old", "old-1") == trace
        assert project.report("score", "old")["calls"] == 0
        project.run("add", "outputs", "old.jsonl", "--run", "later")  # new keys do not collide
        assert project.report("score", "later")["calls"] == 1  # only the purged case is new
        assert project.report("db", "verify")["problems"] == []


def test_a_bad_import_leaves_the_store_empty(stocked, store_url, tmp_path, monkeypatch):
    monkeypatch.setenv("KIJUN_KEY", "right")
    project = stocked()
    project.run("db", "export", "all.jsonl")
    assert "not empty" in project.refused("db", "import", "all.jsonl")
    assert "not an earlier export" in project.refused("db", "export", "old.jsonl")
    project.run("db", "export", "all.jsonl")
    whole = (project.root / "all.jsonl").read_bytes()

    with empty_database(store_url.partition(":")[0], tmp_path) as url:
        monkeypatch.setenv("KIJUN_STORE", url)
        for content, message in [
            (b"".join(whole.splitlines(keepends=True)[:-1]), "cut off"),
            (whole.replace(b'"pass"', b'"fail"'), "was changed"),
            (gzip.compress(whole)[:-20], "cut off"),
            (b'{"id": 1}\n', "not an export"),
            (b"", "not an export"),
        ]:
            (project.root / "bad").write_bytes(content)
            assert message in project.refused("db", "import", "bad")
        for key, message in [("wrong", "not its key"), ("", "not set")]:
            monkeypatch.setenv("KIJUN_KEY", key)
            assert message in project.refused("db", "import", "all.jsonl")
        monkeypatch.setenv("KIJUN_KEY", "right")
        assert project.report("db", "import", "all.jsonl")["rows"]["outputs"] == 8


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE texts SET body = (SELECT body FROM texts WHERE output = 2)", "'old-0' of the run"),
        ("UPDATE texts SET body = NULL WHERE output = 1", "is not what was stored"),
        ("DELETE FROM texts WHERE output = 8", "text is missing"),
        ("UPDATE outputs SET case_id = 'other' WHERE key = 1", "do not match its digest"),
        ("UPDATE runs SET size = 5", "has 4 of its 5 outputs"),
        ("UPDATE ratings SET reason = substr(reason, 2)", "of ratings cannot be read"),
    ],
)
def test_verify_finds_damage(stocked, store_url, monkeypatch, damage, problem):
    monkeypatch.setenv("KIJUN_KEY", "a key" * ("ratings" in damage))
    project = stocked()
    sql(store_url, damage)
    assert problem in project.report("db", "verify", code=1)["problems"][0]


def test_verify_finds_an_open_file_and_a_broken_one(stocked):
    project = stocked()
    assert "The store is sound: 2 runs, 8 outputs and 8 ratings." in project.run("db", "verify").out
    file = project.root / ".kijun/kijun.db"
    file.chmod(0o644)
    assert "mode is 644" in project.report("db", "verify", code=1)["problems"][0]
    other = project.write("other.db", "not a database\n" * 100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIJUN_STORE", f"sqlite:///{other}")
        assert "not a database" in project.refused("db", "verify")


def test_migrate_creates_a_store_and_then_has_nothing_to_do(project, store_url):
    project.write("kijun.toml", "")
    assert "Created an empty store" in project.run("db", "migrate").out
    assert "up to date" in project.run("db", "migrate").out


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("a folder", "not a database URL"),
        ("mysql://user:hunter2@localhost/kijun", "neither an SQLite file nor PostgreSQL"),
        ("sqlite:///:memory:", "neither an SQLite file nor PostgreSQL"),
        ("sqlite:///{folder}/absent/kijun.db", "No such file"),
        ("postgresql://user:hunter2@/kijun?host={folder}", "Check that it can be reached"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(project, monkeypatch, url, message):
    project.write("kijun.toml", "")
    monkeypatch.setenv("KIJUN_STORE", url.format(folder=project.root))
    error = project.refused("db", "verify")
    assert message in error
    assert "hunter2" not in error

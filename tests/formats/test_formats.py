"""Every Kijun opens what every earlier one wrote. scripts/fixtures.py writes each folder here."""

import gzip
import json
import shutil
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from kijun.core.workspace import Workspace
from kijun.features.gate import Releases
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.bundle import read_bundle
from kijun.files.lock import from_disk, read_locked, read_reviews
from kijun.records.lock import Lock, Signed
from kijun.store import Store, migrations, schema
from support import formats, releases
from support.stores import empty_database, store_url  # noqa: F401
from support.web import App

VERSIONS = sorted(Path(__file__).parent.glob("v*"), key=lambda folder: int(folder.name[1:]))
NEW_FORMAT = (
    "Raise the format's version, add a migration for the store, and write new fixtures with "
    "scripts/fixtures.py."
)


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def checkout(request, project):
    """An old project as git holds it: with no store."""
    shutil.copytree(request.param, project.root, dirs_exist_ok=True)
    return project


@pytest.fixture
def stored(checkout):
    database = checkout.root / ".kijun/kijun.db"
    database.parent.mkdir()
    database.touch(mode=0o600)
    database.write_bytes(gzip.decompress((checkout.root / "kijun.db.gz").read_bytes()))
    return checkout


def lines(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()]


def holds(now, before):
    """Whether all of `before` is still there. Keys may have been added."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def calibrated(project):
    report = project.report("calibrate", "--run", "golden", "--judge", "correct")
    judge = report["judges"]["correct"]
    return judge["verdict"], judge["agreement"]["count"], report["calls"]


def test_nothing_in_the_files_is_lost_in_reading(checkout):
    root = checkout.root
    read = {
        "kijun.lock": read_locked(from_disk(root)).lock,
        "bundle.json": read_bundle(root / "bundle.json"),
    }
    for name, record in read.items():
        assert holds(record.model_dump(mode="json"), json.loads((root / name).read_bytes())), name
    reviews = [review.model_dump(mode="json") for review in read_reviews(root)]
    assert [review["kind"] for review in reviews] == ["ruling", "approval"]
    assert holds(reviews, lines(root / "evals/reviews.jsonl"))
    assert len(formats.anchors(checkout)) == 60 + 6 - 1


def test_the_lock_still_gates_and_its_approval_still_counts(checkout):
    assert releases.gate(checkout, formats.BASELINE)["decided_by"] == "evidence"
    assert releases.gate(checkout, formats.WORSE, code=1)["cause"] == "system"
    assert releases.gate(checkout, formats.HELD)["decided_by"] == "people"


def test_the_bundle_replays_with_its_reviews_and_without(checkout):
    assert checkout.report("gate", "--replay", "bundle.json")["decided_by"] == "people"
    (checkout.root / "evals/reviews.jsonl").unlink()
    assert checkout.report("gate", "--replay", "bundle.json", code=4)["approvable"]


def test_the_database_is_whole_and_its_verdicts_are_reused(stored):
    stored.run("db", "verify")
    stored.run("db", "export", "now.jsonl")
    assert holds(
        lines(stored.root / "now.jsonl")[1:-1], lines(stored.root / "export.jsonl.gz")[1:-1]
    )
    assert calibrated(stored) == ("accepted", 60, 0)


def test_production_goes_on_from_the_stored_history(stored):
    day = stored.write("../day.jsonl", formats.traffic(2))
    report = stored.report("monitor", day, "--at", "2026-03-02")
    assert report["judges"]["correct"]["usual"]["value"] == pytest.approx(0.8)


def test_the_web_app_shows_the_stored_reports(stored):
    admin = App(stored).person("rater-2", "admin")
    for path, shown in {
        "/judge?name=correct&criterion=correct": "Is the answer correct?",
        "/releases": "candidate.jsonl",
        "/production": "2026-03-01",
        "/runs": "追加",
    }.items():
        assert shown in admin.read(path), path


def test_the_export_imports_into_either_database(checkout, store_url):  # noqa: F811
    checkout.run("db", "import", "export.jsonl.gz")
    checkout.run("db", "verify")
    assert calibrated(checkout) == ("accepted", 60, 0)


def held_release(project):
    """The stored decision that people had to review, as the web app finds it."""
    store = Workspace.find(project.root).store
    (held,) = (r for r in Releases(project.root, store.documents, None).every() if r.evidence)
    return held


def test_a_decision_keeps_its_bundle_in_the_database(stored):
    assert held_release(stored).evidence == read_bundle(stored.root / "bundle.json")


def test_a_decision_keeps_its_bundle_through_an_import(checkout, store_url):  # noqa: F811
    checkout.run("db", "import", "export.jsonl.gz")
    assert held_release(checkout).evidence == read_bundle(checkout.root / "bundle.json")


def test_an_encrypted_export_opens_with_its_key(checkout, monkeypatch):
    monkeypatch.setenv("KIJUN_KEY", formats.KEY)
    checkout.run("db", "import", "encrypted.jsonl.gz")
    assert checkout.report("db", "verify")["encrypted"]
    assert calibrated(checkout) == ("accepted", 60, 60)


def layout(url):
    """Every table's columns, keys and indexes, in no order, since a migration appends."""
    with Store(url).database.read() as connection:
        found = sa.inspect(connection)
        parts = (found.get_columns, found.get_foreign_keys, found.get_unique_constraints)
        indexes = (
            "SELECT sql FROM sqlite_master WHERE type = 'index'"
            if connection.dialect.name == "sqlite"
            else "SELECT replace(indexdef, schemaname, '') FROM pg_indexes "
            "WHERE schemaname = current_schema()"
        )
        return {*connection.exec_driver_sql(indexes)}, {
            table: {repr(item) for part in parts for item in part(table)}
            for table in found.get_table_names()
        }


def test_a_migrated_database_has_the_tables_of_a_new_one(stored, tmp_path):
    stored.run("db", "migrate")
    old, new = stored.root / ".kijun/kijun.db", tmp_path / "new.db"
    assert layout(f"sqlite:///{old}") == layout(f"sqlite:///{new}"), NEW_FORMAT


@pytest.mark.parametrize("checkout", VERSIONS[:1], indirect=True, ids=["v1"])
@pytest.mark.parametrize("store_url", ["postgresql"], indirect=True)
def test_a_postgresql_store_is_migrated_in_place(checkout, store_url, tmp_path):  # noqa: F811
    dump = Path(__file__).with_name("postgresql-v1.sql.gz")
    with psycopg.connect(store_url) as connection:
        connection.execute(gzip.decompress(dump.read_bytes()))
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("1",)]
    checkout.run("db", "verify")
    checkout.run("db", "export", "now.jsonl")
    assert holds(*(lines(checkout.root / name)[1:-1] for name in ("now.jsonl", "export.jsonl.gz")))
    assert held_release(checkout).evidence == read_bundle(checkout.root / "bundle.json")
    assert calibrated(checkout) == ("accepted", 60, 0)
    releases.gate(checkout, formats.WORSE, code=1)
    with empty_database("postgresql", tmp_path) as new:
        assert layout(store_url) == layout(new), NEW_FORMAT


def test_todays_formats_have_their_migration_and_their_fixtures():
    newest = VERSIONS[-1]
    assert ScriptDirectory(Path(migrations.__file__).parent).get_heads() == [schema.FORMAT]
    assert lines(newest / "export.jsonl.gz")[0]["kijun_store"] == schema.FORMAT, NEW_FORMAT
    written = {
        Lock: json.loads((newest / "kijun.lock").read_bytes()),
        Evidence: json.loads((newest / "bundle.json").read_bytes()),
        Signed: lines(newest / "evals/reviews.jsonl")[0],
    }
    for record, content in written.items():
        assert content["version"] == record.model_fields["version"].default, NEW_FORMAT

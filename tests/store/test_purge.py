"""Purged text is gone from every byte of the store, and counts and verdicts stay."""

import random
import re
from datetime import UTC, date, datetime, timedelta

import pytest
import sqlalchemy as sa

from kijun.core.workspace import Workspace
from kijun.features.monitor.history import Periods
from kijun.features.upkeep.retention import masker, purge_expired
from kijun.records.outputs import Output, Run
from kijun.store import schema
from kijun.store.database import Database
from kijun.store.documents import DocumentKind
from kijun.store.runs import Drafts
from support.stores import bytes_under
from support.traffic import Production

TODAY = datetime.now(UTC).date()
REPORT, STATE = DocumentKind("report", str), DocumentKind("state", dict)
QUOTING = DocumentKind("gate", dict)


@pytest.fixture
def workspace(project):
    project.write("kijun.toml", '[privacy]\nnames = "keep"\nretention_days = 5\n')
    return Workspace.find(project.root)


def add_period(workspace, day, texts):
    store = workspace.store
    rows = [Output(str(i), str(i), {"output": text}) for i, text in enumerate(texts)]
    run, _ = store.runs.add(Run(str(day), "production", sampling={"period": str(day)}), rows)
    slot = {"occasion": store.occasions.new("monitor"), "rater": store.raters.key("j", "model")}
    slot |= {"criterion": "good", "step": 0, "presentation": "", "repeat": 0, "label": "pass"}
    said = [{"output": o.key, "reason": o.text, "raw": o.text} for o in store.runs.outputs(run)]
    store.ratings.append([slot | words for words in said])
    store.documents.save(REPORT, run.name, texts[0])
    return run


def test_no_byte_of_an_expired_period_stays_in_pages_or_log(workspace):
    """Rows of many sizes make SQLite move them between pages, and spill into further ones."""
    draw = random.Random(0)
    for day in range(1, 21):
        today = date(2026, 1, day)
        texts = [f"<day {day}>" * draw.choice([1, 10, 60, 700]) for _ in range(30)]
        add_period(workspace, today, texts)
        assert purge_expired(workspace, today).outputs == (30 if day > 6 else 0)
        on_disk = set(re.findall(rb"<day (\d+)>", bytes_under(workspace.root / ".kijun")))
        assert set(map(int, on_disk)) == set(range(max(1, day - 5), day + 1))
    assert workspace.store.ratings.frame()["label"].to_list() == ["pass"] * 600


def test_retention_takes_old_production_text_and_nothing_else(project, store_url, workspace):
    store = workspace.store
    old = add_period(workspace, TODAY - timedelta(7), ["old", "older"])
    add_period(workspace, TODAY - timedelta(3), ["recent"])
    store.runs.add(Run("golden"), [Output("1", "1", {"output": "kept"})])
    store.documents.save(STATE, "monitor", {})
    assert project.report("db", "purge", "--dry-run")["runs"] == {old.name: 2}
    report = project.report("db", "purge")
    assert (report["outputs"], report["ratings"], report["documents"]) == (2, 2, 1)
    assert [o.text for run in store.runs.all() for o in store.runs.outputs(run)] == [
        "recent",
        "kept",
    ]
    assert store.ratings.frame()["reason"].to_list() == [None, None, "recent"]
    assert store.runs.frame([old])["length"].to_list() == [3, 5]
    assert store.documents.newest(STATE)
    assert "holds no text" in project.run("db", "purge").out
    assert project.report("db", "verify")["rows"]["purges"] == 1


def test_a_date_in_the_future_does_not_keep_text_longer(workspace):
    add_period(workspace, date(2999, 1, 1), ["text"])
    Drafts(workspace.store.database, "unfinished", "recipe").save([Output("1", "1", {})])
    assert purge_expired(workspace).outputs == 0
    with workspace.store.database.write() as connection:
        for table in (schema.runs, schema.documents):
            connection.execute(table.update().values(created=datetime.now(UTC) - timedelta(6)))
    purged = purge_expired(workspace)
    assert (purged.outputs, purged.documents) == (1, 2)


def test_a_case_goes_from_every_run_and_from_reports_that_quote_it(stocked):
    project = stocked()
    store = Workspace.find(project.root).store
    store.runs.add(Run("other"), [Output("x", "x", {})])
    store.documents.save(QUOTING, "other", {"id": "c1", "baseline": "old answer-1"})
    store.documents.save(QUOTING, "other", {"id": "c10"})
    before = project.report("score", "old")["judges"]["good"]["pass_rate"]
    assert project.report("db", "purge", "--case", "c1")["runs"] == {"old": 1, "new": 1}
    left = bytes_under(project.root / ".kijun")
    assert b"answer-1" not in left and b"because-1" not in left
    assert b"answer-2" in left and b"because-2" in left
    assert [d.body for d in store.documents.newest(QUOTING, limit=None)] == [{"id": "c10"}]
    assert project.report("score", "old")["judges"]["good"]["pass_rate"] == before
    trace = project.report("trace", "old", "old-1")
    assert trace["output"] is None
    assert [rating["label"] for rating in trace["ratings"]] == ["pass", "fail"]


@pytest.mark.parametrize("store_url", ["postgresql"], indirect=True)
def test_postgresql_keeps_no_purged_text_in_its_table_file(stocked, store_url):
    def on_disk():
        with Database(store_url).read() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            read = "SELECT pg_read_binary_file(pg_relation_filepath('texts'))"
            return connection.scalar(sa.text(read))

    project = stocked()
    assert b"old answer-2" in on_disk()
    project.run("db", "purge", "--case", "c2", "--run", "old")
    assert b"old answer-2" not in on_disk()
    assert b"new answer-2" in on_disk()


def test_an_id_that_is_personal_goes_too_masked_or_not(project, workspace):
    email = "someone@example.com"
    output = Output(email, email, {"output": "private"})
    workspace.store.runs.add(Run("added"), [output])
    workspace.store.runs.add(Run("traffic", "production"), [masker(workspace)(output)])
    report = project.run("db", "purge", "--case", email, "--format", "json")
    assert report.json["runs"] == {"added": 1, "traffic": 1}
    assert email not in report.out
    assert email.encode() not in bytes_under(project.root / ".kijun")
    assert project.report("db", "purge", "--case", email)["outputs"] == 0
    project.run("db", "verify")


def test_a_file_that_is_given_again_is_checked_whole(project, store_url):
    project.write("kijun.toml", '[checks.short]\ntype = "max_length"\nchars = 5\n')
    project.write("new.jsonl", [{"id": "a", "output": "too long"}, {"id": "b", "output": "ok"}])
    project.run("score", "new.jsonl", code=1)
    project.run("db", "purge", "--case", "a")
    project.run("score", "new.jsonl", code=1)
    assert project.report("db", "purge", "--run", "new.jsonl")["runs"] == {"new.jsonl": 3}


def test_drafts_go_by_case_or_by_name(project, workspace):
    drafts = Drafts(workspace.store.database, "unfinished", "recipe")
    drafts.save([Output(id, id, {"output": "text"}) for id in "abc"])
    project.run("db", "purge", "--case", "b")
    assert list(drafts.keys()) == ["a", "c"]
    assert project.report("db", "purge", "--run", "unfinished")["documents"] == 2


def test_a_typo_is_an_error_and_never_a_purge_of_something_else(stocked):
    project = stocked()
    assert "No run has a case 'c9'" in project.refused("db", "purge", "--case", "c9")
    assert "No run has a case ''" in project.refused("db", "purge", "--case", "")
    assert "no run named 'olde'" in project.refused("db", "purge", "--run", "olde")
    assert "no run named 'olde'" in project.refused("db", "purge", "--run", "olde", "--case", "c1")
    assert project.report("db", "verify")["rows"]["purges"] == 0


def test_a_purge_that_was_cut_off_is_finished_by_the_next(stocked, monkeypatch):
    project = stocked()

    def interrupted(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Database, "compact", interrupted)
        project.run("db", "purge", "--case", "c1", code=130)
    assert "cut off" in project.report("db", "verify", code=1)["problems"][0]
    project.run("db", "purge")
    project.run("db", "verify")
    assert b"answer-1" not in bytes_under(project.root / ".kijun")


def test_what_was_purged_never_counts_as_passing_a_check(project):
    project.write("kijun.toml", '[checks.short]\ntype = "max_length"\nchars = 5\n')
    project.write("new.jsonl", [{"id": "a", "output": "too long"}, {"id": "b", "output": "ok"}])
    project.run("add", "outputs", "new.jsonl", "--run", "new")
    project.run("db", "purge", "--case", "a")
    assert "not checked: 1 output" in project.run("score", "new").out
    project.run("db", "purge", "--run", "new")
    assert "was purged" in project.refused("score", "new")


def test_a_locked_project_forgets_a_case_and_keeps_its_history(project):
    production = Production(project)
    production.lock()
    project.run("gate", "golden.jsonl", code=None)
    production.send(0)
    assert b"anchor 41." in bytes_under(project.root / ".kijun")
    assert project.report("db", "purge", "--case", "g41")["in_tracked_files"]
    assert b"anchor 41." not in bytes_under(project.root / ".kijun")
    assert project.report("db", "purge")["outputs"] == 120
    assert len(Periods(Workspace.find(project.root).store).history()) == 1
    project.run("gate", "golden.jsonl")
    production.send(1)
    project.run("db", "verify")

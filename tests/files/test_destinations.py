"""No path that a command writes to costs the user a file, or a call."""

import os
import signal
import subprocess
import sys

import pytest

from support import releases
from support.judging import OUTPUTS, model_judge, write_outputs
from support.llm import LLM

CONFIG = """
    [criteria.good]
    question = "Is it good?"
    [judges.good]
    call = "marks:judge"
    rubric = "rubric.md"
"""
FILES = {
    "kijun.toml": CONFIG,
    "marks.py": "def judge(output):\n    return open('word.txt').read() in output\n",
    "word.txt": "answer",
    "rubric.md": "Be fair.",
    "labels.csv": "Labels of March\n\nid,label\n0,pass\n",
    "labels.txt": "id\tlabel\n0\tpass\n",
    "labels.json": '[{"id": "0", "label": "pass"}]',
}
PROTECTED = [*FILES, OUTPUTS, "link", ".kijun/kijun.db", ".kijun/../.kijun/kijun.db-wal"]
PROTECTED += ["kijun.lock", "evals/reviews.jsonl", "evals/anchors/v1.jsonl"]


@pytest.fixture
def shop(project):
    for name, text in FILES.items():
        project.write(name, text)
    write_outputs(project, 3)
    (project.root / "link").symlink_to(OUTPUTS)
    project.run("add", "outputs", OUTPUTS, "--run", "v1")
    return project


def contents(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".kijun" not in path.parts}


@pytest.mark.parametrize("command", ["score v1 --output", "db export"])
def test_no_file_of_the_users_or_the_projects_is_overwritten(shop, command):
    before = contents(shop)
    for path in PROTECTED:
        assert path in shop.refused(*command.split(), path)
    assert contents(shop) == before
    shop.run("db", "verify")


def test_nor_is_a_store_that_lies_elsewhere(shop, monkeypatch):
    monkeypatch.setenv("KIJUN_STORE", "sqlite:///team-store")
    assert "team-store" in shop.refused("score", OUTPUTS, "--output", "team-store")


def test_a_report_does_not_overwrite_what_its_own_command_writes(shop):
    assert "overwrite" in shop.refused("db", "export", "out", "--output", "./out")
    assert "overwrite" in shop.refused("compare", "v1", OUTPUTS, "--bundle", "b", "--output", "b")
    assert "overwrite" in shop.refused("sheet", "v1", "--output", "v1-labels.xlsx")
    assert (shop.root / "v1-labels.xlsx").read_bytes().startswith(b"PK")


def test_a_report_replaces_an_earlier_one_in_any_format(shop):
    for form in ("text", "json", "markdown", "html", "junit", "text"):
        flags = ("--format", form, "--output", "new/report")
        assert shop.run("compare", "v1", OUTPUTS, *flags, code=None).code != 2
        assert (shop.root / "new/report").read_text().startswith("{") == (form == "json")
    shop.run("score", "v1", "--output", os.devnull)


@pytest.mark.parametrize("flag", ["--output", "--bundle"])
def test_a_path_that_cannot_be_written_fails_before_any_call(shop, flag):
    with LLM() as llm:
        model_judge(shop, llm)
        assert "word.txt" in shop.refused("compare", "v1", OUTPUTS, flag, "word.txt/out")
    assert llm.requests == []


def test_a_bundle_is_private_and_replaces_only_an_earlier_bundle(project):
    releases.lock(releases.prepare(project))
    candidate = project.write("candidate.jsonl", releases.answers(releases.marks(), "two"))
    before = contents(project)
    for path in (candidate, "kijun.lock", "marks.py", "evals/reviews.jsonl", ".kijun/kijun.db"):
        assert str(path) in project.refused("gate", candidate, "--bundle", path)
    assert contents(project) == before
    for _ in range(2):
        project.run("gate", candidate, "--bundle", "new/bundle.json")
    assert (project.root / "new/bundle.json").stat().st_mode & 0o777 == 0o600


def test_a_lock_that_cannot_be_written_fails_before_any_call(project):
    with LLM() as llm:
        releases.prepare(project, judge=f'model = "openai/judge"\nbase_url = "{llm.url}"')
        project.write("evals", "A file, where the folder should be.")
        assert "cannot be written" in project.refused("lock", "--baseline", "../baseline.jsonl")
    assert llm.requests == []


@pytest.mark.parametrize("system", ["", "os.O_TMPFILE = 0"], ids=["linux", "other"])
def test_a_killed_export_leaves_no_text_behind(shop, system):
    shop.run("db", "export", "export.jsonl")
    before = contents(shop)
    killed = f"""
import os, kijun.cli, kijun.files.backups as backups
{system}
backups._closing = lambda digest: os.kill(os.getpid(), 9)
kijun.cli.main(["db", "export", "export.jsonl"])
"""
    done = subprocess.run([sys.executable, "-c", killed], cwd=shop.root)
    assert done.returncode == -signal.SIGKILL
    assert contents(shop) == before


def test_an_export_is_whole_and_private_where_it_must_be_copied(shop, monkeypatch):
    shop.run("db", "export", "linked.jsonl")
    monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)
    shop.run("db", "export", "copied.jsonl")
    linked, copied = shop.root / "linked.jsonl", shop.root / "copied.jsonl"
    assert linked.read_bytes() == copied.read_bytes()
    assert {path.stat().st_mode & 0o777 for path in (linked, copied)} == {0o600}

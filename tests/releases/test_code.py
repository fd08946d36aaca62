"""A function's code, with what it imports and reads, is part of its judge or check."""

import json
import os
import shutil
import subprocess

import pytest

from kijun.core.code_digest import source_digests
from support import judging, releases
from support.llm import LLM
from support.project import Folder
from support.releases import answers, gate, good_ones, lock, marks

FILES = {
    "marks.py": """
        def judge(input, output):
            from grading.rules import is_good
            return is_good(output)
    """,
    "grading/__init__.py": "",
    "grading/rules.py": """
        from . import words

        def is_good(output):
            return any(word in output for word in words.GOOD)
    """,
    "grading/words.py": """
        from pathlib import Path

        GOOD = (Path(__file__).parent / "lists" / "good.txt").read_text().split()
    """,
    "grading/lists/good.txt": "good\n",
    "manners.py": "from rude import RUDE\n\ndef polite(output):\n    return RUDE not in output\n",
    "rude.py": "RUDE = 'idiot'\n",
}
SAME = answers(marks(), "two")
WORSE = answers(marks(poor=good_ones(60)), "two")
RUDE = [SAME[0] | {"output": "good, you idiot"}, *SAME[1:]]
LENIENT = {  # on a word that no anchor has
    "marks.py": "def judge(input, output):\n    return 'good' in output or 'poor' in output\n",
    "grading/rules.py": "def is_good(output):\n    return 'good' in output or 'poor' in output\n",
    "grading/words.py": "GOOD = ['good', 'poor']\n",
    "grading/lists/good.txt": "good\npoor\n",
}


def commit(project):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.test")
    for args in (("init", "-qb", "main"), ("add", "-A"), (*author, "commit", "-qm", "Lock")):
        subprocess.run(["git", *args], cwd=project.root, check=True)


@pytest.fixture(scope="module")
def _locked(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("code") / "project")
    releases.prepare(project, more='[checks.polite]\ncall = "manners:polite"\n')
    for name, text in FILES.items():
        project.write(name, text)
    lock(project)
    return project.root


@pytest.fixture
def locked(_locked, project):
    shutil.copytree(_locked.parent, project.root.parent, dirs_exist_ok=True)
    return project


@pytest.fixture
def version_1(locked):
    """The lock as version 1 wrote it: with a digest of each function's own module alone."""
    content = json.loads((locked.root / "kijun.lock").read_bytes())
    del content["judges"]["correct"]["code"]
    content["checks"]["polite"]["code"] = content["checks"]["polite"]["code"]["manners.py"]
    locked.write("kijun.lock", json.dumps(content | {"version": 1}))
    return locked


@pytest.mark.parametrize("name", LENIENT)
def test_a_branch_cannot_pass_by_editing_the_judge(locked, name):
    commit(locked)
    locked.write(name, LENIENT[name])
    said = str(gate(locked, WORSE, "--base", "main", code=3))
    assert "its code changed in" in said
    assert name in said


def test_nor_by_editing_what_a_check_imports(locked):
    commit(locked)
    gate(locked, RUDE, "--base", "main", code=1)
    locked.write("rude.py", "RUDE = 'fool'\n")
    assert "the check polite changed in rude.py" in str(
        gate(locked, RUDE, "--base", "main", code=4)
    )
    assert "rude.py" in locked.refused("lock", "--baseline", "../baseline.jsonl")


def test_calibrate_asks_an_edited_judge_again(locked):
    assert locked.report("calibrate")["calls"] == 0
    locked.write("grading/words.py", "GOOD = ['']\n")
    report = locked.report("calibrate", code=3)
    assert (report["calls"], report["judges"]["correct"]["verdict"]) == (60, "recalibrate")


def test_line_endings_and_other_files_change_nothing(locked):
    for name in FILES:
        path = locked.root / name
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    locked.write("grading/unused.py", "")
    locked.write("grading/lists/other.txt", "")
    gate(locked, SAME)


def test_a_version_1_lock_works_while_the_code_that_it_recorded_is_unchanged(version_1):
    assert "was served by" not in str(gate(version_1, SAME))
    version_1.write("manners.py", FILES["manners.py"] + "# edited\n")
    gate(version_1, SAME, code=4)
    version_1.write("marks.py", LENIENT["marks.py"])
    gate(version_1, WORSE, code=3)


@pytest.mark.parametrize("name", ["grading/words.py", "rude.py"])
def test_the_ref_shows_the_edits_that_a_version_1_lock_cannot(version_1, name):
    commit(version_1)
    gate(version_1, SAME, "--base", "main")
    version_1.write(name, LENIENT.get(name, "RUDE = 'fool'"))
    rows = WORSE if name in LENIENT else RUDE
    assert f"{name} changed" in str(gate(version_1, rows, "--base", "main", code=4))


def test_and_those_to_the_schema_of_a_check_that_is_newer_than_the_lock(locked):
    config = (locked.root / "kijun.toml").read_text()
    locked.write("kijun.toml", config + '[checks.shape]\ntype = "json_schema"\nschema = "s.json"')
    locked.write("s.json", '{"type": "object"}')
    commit(locked)
    rows = [row | {"output": json.dumps(row["output"])} for row in SAME]
    gate(locked, rows, "--base", "main", code=1)
    locked.write("s.json", "{}")
    assert "s.json changed" in str(gate(locked, rows, "--base", "main", code=4))


def locked_files(project, source, files, entry=""):
    """The files that a lock records for a judge with this source, in a project with these files."""
    releases.prepare(project, judge=f'call = "marks:judge"\n{entry}')
    project.write("marks.py", f"def judge(input, output):\n    return 'good' in output\n{source}")
    for name in files:
        project.write(name, "")
    lock(project)
    return set(json.loads((project.root / "kijun.lock").read_bytes())["judges"]["correct"]["code"])


def test_what_counts_as_a_functions_code(project):
    source = """
def never_called(name):
    import importlib, os, sys
    from pathlib import Path
    import packaged.inner
    from helpers import Upper
    sys.path.insert(0, str(Path(__file__).parent / "lib"))
    import vendored
    importlib.import_module(f"plugins.{name}")
    open(os.path.join("data", "words.json"))
    open(f"prompts/{name}.txt")
    open(f"{name}.csv")
    open(".env"), open("calls.log"), open("kijun.toml"), open("../baseline.jsonl")
    cache = Path("cache.json")
    cache.write_text(cache.read_text())
    open("seen.txt", "a")

if __name__ == "__main__":
    import script
    open("sample.jsonl")
"""
    counted = ["src/packaged/__init__.py", "src/packaged/inner.py", "lib/vendored.py"]
    counted += ["plugins/one.py", "data/words.json", "prompts/en.txt", "prompts/ja.txt"]
    others = ["helpers/upper.py", "run.csv", ".env", "calls.log", "cache.json", "seen.txt"]
    others += ["script.py", "sample.jsonl"]
    assert locked_files(project, source, counted + others) == {"marks.py", *counted}


def test_reads_lists_the_files_in_place_of_those_that_the_code_names(project):
    files = ["named.txt", "lists/a", "lists/b"]
    found = locked_files(project, "NAME = 'named.txt'", files, 'reads = ["lists/*"]')
    assert found == {"marks.py", "lists/a", "lists/b"}
    shutil.rmtree(project.root / "lists")
    assert "reads names 'lists/*'" in project.refused("calibrate")


@pytest.mark.parametrize(("folder", "named"), [("lib", "lib"), ("../lib", "$PYTHONPATH")])
def test_code_that_only_pythonpath_finds_is_part_of_the_judge(project, monkeypatch, folder, named):
    releases.prepare(project).write("marks.py", FILES["marks.py"])
    for name in (name for name in FILES if name.startswith("grading/")):
        project.write(f"{folder}/{name}", FILES[name])
    installed = project.write("../vendor/grading.py", "").parent
    project.write("../vendor/grading-1.0.dist-info/METADATA", "")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([folder, str(installed)]))
    monkeypatch.syspath_prepend((project.root / folder).resolve())
    lock(project)
    code = json.loads((project.root / "kijun.lock").read_text())["judges"]["correct"]["code"]
    assert code.keys() == {"marks.py", *(f"{named}/{n}" for n in FILES if n.startswith("grading/"))}

    project.write(f"{folder}/grading/words.py", LENIENT["grading/words.py"])
    assert f"{named}/grading/words.py" in str(gate(project, WORSE, code=3))
    scored = project.report("score", "../candidate.jsonl")["judges"]["correct"]
    assert scored["labels"]["pass"] == 160  # by the new code, though the old was loaded


def test_another_server_reuses_no_verdict(project):
    judging.write_outputs(project, 3)
    with LLM() as first, LLM(lambda request: "fail") as second:
        reports = []
        for llm in (first, second, first):
            judging.model_judge(project, llm)
            reports.append(judging.score(project))
    assert [report["calls"] for report in reports] == [3, 3, 0]
    assert reports[1]["judges"]["good"]["labels"] == {"fail": 3}


def test_a_locked_model_gates_from_another_address(project):
    def by_mark(request):
        return "pass" if "good" in request.user else "fail"

    with LLM(by_mark) as first, LLM(by_mark) as second:
        releases.prepare(project, judge=f'model = "openai/judge"\nbase_url = "{first.url}"')
        lock(project)
        releases.configure(project, judge=f'model = "openai/judge"\nbase_url = "{second.url}"')
        gate(project, answers(marks()))
    assert second.requests


def test_a_file_counts_alike_when_macos_keeps_its_name_decomposed(project):
    project.write("marks.py", "GUIDE = open('ガイド.txt').read()")
    file = project.write("ガイド.txt", "good")
    composed = source_digests(project.root, "marks", None)
    assert "ガイド.txt" in composed
    file.rename(file.with_name("カ\u3099イト\u3099.txt"))
    assert source_digests(project.root, "marks", None) == composed

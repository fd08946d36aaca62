"""The demo is run once, as a user runs it, and the project that it leaves is then put to use."""

import re
import shlex
import shutil
from datetime import date

import pytest

from kijun.demo import folder
from kijun.errors import KijunError
from support import REPOSITORY
from support.project import Folder
from support.web import App

TODAY = date(2030, 1, 31)
PAGES = ("/", "/label", "/settle", "/judges", "/releases", "/production", "/runs", "/people")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = Folder(tmp_path_factory.mktemp("home"))
    teams = home.root / "team.db"
    process = home.start("demo", env={"KIJUN_STORE": f"sqlite:///{teams}", "KIJUN_KEY": ""})
    said, errors = process.communicate()
    assert (process.returncode, teams.exists()) == (0, False), errors
    return Folder(home.root / "kijun-demo"), said


def test_the_story_and_the_project_that_it_leaves(demo, project):
    """One test, so that workers in parallel do not each run the demo."""
    left, said = demo
    assert re.findall(r"^\[(\w+)\]", said, re.M) == [
        *("recalibrate", "accepted", "locked"),
        *("pass", "block", "investigate_judge", "human_review"),
        *("system", "noise"),
    ]
    for part in ("92.0%", "12 of the 30", "0.82 to 0.90", "stand-in", "synthetic", "Day 20"):
        assert part in said
    assert len(said.splitlines()) <= 80
    for readme in REPOSITORY.glob("README*.md"):
        quoted = re.search(r"from the demo -->\n```text\n(.*?)```", readme.read_text("utf-8"), re.S)
        assert [line for line in quoted[1].splitlines() if line.strip() not in said] == []

    admin = App(left).person("rater-1", "admin")
    pages = {path: admin.read(path) for path in PAGES}
    assert [path for path, page in pages.items() if 'class="empty"' in page] == []

    left.run("calibrate")
    suggested = re.findall(r"^\$ kijun (gate \S+)", said, re.M)[-1]
    assert left.report(*shlex.split(suggested), code=4)["outcome"] == "human_review"
    left.run("db", "verify")

    bundle = project.root / "blocked.json"
    left.run("gate", "releases/cheaper.jsonl", "--bundle", bundle, code=1)
    replay = ("gate", "--replay", bundle)
    short, full = (left.run(*replay, *more, code=1).out for more in ([], ["--verbose"]))
    assert len(short.splitlines()) <= 50 < len(full.splitlines())
    assert "--verbose" in short and "--verbose" not in full
    assert re.search(r"Question\n.+\n +Baseline: pass", short)

    shutil.copytree(left.root / "evals", project.root / "evals")
    for name in ("kijun.toml", "kijun.lock", "stand_in.py"):
        shutil.copy(left.root / name, project.root)
    project.run("gate", left.root / "releases/reworded.jsonl")

    folder.create(left.root, TODAY)  # how a second run begins
    assert not (left.root / ".kijun").exists()
    assert "stand_in:numbers" in (left.root / "kijun.toml").read_text()
    assert len(list(left.root.glob("traffic/*"))) == 30


def test_it_comes_first_in_the_help(project):
    assert re.search(r"Commands:\n  demo ", project.run("--help").out)


def test_a_folder_that_holds_other_things_is_left_alone(project):
    project.write("kijun.toml", "# mine")
    assert "holds other things" in project.refused("demo", ".")
    assert "is a file" in project.refused("demo", "kijun.toml")
    assert [path.read_text() for path in project.root.iterdir()] == ["# mine"]


@pytest.mark.parametrize("path", ["notes.txt", "kijun.toml", "evals/rubric.md"])
def test_work_done_in_an_earlier_demo_is_not_lost(project, path):
    folder.create(project.root, TODAY)
    project.write(path, "# mine")
    with pytest.raises(KijunError, match=path):
        folder.create(project.root, TODAY)
    assert (project.root / path).read_text() == "# mine"
    assert (project.root / "stand_in.py").exists()

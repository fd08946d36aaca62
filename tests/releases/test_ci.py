"""The GitHub Action, through one repository's history; `init --github`; and `add cases`."""

import json
import re
import subprocess

import pytest

from kijun.features.ci.github import Stopped, _without_secrets
from support.github import GitHub
from support.project import Folder
from support.releases import commit, git, prepare
from support.traffic import CONFIG, Production, traffic

# Its wording varies by trial, and differs each time that it is run. Every fifth case is bad.
SYSTEM = """
    import random

    def answer(input):
        case = int(input.split()[1][:-1])
        bad = case % 5 == 4 or case in {failing}
        return f"{{'bad' if bad else 'good':.<6}} {wording} {{random.randrange(10**8, 10**9)}}"
"""
# The first judge's model can be retired.
JUDGE = """
    import os

    def judge(input, output):
        if "MODEL_RETIRED" in os.environ:
            raise LookupError("no such model")
        return "good" in output
"""
INCIDENT = 500


class Team:
    """Works on branches of one clone."""

    def __init__(self, project, github):
        self.project, self.github = project, github

    def start(self, branch):
        self.branch = branch
        git(self.project, "fetch", "-q")
        git(self.project, "checkout", "-qb", branch, "origin/main")

    def system(self, wording, failing=()):
        self.project.write("app.py", SYSTEM.format(wording=wording, failing=list(failing)))

    def cases(self, numbers):
        rows = [{"id": f"case-{i}", "input": f"Question {i}?", "risk": "low"} for i in numbers]
        marked = [row | {"must_pass": row["id"] == f"case-{INCIDENT}"} for row in rows]
        self.project.write("evals/cases.jsonl", marked)

    def edit(self, path, old, new):
        self.project.write(path, (self.project.root / path).read_text().replace(old, new))

    def push(self, code, **env):
        git(self.project, "add", ".")
        git(self.project, "commit", "-qm", "Change")
        git(self.project, "push", "-q", "origin", self.branch)
        return self.rerun(code, **env)

    def rerun(self, code, **env):
        """The gate's one comment."""
        job = self.github.check(self.branch, **env)
        assert job.code == code, job.log
        [own] = [c for c in self.github.comments_on(self.branch) if job.summary.strip() in c]
        return own

    def approve(self, **env):
        bundle = self.github.download(self.project.root.parent / "review")
        self.project.run("approve", bundle, "--name", "owner", "--reason", "As agreed.")
        made = bundle.read_bytes()
        comment = self.push(0, **env)
        assert self.github.download(bundle.parent).read_bytes() == made  # nothing was generated
        return comment

    def merge(self):
        """The rows of main's baseline, once the Action has run there."""
        job = self.github.merge(self.branch)
        assert job.code == 0, job.log
        rows = git(Folder(self.github.remote), "show", "main:evals/baseline.jsonl").splitlines()
        return [json.loads(row) for row in rows]


def wordings(baseline):
    return {row["output"].split()[1] for row in baseline}


def size(baseline):
    return len({row["case_id"] for row in baseline})


@pytest.fixture
def team(project, tmp_path_factory):
    prepare(project, policy="max_drop = 0.1", more='\n[systems.app]\ncall = "app:answer"\n')
    project.write("marks.py", JUDGE)
    project.write(".gitignore", "__pycache__\n")
    with GitHub(tmp_path_factory.mktemp("github")) as github:
        team = Team(project, github)
        team.system("first")
        team.cases(range(60))
        project.run("lock", "--system", "app", "--cases", "evals/cases.jsonl")
        git(project, "init", "-q", "-b", "main")
        project.run("init", "--github", "@team/evals")
        commit(project)
        git(project, "remote", "add", "origin", github.remote)
        git(project, "push", "-q", "origin", "main")
        yield team


def test_a_history_in_which_each_change_ends_green_or_rightly_red(team):
    project, github = team.project, team.github

    team.start("reword-$(false)'")  # with a slip, which the comment explains
    github.add_comment(1, "Coverage is 91%.")
    team.system("other")
    team.edit("kijun.toml", "max_drop", "max_dorp")
    assert "max_dorp" in team.push(2).replace("\\", "")
    team.edit("kijun.toml", "max_dorp", "max_drop")
    assert "could not finish" not in team.push(0)
    assert github.comments_on(team.branch)[0] == "Coverage is 91%."
    assert len(github.comments_on(team.branch)) == 2
    assert wordings(team.merge()) == {"other"}

    team.start("swap-the-model")  # first for a worse one
    team.system("cheap", failing=range(30))
    team.push(1)
    assert "Earlier gates of the same system made 1 of them" in team.rerun(1)
    team.system("newer")
    team.push(0)
    assert wordings(team.merge()) == {"newer"}

    team.start("add-cases")
    team.cases(range(70))
    team.push(0)
    assert size(team.merge()) == 70

    team.start("retire-cases")
    team.cases(range(5, 70))
    project.run(
        *("lock", "--keep-judges", "--system", "app", "--cases", "evals/cases.jsonl"),
        *("--reason", "That product is gone."),
    )
    held = team.push(4)
    assert "5 cases are retired" in held and "gh run download" in held
    github.caches.clear()  # as after a week; the artifact remains
    assert "adds an approval by owner" in team.approve()
    assert size(team.merge()) == 65

    team.start("pin-an-incident")
    team.cases([*range(5, 70), INCIDENT])
    team.push(0)
    assert {row["case_id"] for row in team.merge() if row["must_pass"]} == {f"case-{INCIDENT}"}

    team.start("the-incident-returns")
    team.system("newer", failing=[INCIDENT])
    assert f"`must_pass` case: case-{INCIDENT}.**" in team.push(4)
    bundle = github.download(project.root.parent / "review")
    project.run("approve", bundle, "--reject", "--name", "owner", "--reason", "It is back.", code=1)
    team.push(1)
    assert "People blocked it" in team.rerun(1)  # new trials would have escaped the rejection
    assert "a fork no secrets" in team.rerun(2, fork=True)

    team.start("replace-a-dead-judge")
    dead = {"MODEL_RETIRED": "1"}
    project.write("successor.py", "def judge(input, output):\n    return 'good' in output\n")
    team.edit("kijun.toml", "marks:judge", "successor:judge")
    project.run("lock", "--baseline", "evals/baseline.jsonl", "--reason", "Its model is retired.")
    assert "is replaced" in team.push(4, **dead)
    team.approve(**dead)
    team.merge()

    team.start("reword-under-the-new-judge")
    team.system("final")
    team.push(0, **dead)
    assert wordings(team.merge()) == {"final"}


def test_on_any_server_a_first_lock_is_gated_and_only_a_finished_pass_is_promoted(team):
    project = team.project
    unlocked = git(project, "commit-tree", "-m", "No lock", "HEAD:.github").decode().strip()
    assert project.report("ci", "gate", "--base", unlocked)["base"] is None
    team.system("other")
    project.refused("ci", "gate", "--base", "main", "--system", "typo")
    assert "No finished gate" in project.refused("ci", "promote")
    team.system("cheap", failing=range(30))
    project.run("ci", "gate", "--base", "main", code=1)
    assert "ended in `block`" in project.refused("ci", "promote")


def test_a_comment_hides_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made_up_key_0123")
    report = Stopped(problem="The key made_up_key_0123 was refused.", fix="Renew it.")
    assert "The key *** was refused." in _without_secrets(report.render("markdown"))


def test_init_adds_the_workflow_and_owners_to_a_project_in_a_subfolder(project):
    top, app = Folder(project.root), Folder(project.root / "my app")
    app.write("marks.py", JUDGE)
    assert "--github" in app.run("init").out
    app.write("kijun.toml", CONFIG.replace("judge:judge", "marks:judge"))
    assert "git init" in app.refused("init", "--github", "@team/evals")
    git(top, "init", "-q")
    assert "code owner" in app.refused("init", "--github", "evals")
    owners = top.write("CODEOWNERS", "* @team/all")
    app.run("init", "--github", "@team/evals")
    assert app.report("init", "--github", "@team/evals")["files"] == [
        ".github/actions/kijun/action.yml"
    ]
    guarded = [rf"/my\ app/{path}" for path in ("evals", "kijun.lock", "kijun.toml", "marks.py")]
    rules = [f"{path} @team/evals" for path in (*guarded, "/.github")]
    assert owners.read_text().splitlines() == ["* @team/all", *rules]
    assert 'directory: "my app"' in (top.root / ".github/workflows/kijun.yml").read_text()
    linted = subprocess.run(["actionlint"], cwd=top.root, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_production_questions_join_the_suite_masked_and_only_once_read(project, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    production, path = Production(project), project.root / "evals/cases.jsonl"
    production.lock()
    assert "kijun monitor" in project.refused("add", "cases")
    asked = [f"Where is order {i % 12}? I am a.b@mailbox.example.org" for i in range(30)]
    rows = [r | {"input": q, "user": "u7"} for r, q in zip(traffic(0, 30), asked, strict=True)]
    production.send(0, rows=rows)

    def code_for(count):
        shown = project.refused("add", "cases", "--count", count)
        assert "Where is order" in shown
        return re.search(r"--allow-production (\w+)", shown)[1]

    code = code_for(5)
    project.refused("add", "cases", "--count", 6, "--allow-production", code)
    assert not path.exists()
    assert project.report("add", "cases", "--count", 5, "--allow-production", code)["cases"] == 95
    assert project.report("add", "cases", "--allow-production", code_for(50))["added"] == 7
    new = [json.loads(line) for line in path.read_text().splitlines()[90:]]
    assert len({case["input"] for case in new}) == 12 and "mailbox" not in path.read_text()
    assert all(case.keys() == {"id", "case_id", "input", "language"} for case in new)

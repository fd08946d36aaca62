"""A small project to lock and gate. Its judge reads a mark in each answer: good, bad or unsure."""

import subprocess
from contextlib import contextmanager

CONFIG = """
    slices = ["risk"]

    [criteria.correct]
    question = "Is the answer correct?"

    [judges.correct]
    {judge}
    sees = ["input", "output"]

    [gate.correct]
    high_risk = {{ risk = ["high"] }}
    {policy}

    [checks.short]
    type = "max_length"
    chars = 500
"""
JUDGE = """
    import os

    def judge(input, output):
        if "unsure" in output:
            return "review"
        return "good" in output or ("bad" in output and "JUDGE_IS_LENIENT" in os.environ)
"""
HIGH_RISK = 10  # the first cases of a release


def configure(project, judge='call = "marks:judge"', policy="", more=""):
    project.write("kijun.toml", CONFIG.format(judge=judge, policy=policy) + more)


def answers(marks, wording="one"):
    """A release with these marks. Another `wording` changes every answer, but not its length."""
    return [
        {
            "id": f"case-{i}",
            "input": f"Question {i}?",
            "output": f"{mark:.<6} answer {wording}",
            "risk": "high" if i < HIGH_RISK else "low",
        }
        for i, mark in enumerate(marks)
    ]


def marks(n=200, **changed):
    """The baseline's marks, of which every fifth is bad, but for those `changed`: bad=[11, 12]."""
    usual = ["bad" if i % 5 == 4 else "good" for i in range(n)]
    for mark, places in changed.items():
        for place in places:
            usual[place] = mark
    return usual


def good_ones(count, start=HIGH_RISK):
    return [i for i in range(start, start + 2 * count + 5) if i % 5 != 4][:count]


def bad_ones(count):
    return list(range(HIGH_RISK + 4, HIGH_RISK + 4 + 5 * count, 5))


def label(project, n=60, run="golden"):
    """Stores a run in which people failed every third answer."""
    truth = ["bad" if i % 3 == 0 else "good" for i in range(n)]
    rows = [row | {"id": f"{run}-{i}"} for i, row in enumerate(answers(truth, run))]
    labels = [{"id": row["id"], "label": "good" in row["output"]} for row in rows]
    project.run("add", "outputs", project.write(f"../{run}.jsonl", rows), "--run", run)
    project.run("add", "labels", project.write(f"../{run}-labels.jsonl", labels), "--run", run)


def prepare(project, **config):
    configure(project, **config)
    project.write("marks.py", JUDGE)
    label(project)
    project.write("../baseline.jsonl", answers(marks()))
    return project


def lock(project, *args, code=0):
    return project.report("lock", "--baseline", "../baseline.jsonl", *args, code=code)


def gate(project, rows, *args, code=0):
    project.write("../candidate.jsonl", rows)
    return project.report("gate", "../candidate.jsonl", *args, code=code)


@contextmanager
def in_turn(project):
    """Nothing is asked ahead inside this block."""
    config = project.root / "kijun.toml"
    usual = config.read_text()
    config.write_text("ask_ahead = false\n" + usual)
    yield
    config.write_text(usual)


def findings(report):
    return {key: report[key] for key in ("outcome", "steps")}


def step_of(report, name):
    return next(step for step in report["steps"] if step["name"] == name)


def statuses(report):
    return [step["status"] for step in report["steps"]]


def git(project, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, *args]
    return subprocess.run(command, cwd=project.root, check=True, capture_output=True).stdout


def commit(project):
    git(project, "init", "-q", "-b", "main")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Lock")

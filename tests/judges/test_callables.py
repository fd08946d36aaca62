"""Judges and checks as plain callables, and the one way in which all functions are called."""

import asyncio
import functools
import os
import re
import sqlite3
import subprocess
import sys

import pytest

import kijun
from kijun.core.callable_digest import callable_digest

ROWS = [{"id": n, "output": "x" * n, "topic": "tea"} for n in range(1, 7)]


@pytest.fixture
def root(project):
    project.write("kijun.toml", 'criteria.ok.question = "Is it fine?"')
    return project.root


def cell(source):
    """The function `judge` of a notebook's cell, which has no file."""
    names = {"__name__": "__main__", "functools": functools, "re": re}
    exec(source, names)
    return names["judge"]


def test_verdicts_are_reused_until_the_callable_changes(root):
    def scored(least):
        report = kijun.open(root, judges={"long": lambda output: len(output) >= least}).score(ROWS)
        return report.calls, report.judges["long"].labels["pass"]

    assert [scored(3), scored(3), scored(5)] == [(6, 4), (0, 4), (6, 2)]


@pytest.mark.parametrize(
    "source",
    [
        "judge = lambda output: len(output) > @",
        "def judge(output, least=@): return least",
        "LIMITS = {'a': [@]}\ndef judge(output): return [LIMITS[k] for k in output]",
        "def helper(): return @\ndef judge(output): return helper() or judge(output)",
        "@functools.cache\ndef helper(): return @\ndef judge(output): return helper()",
        "judge = functools.partial(lambda output, least: least, least=@)",
        "class J:\n def __call__(self, output): return @\njudge = J()",
        "class J:\n def ask(self, output): return self.n\nj = J(); j.n = @; judge = j.ask",
        "class J:\n @property\n def n(self): return @\ndef judge(output): return J().n",
        "P = re.compile('a', 8 * @)\ndef judge(output): return P.search(output)",
        "import numpy\nW = numpy.array([@])\ndef judge(output): return W[0]",
    ],
)
def test_any_edit_changes_the_digest_and_running_a_cell_again_does_not(tmp_path, source):
    one, again, two = (
        callable_digest(cell(blank + re.sub(r"@(?!\w)", n, source)), tmp_path)
        for blank, n in [("", "1"), ("\n\n", "1"), ("", "2")]
    )
    assert one == again != two


@pytest.mark.parametrize(
    ("path", "use"), [("words.txt", "open('words.txt')"), ("m.py", "import m")]
)
def test_the_files_that_it_reads_or_imports_count(tmp_path, path, use):
    digests = set()
    for text in "12":
        (tmp_path / path).write_text(text)
        digests.add(callable_digest(cell(f"def judge(output): {use}"), tmp_path))
    assert len(digests) == 2


def test_another_process_finds_the_same_digest(tmp_path):
    script = """
from pathlib import Path
from kijun.core.callable_digest import callable_digest
WORDS = {"a", "b", "c", "d"}
print(callable_digest(lambda output: output in WORDS or output in {"e", "f", "g"}, Path.cwd()))
"""
    run = functools.partial(subprocess.check_output, [sys.executable, "-c", script], cwd=tmp_path)
    assert len({run(env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_a_method_takes_functions_among_its_judges(root):
    def short(output):
        return len(output) < 3

    project = kijun.open(root, judges={"other": lambda output: True})
    assert list(project.score(ROWS, judges=[short]).judges) == ["short"]
    assert list(project.score(ROWS, judges={"mine": short}).judges) == ["mine"]
    with pytest.raises(kijun.KijunError, match="needs a name"):
        project.score(ROWS, judges=[lambda output: True])
    with pytest.raises(kijun.KijunError, match="is no function"):
        kijun.open(root, judges={"one": 1}).score(ROWS)


def test_a_check_with_kwargs_receives_every_column(root):
    seen = []
    report = kijun.open(root, checks={"all": lambda **row: bool(seen.append(row))}).score(ROWS[:1])
    assert report.checks["all"].failed == 1
    assert seen == [{"id": "1", "case_id": "1", "output": "x", "topic": "tea"}]


@pytest.mark.parametrize(
    "body",
    ["def slow(output): threading.Event().wait()", "async def slow(output): await sleep(99)"],
)
def test_a_check_that_exceeds_its_timeout_is_no_pass(project, body):
    project.write("kijun.toml", '[checks.slow]\ncall = "slow:slow"\ntimeout = 0.05')
    project.write("slow.py", f"import threading\nfrom asyncio import sleep\n{body}")
    with pytest.raises(kijun.KijunError, match="no verdict within"):
        kijun.open(project.root).score(ROWS)


def test_what_a_function_keeps_works_in_a_second_call(root):
    limit, databases = asyncio.Semaphore(1), []

    async def limited(output):
        async with limit:
            return await asyncio.sleep(0.001, True)

    def stored(output):
        databases[:] = databases or [sqlite3.connect(":memory:")]
        return databases[0].execute("select 1").fetchone() == (1,)

    project = kijun.open(root, judges={"limited": limited, "stored": stored}, checks={"c": limited})
    for text in "ab":
        report = project.score([row | {"output": text + row["output"]} for row in ROWS])
        assert [judge.labels for judge in report.judges.values()] == [{"pass": 6}] * 2


def test_a_lock_notices_an_edited_callable(project):
    project.write("kijun.toml", 'criteria.ok.question = "Is it fine?"\n[gate.ok]')
    rows = [{"id": n, "output": f"{n} {'good' if n % 3 else 'bad'}"} for n in range(90)]

    def opened(word):
        return kijun.open(project.root, judges={"ok": lambda output: word in output})

    opened("good").add_outputs(rows, "golden")
    opened("good").add_labels([row | {"label": "good" in row["output"]} for row in rows], "golden")
    opened("good").lock(rows)
    assert [opened(word).gate(rows).outcome for word in ("good", "goo")] == [
        "pass",
        "investigate_judge",
    ]

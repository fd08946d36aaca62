"""The Python interface, as a notebook or a test suite uses it."""

import asyncio
import inspect

import click
import pytest

import kijun
from kijun.cli import kijun as command_line
from support import releases

ELSEWHERE = {"demo", "serve", "schema", "init", "criteria", "approve"}  # these need no project
ASYNC_JUDGE = """
    import asyncio

    async def judge(input, output):
        await asyncio.sleep(0)
        return "good" in output

    async def check(output):
        return "answer" in output
"""


def commands(group, words=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield "_".join((*words, name))


def test_every_command_is_a_documented_method():
    methods = dict(inspect.getmembers(kijun.Project, inspect.isfunction))
    tokens = {"token_add": "add_token", "token_list": "list_tokens", "token_revoke": "revoke_token"}
    expected = {tokens.get(name, name) for name in commands(command_line)} - ELSEWHERE
    expected |= {"init_github", "results"}  # an option, and what `export` writes
    assert {name for name in methods if not name.startswith("_")} == expected
    assert [name for name in expected if not methods[name].__doc__] == []


def test_every_public_name_loads_and_no_other():
    assert all(callable(getattr(kijun, name)) for name in dir(kijun))
    with pytest.raises(AttributeError):
        kijun.calibrate_table  # noqa: B018


def test_it_works_inside_a_running_event_loop(project):
    releases.configure(project, more='[checks.own]\ncall = "marks:check"')
    project.write("marks.py", ASYNC_JUDGE)
    releases.label(project)
    baseline = releases.answers(releases.marks(60))

    async def cell():
        opened = kijun.open(project.root)
        assert opened.calibrate().verdict == "accepted"
        opened.lock(baseline)
        opened.gate(baseline).require_pass()
        return await asyncio.to_thread(opened.gate, releases.answers(["bad"] * 60, "two"))

    decision = asyncio.run(cell())
    with pytest.raises(AssertionError, match="The outcome is block"):
        decision.require_pass()
    assert "<code>correct</code>" in decision._repr_html_()


def test_a_method_reports_as_its_command_does_and_takes_one_name_for_a_list(project):
    releases.prepare(project)
    printed = project.report("score", "golden", "--judge", "correct")
    report = kijun.open(project.root).score("golden", judges="correct")
    assert report.model_dump(mode="json") == printed | {"calls": 0}


def test_a_call_leaves_no_connection_open(project):
    """SQLite removes its log when the last connection closes."""
    project.write("kijun.toml", "")
    kijun.open(project.root).db_verify()
    assert [path.name for path in project.root.glob(".kijun/kijun.db*")] == ["kijun.db"]

"""Choosing the language, on the command line and in Python."""

import inspect
import re

import click
import pytest

import kijun
from kijun.cli.language import CLICK_MESSAGES
from kijun.render import wrapping
from support import releases

JAPANESE = re.compile("[ぁ-ん]")
LABELS = {"human": ["pass", "fail"] * 2, "judge": ["pass", "fail", "pass", "pass"]}


@pytest.mark.parametrize(
    "line", ["--lang ja db purge -h", "db --lang=ja purge -h", "db purge -h --lang ja"]
)
def test_lang_may_stand_anywhere_and_holds_for_one_command(project, line):
    page = project.run(*line.split()).out
    assert "テキストを完全に消去します。" in page and "このヘルプを表示" in page
    assert not JAPANESE.search(project.run("db", "purge", "-h").out)


def test_lang_overrides_the_environment(project, monkeypatch):
    monkeypatch.setenv("KIJUN_LANG", "ja")
    assert "'--bse' というオプションはありません。" in project.refused("gate", "--bse")
    assert "No such option '--bse'" in project.refused("gate", "--bse", "--lang", "en")
    assert "'fr'" in project.refused("gate", "--lang", "fr")


def test_click_still_words_its_messages_as_they_are_translated():
    modules = click.core, click.exceptions, click.formatting, click.parser, click.types
    source = "".join(map(inspect.getsource, modules))
    assert [message for message in CLICK_MESSAGES if f'"{message}"' not in source] == []


def test_japanese_help_fits_a_terminal(project):
    lines = project.run("calibrate", "--help", "--lang", "ja").out.splitlines()
    assert max(map(wrapping.width, lines)) <= 80


def test_a_line_breaks_neither_before_a_full_stop_nor_inside_a_word():
    assert wrapping.breaks("あいう。kijun.toml です", 6) == [2, 4, 15]


@pytest.mark.parametrize("format", ["text", "json", "markdown", "html", "junit"])
def test_a_report_prints_in_the_language_that_it_was_asked_in(project, format):
    releases.prepare(project)
    report = kijun.open(project.root, lang="ja").calibrate()
    assert report.render(format) == report.render(format, lang="ja")
    assert not JAPANESE.search(report.render(format, lang="en"))
    if format != "json":  # which holds prose only where there is something to explain
        assert JAPANESE.search(report.render(format))
    assert ('<html lang="ja">' in report.render(format)) == (format == "html")


def test_the_functions_that_need_no_project_take_lang(tmp_path):
    assert JAPANESE.search(str(kijun.calibrate(**LABELS, lang="ja")))
    assert JAPANESE.search(str(kijun.init(tmp_path / "new", lang="ja")))
    (bundle := tmp_path / "bundle.json").write_text("{}")
    for call in (
        lambda: kijun.open(tmp_path, lang="ja"),
        lambda: kijun.replay(bundle, folder=tmp_path / "new", lang="ja"),
        lambda: kijun.approve(bundle, name="a", reason="b", folder=tmp_path / "new", lang="ja"),
    ):
        with pytest.raises(kijun.KijunError) as raised:
            call()
        assert JAPANESE.search(raised.value.problem) and JAPANESE.search(raised.value.fix)


def test_a_dry_run_returns_a_plan_which_never_passes(project):
    releases.prepare(project)
    plan = kijun.open(project.root, dry_run=True).score(releases.answers(["good"] * 3, "new"))
    assert isinstance(plan, kijun.Plan)
    with pytest.raises(AssertionError, match="dry run"):
        plan.require_pass()

"""Text and Markdown are short unless they are asked for everything."""

from io import StringIO

import pytest
from rich.console import Console

from kijun.render import blocks as b
from kijun.render import text
from support.reports import report_of

MORE = "Add --verbose for the full report."
LONG = report_of(
    b.Headline("It fell."),
    b.Table(["Case"], [[f"case-{n}"] for n in range(8)], brief=3),
    *b.details([b.Text("An aside.")]),
    *b.details([b.Text("A warning.")], when=False),
    b.Excerpt("Case 1", {"Answer": "あ" * 150 + "ending"}),
    b.Next("Fix it."),
)
LEFT_OUT = ["case-3", "An aside.", "ending"]


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_short_report_leaves_out_details_and_says_so(format):
    short = LONG.render(format, excerpts=True)
    assert all(kept in short for kept in ["case-2", "5 more rows", "A warning.", "Fix it.", MORE])
    assert not any(part in short for part in LEFT_OUT)


@pytest.mark.parametrize(
    ("format", "verbose"), [("text", True), ("markdown", True), ("html", False), ("junit", False)]
)
def test_a_full_report_holds_everything(format, verbose):
    full = LONG.render(format, verbose=verbose, excerpts=True)
    assert all(part in full for part in LEFT_OUT)
    assert MORE not in full


def test_a_report_that_is_whole_offers_no_more():
    table = b.Table(["Case", "Reason"], [("a", b.Quote("短い理由"))], brief=3)
    assert MORE not in str(report_of(table, b.Excerpt("Case", {"Answer": "Yes.\nReally."})))


def test_japanese_headings_break_between_words():
    page = StringIO()
    table = b.Table(["ケース数", "変化したケース", "新たな不合格の件数"], [[1, 2, 3]])
    text.show([table], "", Console(file=page, width=20))
    assert {"ケース数", "変化したケース", "新たな不合格の", "件数"} <= set(page.getvalue().split())


def test_long_texts_that_start_alike_are_shown_where_they_part():
    opening = "The same words. " * 40
    texts = {"Before": opening + "Within 5 days.", "After": opening + "Within 50 days."}
    short = str(report_of(b.Excerpt("Case", texts)))
    assert "Within 5 days." in short and "Within 50 days." in short and opening not in short


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_full_report_counts_the_rows_that_a_table_was_not_given(format):
    report = report_of(b.Table(["Case"], [["case-1"]], left_out=41))
    assert "41 more" in report.render(format, verbose=True)

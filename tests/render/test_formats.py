"""The writers, on reports made of given blocks."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kijun.errors import KijunError
from kijun.render import blocks as b
from kijun.render import figures
from kijun.render.writing import one_line, visible
from kijun.stats.estimate import Estimate, Rate
from support import shared
from support.reports import EVERY_BLOCK, report_of

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SYNTAX = st.text(st.sampled_from([*"\\`*_[]()<>&~$#|!-+.:@/ \n\x1b1aあ\"'", "\u202e"]), min_size=1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def quoting(text):
    return report_of(
        b.Table(["Id", "Reason"], [["case-1", b.Quote(text)]]),
        b.Excerpt("Case 1", {"Candidate": text}),
    )


def stays_text(text):
    report, harmless = quoting(text), quoting("x")
    for as_html in (
        lambda report: report.render("html"),
        lambda report: report._repr_html_(),
        lambda report: MARKDOWN.render(report.render("markdown", verbose=True, excerpts=True)),
    ):
        page = Page(as_html(report))
        assert page.tags == Page(as_html(harmless)).tags
        assert visible(text) in page.text
    junit = ElementTree.fromstring(report.render("junit", excerpts=True))
    for shown in (report.render(verbose=True), "".join(junit.itertext())):
        assert all(line.strip() in shown for line in visible(text).split("\n"))
        assert "\x1b" not in shown + report.render()


def test_awkward_outputs_stay_text_in_every_format():
    lines = shared("inputs/outputs-that-stay-text.jsonl").read_text(encoding="utf-8").split("\n")
    for line in filter(None, lines):
        stays_text(json.loads(line)["output"])


@given(SYNTAX.filter(str.strip))
def test_any_text_stays_text(text):
    stays_text(text)


@given(SYNTAX.filter(lambda text: text.strip() and "`" not in text))
def test_an_id_in_a_sentence_or_a_cell_is_never_markdown(name):
    report = report_of(b.Headline(name), b.Text(name), b.Table(["Id"], [[name]]))
    page = Page(MARKDOWN.render(report.render("markdown")))
    assert set(page.tags) <= {"p", "strong", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert "".join(page.text.split()) == "{0}{0}Id{0}".format("".join(one_line(name).split()))


def test_markdown_neither_mentions_nor_links():
    written = report_of(b.Text("@team fixed #12 at https://x.invalid")).render("markdown")
    assert written.split() == ["`@team`", "fixed", "`#12`", "at", "`https://x.invalid`"]


@pytest.mark.parametrize("format", ["markdown", "junit"])
def test_what_gets_posted_names_cases_and_quotes_only_on_request(format):
    report = report_of(*EVERY_BLOCK)
    posted, quoted = report.render(format), report.render(format, excerpts=True)
    assert "返金-007" in posted and "Reason" not in posted
    for text in ("Made up.", "Within 30 days.", "Be strict."):
        assert text not in posted and text in quoted


def test_markdown_fits_a_comment_and_keeps_its_next_step():
    table = b.Table(["Id", "Text"], [[f"case-{n}", b.Quote("あ" * 5000)] for n in range(1000)])
    report = report_of(b.Headline("Much."), *[table] * 200, b.Next("Read on."))
    written = report.render("markdown", verbose=True, excerpts=True)
    assert len(written) < 31_000
    assert "And 988 more rows." in written and "too long for a comment" in written
    assert written.endswith("**Next:** Read on.")


def test_junit_lists_each_step_as_a_test():
    steps = [
        b.TestResult("1. checks", "passed", "All pass."),
        b.TestResult("2. judge", "failed", "It <moved>.", [b.Text("On 9 anchors.")]),
        b.TestResult("3. repeats", "skipped", ""),
    ]
    suite = ElementTree.fromstring(report_of(steps=steps).render("junit"))[0]
    assert [suite.get(total) for total in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "skipped"]
    assert suite[1][0].get("message") == "It <moved>." and "On 9 anchors." in suite[1][0].text


def test_text_shows_each_figure_with_its_interval_and_cuts_no_id():
    long_id = "case-" + "9" * 200
    report = report_of(*EVERY_BLOCK, b.Table(["Id"], [[long_id]]), calls=1200)
    written = report.render(verbose=True)
    squeezed = " ".join(written.split())
    assert written.startswith("[recalibrate] The judge passed 8 of the 20")
    assert "40.0% (19.1 to 63.9) 8/20 limit 20%" in squeezed
    assert long_id in written and written.endswith("1,200 calls.")


@pytest.mark.parametrize(
    "series",
    [
        [],
        [None],
        [Rate(None, None, None, 0, 0)],
        [Estimate(1, 1, 1, 5)],
        [Estimate(0, 0, 0, 5)] * 400,
    ],
)
def test_a_chart_of_next_to_nothing_is_still_drawn(series):
    chart = b.Chart("Rate", [str(n) for n in range(len(series))], {"One": series})
    written = report_of(chart).render("html").partition("<main")[2]
    assert "<svg" in written and "nan" not in written and ">-" not in written


def test_a_rare_event_never_reads_as_none_or_all():
    shown = [figures.percent(share) for share in (0, 0.0001, 0.5, 0.9999, 1, None)]
    assert shown == ["0.0%", "0.01%", "50.0%", "99.99%", "100.0%", "n/a"]


def test_an_unknown_format_is_refused():
    with pytest.raises(KijunError, match="markdown"):
        report_of().render("pdf")

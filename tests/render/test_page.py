"""The HTML report, in real Chromium."""

from support.browser import chromium, violations
from support.reports import EVERY_BLOCK, report_of


def test_the_report_is_one_accessible_file_and_keeps_to_itself_in_a_notebook(tmp_path):
    report, file = report_of(*EVERY_BLOCK, calls=3), tmp_path / "report.html"
    file.write_text(report.render("html"), encoding="utf-8")
    with chromium() as browser:
        page, requested = browser.new_page(), []
        page.on("request", lambda sent: requested.append(sent.url))
        page.goto(file.as_uri())
        assert requested == [file.as_uri()]
        assert page.get_by_role("img", name="Pass rate").locator(".dot").count() == 11
        assert page.locator(".interval:visible").count() == 3
        assert violations(page) == []

        notebook, own = page, "<h1 id='own'>A notebook</h1>"
        notebook.goto("about:blank")
        look = "[own, document.body].map(e => getComputedStyle(e)).map(s => [s.font, s.margin])"
        notebook.set_content(own)
        before = notebook.evaluate(look)
        notebook.set_content(own + report._repr_html_())
        assert notebook.evaluate(look) == before
        assert notebook.get_by_role("img", name="Pass rate").is_visible()

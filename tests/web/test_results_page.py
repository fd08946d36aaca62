"""A run's results in the web app."""

import csv
import re

import pytest

import kijun
from support.browser import chromium, violations
from support.web import App, links, serving

CONFIG = """
slices = ["topic"]
criteria.ok.question = "Fine?"
judges.ok = { call = "marks:judge", sees = ["output"] }
checks.polite = { call = "manners:check" }
"""
ROWS = [
    {
        "id": f"row-{n}",
        "output": f"{'bad' if n % 3 == 0 else 'good'} ＡＮＳＷＥＲ{n}.",
        "topic": "ab"[n % 2],
        "system": "old" if n < 6 else "new",
    }
    for n in range(12)
]


@pytest.fixture
def scored(project):
    project.write("kijun.toml", CONFIG)
    project.write("marks.py", "def judge(output): return 'good' in output")
    project.write("manners.py", "def check(output): return '4' not in output")
    project.run("add", "outputs", project.write("rows.jsonl", ROWS), "--run", "first")
    labels = [{"id": f"row-{n}", "label": "pass", "rater": "rater-1"} for n in (0, 1)]
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "first")
    project.run("score", "first", code=1)
    return project


def test_filter_read_and_download_in_a_browser(scored):
    with serving(scored) as link, chromium() as browser:
        page = browser.new_context(base_url=link.partition("/?")[0]).new_page()
        page.goto(link)
        page.fill("[name=name]", "admin-1")
        page.click("main button")
        page.goto("/runs/1")
        listed = page.locator(".results td.name a").all_text_contents
        assert violations(page) == []

        page.locator("#rates tr", has_text="old").get_by_role("link", name="Fail 2").click()
        page.wait_for_url("**/*verdict*")
        assert listed() == ["row-0", "row-3"]
        page.select_option("[name='slice:topic']", "b")
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url("**/*topic=b*")
        assert listed() == ["row-3"]
        with page.expect_download() as download:
            page.get_by_role("link", name="csv").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            [row] = csv.DictReader(file)
        assert (row["id"], row["ok"]) == ("row-3", "fail")
        assert list(row) == kijun.open(scored.root).results("first").columns

        page.goto("/runs/1")
        page.get_by_role("link", name="polite 1").click()
        page.get_by_role("link", name="row-4").click()
        page.wait_for_url("**/outputs/*")
        assert "polite" in page.inner_text("#checks")


def test_filters_follow_the_store_and_the_project(scored):
    viewer = App(scored).person("viewer-1", "viewer")

    def found(**query):
        return [int(n) for n in re.findall(r">row-(\d+)<", viewer.read("/runs/1", **query))]

    assert found(q="answer1.") == [1]
    assert found(q="row-11") == [11]
    assert found(q="%") == []
    assert found(disagreement="judge_and_people") == [0]
    assert found(disagreement="people") == []
    second = [{"id": "row-1", "label": "fail", "rater": "rater-2"}]
    scored.run("add", "labels", scored.write("more.jsonl", second), "--run", "first")
    assert found(disagreement="people") == [1]
    verdicts = [{"id": "row-1", "label": "fail", "judge": "other"}]
    scored.run("add", "verdicts", scored.write("verdicts.jsonl", verdicts), "--run", "first")
    assert found(disagreement="judges") == [1]
    assert found(check="polite") == [4]
    scored.write("manners.py", "def check(output): return '11' not in output")
    assert found(check="polite") == [11]
    scored.write("manners.py", "def check(output): raise ValueError('broken')")
    assert len(found()) == 12
    assert all("crashed" in viewer.read(path) for path in ("/runs/1", "/outputs/1"))
    for unknown in ("slice:colour", "verdict:absent", "disagreement"):
        viewer.read("/runs/1", 404, **{unknown: "x"})


def test_a_rater_learns_no_verdict_and_an_admin_who_did_is_marked(scored):
    app = App(scored)
    rater = app.person("rater-1")
    for path in ("/runs/1", "/runs/1/results.csv", "/outputs/5"):
        rater.read(path, 403)
    assert not links(rater.read("/outputs/1", criterion="ok"), "/runs")

    admin = app.person("admin-1", "admin")
    admin.read("/runs/1")
    admin.answer(admin.ask(criterion="ok"), label="pass")
    assert "admin-1" not in app.labels()["rater"]

"""The real command, in real Chromium."""

import json
import shutil
from itertools import cycle

import pytest
from playwright.sync_api import expect

from kijun.render.writing import visible
from support import shared, shop
from support.browser import chromium, violations
from support.project import Folder
from support.web import serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def enter(browser):
    """Opens a link in a browser profile of its own. No page may err, or fetch from elsewhere."""
    contexts, faults = [], []

    def enter(link, name=None):
        address = link.partition("/?")[0]
        contexts.append(
            browser.new_context(base_url=address, viewport={"width": 900, "height": 600})
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(link)
        if name:
            page.fill("[name=name]", name)
            press(page, "Enter")
        return page

    yield enter
    for context in contexts:
        context.close()
    assert faults == []


def press(page, key):
    page.evaluate("sessionStorage.clear()")  # or it could be taken for a double press
    with page.expect_navigation():
        page.keyboard.press(key)


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def test_two_people_label_by_keyboard_one_rules_and_calibrate_reflects_it(project, enter):
    shop.start(project, 6)
    with serving(project) as link:
        token = project.report("token", "add", "rater-2", "--url", link.partition("/?")[0])
        admin, rater = enter(link, "rater-1"), enter(token["link"])
        for page in (admin, rater):
            page.goto("/label")
            follow(page, "Random")
        rater.get_by_label("Keyboard shortcuts").uncheck()
        rater.keyboard.press("p")
        rater.get_by_label("Keyboard shortcuts").check()
        press(rater, "f")
        press(rater, "u")
        expect(rater.get_by_role("button", name="Undo")).to_be_disabled()
        press(admin, "s")
        for page in (admin, rater) * 6:
            _, context, output = page.locator(".reading .quote").all_inner_texts()
            label = shop.truth(context, output)
            if page is admin and "16日" in output:  # one day out, which the judge misses too
                label = "pass"
                page.keyboard.type("nNear enough, so pass")
                page.keyboard.press("Escape")
            press(page, label[0])
        expect(rater.get_by_text("This queue is done")).to_be_visible()
        expect(rater.get_by_text("6 labelled in all, 6 by you")).to_be_visible()

        def missed():
            found = project.report("calibrate", code=None)["judges"]["faithful"]["false_accept"]
            return found["count"], found["n"]

        assert missed() == (1, 3)  # a tie counts as a fail
        counted(admin, "/settle")
        follow(admin, "case-005")
        expect(admin.get_by_text("Near enough, so pass", exact=True)).to_be_visible()
        admin.get_by_role("radio", name="Pass").check()
        admin.get_by_label("Reason").fill("A day's difference harms no one.")
        press(admin, "Control+Enter")
        assert missed() == (0, 2)


def counted(page, path):
    """On a busy machine, a page may come before the figures behind it."""
    page.goto(path)
    while page.get_by_text("still being counted").count():
        page.reload()


def rule(page, candidate):
    page.get_by_role("group", name="Baseline").get_by_label("Pass").check()
    page.get_by_role("group", name="Candidate").get_by_label(candidate).check()
    page.get_by_label("Reason").fill("Read against the policy.")
    follow(page, "Rule as rater-1", "button")


def test_held_releases_go_through_the_page_to_pass_and_to_block(locked, project, enter, tmp_path):
    first, second = shop.hold(project, "first"), shop.hold(project, "second", wrong=[23])

    elsewhere = Folder(tmp_path / "another machine")
    elsewhere.root.mkdir()
    shutil.copy(first, elsewhere.root)
    with serving(elsewhere, "--bundle", first.name) as link:
        page = enter(link, "rater-1")
        expect(page.locator("h1")).to_contain_text("Needs review")
        follow(page, "Review 2 cases")
        assert page.locator("mark").count() == 2
        rule(page, "Pass")
        rule(page, "Pass")
        expect(page.locator("h1")).to_contain_text("Passed")
    replayed = elsewhere.report("gate", "--replay", first.name)
    assert (replayed["outcome"], replayed["decided_by"], replayed["calls"]) == ("pass", "people", 0)

    with serving(project) as link:
        page = enter(link, "rater-1")
        held = page.get_by_role("link", name="A release is held")
        expect(held).to_have_count(2)  # the first was reviewed in another folder
        held.first.click()
        follow(page, "Review 1 case")
        rule(page, "Fail")
        expect(page.locator("h1")).to_contain_text("Blocked")
    assert project.report("gate", "--replay", second, code=1)["outcome"] == "block"


PAIRS_AND_STEPS = """
[criteria.better]
question = "どちらの回答がより役に立ちますか？"
subject = "pair"

[criteria.needed]
question = "Was this call needed?"
subject = "step"
"""
PAGES = [
    "/",
    "/welcome",
    "/label",
    "/label/next?criterion=faithful&queue=informative&run=1",
    "/label/next?criterion=better&queue=random&run={pairs}",
    "/label/next?criterion=needed&queue=random&run={agent}",
    "/settle?view=judge&judge=faithful",
    "/outputs/6?criterion=faithful",
    "/outputs/{trajectory}",
    "/judges",
    "/judge?name=faithful&criterion=faithful",
    "/releases",
    "{held}",
    "{held}/1",
    "/production",
    "/runs",
    "/runs/{pairs}",
    "/people",
    "/no/such/page",
]


def test_every_page_is_accessible_and_fits_a_phone(locked, project, enter):
    project.write("kijun.toml", shop.CONFIG + PAIRS_AND_STEPS)
    long = {
        "input": "x" * 500,
        "output_a": "長い回答です。" * 300,
        "output_b": "a long answer " * 300,
    }
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Be brief. " * 100},
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": "I will look.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: no such order"},
    ]
    for name, row in {"pairs": long, "agent": {"messages": messages}}.items():
        given = project.write(f"{name}.jsonl", [{"id": "i" * 100} | row])
        project.run("add", "outputs", given, "--run", name)
    shop.hold(project, "candidate")
    for day in (1, 2):
        traffic = project.write("traffic.jsonl", shop.answers(20 + day))
        project.run("monitor", traffic, "--at", f"2026-12-0{day}", "--product-version", day)
    project.run("token", "add", "rater-2")

    with serving(project) as link:
        page = enter(link, "rater-1")
        held = page.get_by_role("link", name="A release is held").get_attribute("href")
        page.goto("/runs")
        pairs, agent = (number(page, name) for name in ("pairs", "agent"))
        page.goto(f"/runs/{agent}")
        known = {"held": held, "pairs": pairs, "agent": agent, "trajectory": number(page, "iii")}
        found = {}
        for path, language in zip(PAGES, cycle(["en", "ja"])):
            page.set_extra_http_headers({"Accept-Language": language})
            assert page.goto(path.format(**known)).ok != (path == PAGES[-1]), path
            assert page.locator("html").get_attribute("lang") == language
            found[path] = violations(page)
        assert found == {path: [] for path in PAGES}

        follow(page, "Light")
        page.goto("/runs")
        assert page.evaluate("getComputedStyle(document.body).colorScheme") == "light"


def number(page, name):
    return page.get_by_role("link", name=name).get_attribute("href").rpartition("/")[2]


READ = """async ([path, selector]) => {
    const page = new DOMParser().parseFromString(await (await fetch(path)).text(), "text/html");
    return [...page.querySelectorAll(selector)].map((part) => part.textContent);
}"""


def test_outputs_stay_text_in_every_page(project, enter):
    lines = shared("inputs/outputs-that-stay-text.jsonl").read_text(encoding="utf-8").split("\n")
    rows = [json.loads(line) for line in lines if line]
    config = (
        '[criteria.ok]\nquestion = "Fine?"\n[judges.ok]\ncall = "echo:judge"\nsees = ["output"]'
    )
    project.write("kijun.toml", config)
    project.write(
        "echo.py",
        "def judge(output): return {'verdict': output == '-' or 'review', 'reason': output}",
    )
    project.run("add", "outputs", project.write("new.jsonl", rows), "--run", "new")
    old = project.write("old.jsonl", [row | {"output": "-"} for row in rows])
    project.run("compare", old, "new", "--bundle", "bundle.json", code=None)
    labels = [{"id": row["id"], "label": "fail", "reason": row["output"]} for row in rows]
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "new")
    project.run("calibrate", code=None)
    texts = sorted(visible(row["output"]) for row in rows)

    with serving(project, "--bundle", "bundle.json") as link:
        page = enter(link, "rater-1")

        def read(path, selector):
            """As Chromium parses it. Markup that got through would lose its tags here."""
            return page.evaluate(READ, [path, selector])

        labelled, opened, reviewed = [], [], []
        page.goto("/label/next?criterion=ok&queue=random&run=1")
        for n in range(1, len(rows) + 1):
            labelled += page.locator(".answer .quote").all_text_contents()
            assert page.title() == "Label · Kijun"
            press(page, "f")
            opened += set(read(f"/outputs/{n}", ".answer .quote, .ratings .quote"))
            reviewed += set(read(f"/releases/bundle/{n}", ".side:last-child .quote"))
        assert sorted(labelled) == sorted(opened) == sorted(reviewed) == texts
        in_a_line = sorted(text.replace("\n", " ") for text in texts)
        assert sorted(read("/runs/1", ".wide .gist")) == in_a_line
        cell = "/settle?view=cell&judge=ok&human=fail&said=review"
        assert sorted(read(cell, ".said .gist")) == texts

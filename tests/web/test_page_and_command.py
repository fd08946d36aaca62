"""In Chromium, each page says what the command says. One browser and one server serve all."""

import json
import re
import shlex
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect

from kijun.core.workspace import Workspace
from kijun.web.app import create_app
from kijun.web.site import Site
from support import shop
from support.browser import chromium, violations
from support.stores import row_counts

JUDGE = "/judge?name=faithful&criterion=faithful"


class Server:
    """Serves whichever project was opened last."""

    def __init__(self, browser, address):
        self.browser, self.address = browser, address

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)

    def open(self, project):
        self.site = Site(Workspace.find(project.root), self.address, None)
        self.app = create_app(self.site)
        return self.enter("rater-1")

    def enter(self, name):
        page = self.browser.new_context(base_url=self.address).new_page()
        page.context.add_cookies([{"name": "kijun_name", "value": name, "url": self.address}])
        page.goto(self.site.link)
        return page

    def read(self, page, path):
        """The page's text, once its figures have been counted."""
        assert self.site.labelling().summaries(60)[1]
        assert page.goto(path).ok
        return page.locator("main").inner_text()


@pytest.fixture(scope="module")
def running():
    with chromium() as browser, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = Server(browser, f"http://127.0.0.1:{listener.getsockname()[1]}")
        serving = uvicorn.Server(uvicorn.Config(server, lifespan="off", log_config=None, ws="none"))
        thread = threading.Thread(target=serving.run, args=([listener],), daemon=True)
        thread.start()
        yield server
        serving.should_exit = True
        thread.join()


@pytest.fixture
def server(running):
    yield running
    for context in running.browser.contexts:
        context.close()


def click(page, name, role="button"):
    with page.expect_navigation() as went:
        page.get_by_role(role, name=name).first.click()
    return went.value.status


def decide(page, button, reason):
    page.get_by_label("Reason").fill(reason)
    return click(page, button)


def rule(page, candidate):
    page.get_by_role("group", name="Baseline").get_by_label("Pass").check()
    page.get_by_role("group", name="Candidate").get_by_label(candidate).check()
    return decide(page, "Rule as", "Read against the policy.")


def newest(page):
    page.goto("/releases")
    page.goto(page.locator("td.name a").first.get_attribute("href"))
    return page.url


def outcome(project, *args):
    return project.report("gate", *args, code=None)["outcome"]


def says_what_calibrate_says(server, page, project, name):
    found = project.report("calibrate", "--judge", name, code=None)["judges"][name]
    text = server.read(page, f"/judge?name={name}&criterion=faithful")
    assert all(reason.replace("`", "") in text for reason in found["reasons"])
    assert ("Within its limits" in text) == (found["verdict"] == "accepted")
    assert sum(map(int, page.locator(".confusion tbody td").all_inner_texts())) == found["labelled"]
    return found


def send(project, day, wrong=lambda n: 0):
    traffic = project.write("traffic.jsonl", shop.answers(60 + day, wrong))
    return project.report("monitor", traffic, "--at", f"2026-12-{day:02}", code=None)


def test_missing_rows_and_missed_failures_count_as_in_calibrate(server, locked):
    truths = shop.labels(shop.golden(120))
    given = [row for n, row in enumerate(truths) if n % 5]  # it lacks half of the failures
    rows = locked.write("other.jsonl", [{"id": r["id"], "label": r["label"]} for r in given])
    locked.run("add", "verdicts", rows, "--run", "golden", "--judge", "other")
    page = server.open(locked)
    assert says_what_calibrate_says(server, page, locked, "other")["verdict"] == "recalibrate"
    locked.write("kijun.toml", shop.CONFIG.replace("anchors = 60", "anchors = 60\nmax_missed = 0"))
    found = says_what_calibrate_says(server, page, locked, "faithful")
    assert found["reasons"] == [found["limits"]["max_missed"]["reason"]]


def test_a_purged_case_leaves_the_figures(server, project):
    shop.start(project, 40, labelled=40)
    page = server.open(project)
    assert says_what_calibrate_says(server, page, project, "faithful")["labelled"] == 40
    project.run("db", "purge", "--case", "case-005")
    assert says_what_calibrate_says(server, page, project, "faithful")["labelled"] == 39


def loosen(project):
    project.write("kijun.toml", shop.CONFIG.replace("anchors = 60", "anchors = 60\nmax_flip = 0.5"))
    return "max_flip went from"


def edit_code(project):
    project.write("judges.py", shop.JUDGES.replace("<= 1", "<= 2"))
    return "its code changed in judges.py"


def expire(project):
    lock = json.loads((project.root / "kijun.lock").read_text())
    lock["judges"]["faithful"]["accepted"] = "2020-01-01T00:00:00Z"
    project.write("kijun.lock", json.dumps(lock))
    return "it was locked on 2020-01-01"


def move(project):
    """As when a provider changes its model: the files are as they were locked."""
    send(project, 1)
    project.write("judges.py", shop.JUDGES.replace("<= 1", "<= 99"))
    assert send(project, 2)["cause"] == "judge"
    project.write("judges.py", shop.JUDGES)
    return "the judge moved from 2026-12-02"


@pytest.mark.parametrize("change", [loosen, edit_code, expire, move])
def test_no_badge_is_green_while_a_command_warns(server, locked, change):
    page = server.open(locked)
    assert "Gates releases" in server.read(page, "/judges")
    warning = change(locked)
    assert warning in server.read(page, JUDGE)
    expect(page.locator("h1 .good, .stat .badge.good")).to_have_count(0)
    for path in ("/", "/judges"):
        assert "Needs attention" in server.read(page, path)
        expect(page.locator("main .badge.good")).to_have_count(0)


def test_a_restored_judge_has_its_own_verdicts_and_number(server, locked):
    page = server.open(locked)
    strict = shop.JUDGES.replace("The policy's number", "Abandoned")
    locked.write("kijun.toml", shop.CONFIG.replace("every claim", "each claim"))
    locked.write("judges.py", strict)
    before = row_counts(server.site.labelling().store)
    assert "Not yet used in this store" in server.read(page, JUDGE)
    assert row_counts(server.site.labelling().store) == before
    locked.run("calibrate")
    locked.write("kijun.toml", shop.CONFIG)
    locked.write("judges.py", shop.JUDGES)
    text = server.read(page, "/outputs/1")
    assert "The policy's number" in text and "Abandoned" not in text
    server.read(page, JUDGE)
    expect(page.locator(".history > li", has_text="Current")).to_contain_text("Version 1")


def test_a_step_judge_marks_the_calls_that_score_counts(server, project):
    project.write(
        "kijun.toml",
        """
        criteria.needed = { question = "Was it needed?", subject = "step" }
        judges.needed.call = "steps:judge"
        agents.unnecessary = "needed"
        """,
    )
    project.write("steps.py", "def judge(**shown): return 'refund' not in str(shown)")
    messages = []
    for n, tool in enumerate(["find", "find", "refund"]):
        call = {"id": str(n), "type": "function", "function": {"name": tool, "arguments": "{}"}}
        messages += [{"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": str(n), "content": "Done."}]
    given = project.write("agent.jsonl", [{"id": "a", "messages": messages}])
    assert project.report("score", given, code=None)["agents"]["unnecessary_calls"] == 1
    page = server.open(project)
    server.read(page, "/outputs/1")
    expect(page.locator(".turn", has_text="Unnecessary")).to_contain_text(["calls refund"])
    expect(page.get_by_text("Unnecessary")).to_have_count(1)


def test_a_missed_period_raises_no_alarm_and_is_not_the_newest(server, locked):
    for day in (1, 2, 3, 5):
        send(locked, day)
    poor = (send(locked, day, lambda n: 30 * (n % 12 == 0)) for day in range(6, 20))
    alarm = next(report for report in poor if report["cause"] == "system")
    assert alarm["since"] == "2026-12-06" != alarm["period"]
    assert send(locked, 4)["cause"] == "noise"
    page = server.open(locked)
    server.read(page, "/")
    expect(page.locator(".task", has_text="The system changed")).to_contain_text(alarm["period"])
    page.set_viewport_size({"width": 360, "height": 700})
    server.read(page, "/production")
    expect(page.locator(".pin")).to_contain_text(["2026-12-06: The system changed"])
    expect(page.locator(".pin")).to_have_count(1)
    right = max(dot.bounding_box()["x"] for dot in page.locator(".chart .dot").all())
    assert 0 < right < 360


def test_a_stale_approval_is_a_conflict_and_a_review_can_be_withdrawn(server, locked):
    bundle = shop.hold(locked, "candidate")
    first = server.open(locked)
    second = server.enter("rater-2")
    second.goto(address := newest(first))
    decide(first, "Reject", "The numbers are wrong.")
    assert decide(second, "Approve", "It looks fine.") == 409
    expect(second.locator(".ratings").first).to_contain_text(re.compile("wrong.*fine", re.S))
    assert outcome(locked, "--replay", bundle) == "block"

    assert click(second, "Approve") == 200  # having read it; the reason was kept
    expect(second.locator("#reviews li")).to_contain_text(["Counts", "No longer counts"])
    assert outcome(locked, "--replay", bundle) == "pass"
    expect(second.get_by_role("button", name="Withdraw")).to_have_count(1)  # only their own
    click(second, "Withdraw")
    assert outcome(locked, "--replay", bundle) == "block"
    first.goto(address)
    click(first, "Withdraw")
    expect(first.locator("h1")).to_contain_text("Needs review")
    assert outcome(locked, "--replay", bundle) == "human_review"


def test_a_candidate_has_one_present_state(server, locked):
    shop.hold(locked, "candidate")
    page, stale = server.open(locked), server.enter("rater-2")
    older = newest(page)
    decide(page, "Approve", "Both are fine.")
    stale.goto(older)
    assert outcome(locked, "candidate.jsonl") == "pass"
    assert "Release it" not in server.read(page, older)
    expect(page.locator("h1")).to_contain_text("Decided again")
    assert "Release it" in server.read(page, newest(page))
    loosen(locked)  # for which a new gate would hold it
    assert "Release it" not in server.read(page, page.url)
    assert server.read(page, "/releases").count("Out of date") == 1
    locked.write("kijun.toml", shop.CONFIG)
    decide(stale, "Reject", "On second thoughts.")
    assert stale.url == newest(page) != older
    expect(page.locator("h1")).to_contain_text("Blocked")
    assert outcome(locked, "candidate.jsonl") == "block"


def test_a_decision_against_a_replaced_baseline_cannot_be_approved(server, locked):
    shop.hold(locked, "candidate")
    page = server.open(locked)
    newest(page)
    other = locked.write("other.jsonl", shop.answers(200, lambda n: n == 8))
    locked.run("lock", "--baseline", other, "--keep-judges", "--reason", "A hot fix went out.")
    assert decide(page, "Approve", "Both are fine.") == 409
    expect(page.locator("h1")).to_contain_text("Out of date")
    assert "Release it" not in page.locator("main").inner_text()
    assert outcome(locked, "candidate.jsonl") == "human_review"
    newest(page)
    assert server.read(page, "/").count("A release is held") == 1


def test_unread_cases_say_so_and_rulings_say_which_counts(server, locked):
    shop.hold(locked, "candidate", wrong=(3, 23, 43))
    page, stale = server.open(locked), server.enter("rater-2")
    stale.goto(f"{(address := newest(page))}/1")
    click(page, "Review 3 cases", "link")
    rule(page, "Fail")
    expect(page.locator("h1")).to_contain_text("Blocked")
    cases = page.locator("table", has_text="Status").last.locator("tbody tr")
    expect(cases).to_contain_text(["Settled", "Not reviewed", "Not reviewed"])
    expect(page.locator(".next")).to_contain_text("Fix what failed")

    assert rule(stale, "Pass") == 409
    expect(stale.get_by_text("Ruling by rater-1")).to_have_count(2)
    assert click(stale, "Rule as") == 200
    page.goto(address)
    past = [" ".join(text.split()) for text in page.locator("#reviews li").all_inner_texts()]
    assert [
        re.search("(rater-.).*(Baseline|Candidate).*(Counts|No longer)", p).groups() for p in past
    ] == [
        ("rater-2", "Candidate", "Counts"),
        ("rater-2", "Baseline", "Counts"),
        ("rater-1", "Candidate", "No longer"),
        ("rater-1", "Baseline", "No longer"),
    ]


def test_a_hold_for_missing_cases_shows_the_way_on_and_downloads(server, locked):
    short = locked.write("short.jsonl", shop.answers(150, lambda n: 30 * (n == 3)))
    assert outcome(locked, short) == "human_review"
    page = server.open(locked)
    newest(page)
    expect(page.locator(".next")).to_contain_text("Add the missing cases")
    for name, language, words in (("English", "en", "Add the missing"), ("日本語", "ja", "ケース")):
        with page.expect_download() as saved:
            page.get_by_role("link", name=f"{name} (HTML)").click()
        text = saved.value.path().read_text(encoding="utf-8")
        assert f'lang="{language}"' in text and words in text
        assert "<style>" in text and not re.search("<link|<script|src=", text)
    assert page.reload().ok and page.locator("html").get_attribute("lang") == "en"


def test_a_held_case_shows_every_column_that_the_judge_saw(server, project):
    project.write(
        "kijun.toml",
        """
        criteria.faithful.question = "Is the summary true to the document?"
        judges.faithful = { call = "unsure:judge", sees = ["document", "output"] }
        """,
    )
    project.write("unsure.py", "def judge(**shown): return 'review'")
    for name in ("old", "new"):
        rows = [{"id": n, "document": "The ferry leaves at six.", "output": name} for n in range(8)]
        project.write(f"{name}.jsonl", rows)
    project.run("compare", "old.jsonl", "new.jsonl", code=4)
    project.write("kijun.toml", 'criteria.faithful.question = "?"')  # the evidence alone tells
    page = server.open(project)
    assert "The ferry leaves at six." in server.read(page, f"{newest(page)}/1")


def test_the_overview_leads_a_new_project_to_its_first_gate(server, project):
    ungated = re.sub(r"\[gate.faithful\][^\n]*\n.*\n.*\n", "", shop.CONFIG)
    project.write("kijun.toml", ungated.partition("[judges")[0])
    project.write("faithful.md", shop.RUBRIC)
    project.write("judges.py", shop.JUDGES)
    file, page = project.write("golden.jsonl", shop.golden(120)), server.open(project)

    def step(title):
        assert "Nothing is waiting" not in server.read(page, "/")
        expect(page.locator("#next-step h2")).to_have_text(title)
        for command in page.locator("#next-step .command").all_inner_texts():
            words = shlex.split(command)[1:]
            project.run(*(file if word == "FILE" else word for word in words), code=None)
        return page.locator("#next-step").inner_text()

    def label(size):
        given = project.write("labels.jsonl", shop.labels(shop.golden(size)))
        project.run("add", "labels", given, "--run", "first")

    step("Add outputs")
    assert violations(page) == []
    step("Set up a judge")
    project.write("kijun.toml", ungated)
    step("Label some outputs")
    label(20)
    assert "kijun calibrate" in step("Measure the judge against people")
    assert "kijun calibrate" not in step("Measure the judge against people")  # it needs labels
    label(120)
    step("Measure the judge against people")
    line = re.search(r"\[gate.*?\]", step("Let the judge gate releases"))[0]
    project.write("kijun.toml", f"{ungated}\n{line}\n")
    step("Lock the judge and a baseline")
    step("Gate a release")
    assert "Passed" in server.read(page, "/")
    expect(page.locator("#next-step")).to_have_count(0)

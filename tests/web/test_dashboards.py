import re

import pytest

from support import shop
from support.web import App, links


@pytest.fixture
def admin(locked):
    return App(locked).person("rater-1", "admin")


def newest_release(admin):
    return links(admin.read("/releases"), "/releases/")[0]


def english_in(page):
    """Runs of English words in what the app itself says."""
    prose = re.sub(r"<code>.*?</code>|<[^>]+>", "|", page.partition("<main")[2])
    return re.findall(r"[A-Za-z]+(?: [a-z]+){2,}", prose)


def test_a_judge_gates_until_it_is_edited_and_its_history_shows_the_edit(admin, project):
    page = admin.read("/judge", name="faithful", criterion="faithful")
    assert "Gates releases" in page and "The same every time" in page and "More polite" in page
    project.write("kijun.toml", shop.CONFIG.replace("every claim", "each claim"))
    page = admin.read("/judge", name="faithful", criterion="faithful")
    assert "its question changed" in page and "measured on an earlier version" in page
    assert "<del>- Is every claim" in page and "<ins>+ Is each claim" in page
    project.run("probe", "--size", 5, code=None)
    assert "earlier version" not in admin.read("/judge", name="faithful", criterion="faithful")


def test_approval_passes_that_candidate_and_no_other(admin, project):
    first = shop.hold(project, "first")
    release = newest_release(admin)
    admin.submit(release, status=400, decision="approve", reason="")
    assert "People passed it" in admin.submit(release, decision="approve", reason="Both are fine.")
    assert "by people" in admin.read("/releases")
    assert "rater-1" in project.report("gate", "--replay", first)["summary"]
    shop.hold(project, "second", wrong=[23])
    release = newest_release(admin)
    assert "People blocked it" in admin.submit(release, decision="reject", reason="It is wrong.")


def test_a_ruling_lands_only_on_the_case_that_was_read(admin, project):
    shop.hold(project, "candidate")
    release, ruling = newest_release(admin), {"label-1": "pass", "reason": "Fine."}
    page = admin.read(f"{release}/1")
    admin.submit(f"{release}/2", page, 409, **ruling)
    admin.submit(f"{release}/1", page, 400, reason="No verdict.")
    admin.read(f"{release}/3", 404)
    assert not (project.root / "evals/reviews.jsonl").exists()
    assert "Case 2 of 2" in admin.submit(f"{release}/1", page, **ruling)
    assert "Ruling by rater-1" in admin.read(f"{release}/1")


def test_a_blocked_release_cannot_be_approved(admin, project):
    project.run("gate", project.write("bad.jsonl", shop.answers(200, lambda n: 30)), code=1)
    release = newest_release(admin)
    assert "Approve" not in admin.read(release)
    admin.submit(release, status=404, decision="approve", reason="Please.")


def test_production_marks_the_version_and_the_alarm_and_feeds_its_queue(admin, project):
    for day, version in enumerate("1122", 1):
        rows = shop.answers(100 + day, lambda n, v=version: 30 * (v == "2" and n % 2))
        period = "--at", f"2026-12-0{day}", "--product-version", version
        project.run("monitor", project.write("traffic.jsonl", rows), *period, code=None)
    page = admin.read("/production")
    assert "2026-12-03: product 2" in page and re.search(r"-0[34]: The system changed", page)
    assert "Fail" in admin.read(links(page, "/outputs/")[0])
    assert english_in(admin.read("/production", lang="ja")) == []
    flagged = next(link for link in links(admin.read("/label")) if "queue=production" in link)
    admin.answer(admin.read(flagged), label="fail")
    app = App(project)
    queued = app.site.labelling().store.queues.frame()  # the flagged, and the random sample
    assert app.labels()["output", "queue"].row(-1) in queued["output", "queue"].rows()
    failed, count = re.search(r'href="([^"]+)">Failed by faithful: (\d+)', page).groups()
    assert f"Outputs that match: {count} of" in admin.read(f"{failed}&lang=en")


def test_each_reader_gets_a_decision_in_their_language_and_an_approvers_own_words(admin, project):
    shop.hold(project, "candidate")
    release, reason = newest_release(admin), "No case needs an expert."
    admin.read(release, lang="ja")
    japanese = admin.submit(release, decision="approve", reason=reason)
    assert "人による判断" in japanese and reason in japanese
    english = admin.read(release, lang="en")
    fresh = App(project).person("rater-1", "admin")  # its server has had no Japanese reader
    assert fresh.read(release, lang="en") == english


def test_the_apps_own_pages_and_errors_read_in_japanese(admin):
    for path in ("/", "/judges", "/releases", "/runs", "/people", "/settle", "/welcome"):
        assert english_in(admin.read(path, lang="ja")) == [], path
    assert "ページが存在しない" in admin.read("/runs/99", 404)


def test_a_decision_reads_in_japanese(admin, project):
    shop.hold(project, "candidate")
    assert english_in(admin.read(newest_release(admin)))
    assert english_in(admin.read(newest_release(admin), lang="ja")) == []


HEAD_TO_HEAD = """
    criteria.better = { question = "Which is better?", subject = "pair" }
    judges.better = { call = "unsure:judge", sees = ["output_a", "output_b"] }
"""
BY_STEP = """
    criteria.needed = { question = "Was it needed?", subject = "step" }
    judges.needed = { call = "unsure:judge" }
"""


def held_by_an_unsure_judge(project, config, old, new):
    project.write("kijun.toml", config)
    project.write("unsure.py", "def judge(**shown): return 'review'")
    runs = {"old.jsonl": old, "new.jsonl": new}
    sides = [project.write(name, [row | {"id": n} for n in range(8)]) for name, row in runs.items()]
    project.run("compare", *sides, "--bundle", "bundle.json", code=4)
    admin = App(project).person("rater-1", "admin")
    return admin, f"{newest_release(admin)}/1"


def rulings(project):
    reviews = project.report("gate", "--replay", "bundle.json", code=None)["reviews"]
    return [(review["step"], review["label"]) for review in reviews]


def test_head_to_head_a_ruling_names_the_better_side(project):
    sides = {"output": "the old words"}, {"output": "something new"}
    admin, case = held_by_an_unsure_judge(project, HEAD_TO_HEAD, *sides)
    page = admin.read(case)
    assert re.search("Baseline.*?the old words.*?Candidate.*?something new", page, re.DOTALL)
    better = re.search(r'value="(\w+)" required>The candidate is better', page)[1]
    admin.submit(case, page, **{"label-0": better, "reason": "It is clearer."})
    assert rulings(project) == [(0, "B")]


def test_each_step_of_a_held_trajectory_gets_its_own_ruling(project):
    def agent(*tools):
        calls = [{"id": t, "type": "function", "function": {"name": t}} for t in tools]
        return {"messages": [{"role": "assistant", "tool_calls": calls}]}

    admin, case = held_by_an_unsure_judge(project, BY_STEP, agent("find"), agent("find", "refund"))
    page = admin.read(case)
    assert re.findall(r"Your ruling · (\w+) · Step (\d)", page) == [
        ("Baseline", "1"),
        ("Candidate", "1"),
        ("Candidate", "2"),
    ]
    admin.submit(case, page, **{"label-2": "fail", "reason": "No one asked for a refund."})
    assert rulings(project) == [(2, "fail")]


def test_a_sample_that_tests_the_judges_taste_is_reviewed_blind(project):
    project.write("kijun.toml", 'criteria.ok.question = "Fine?"\njudges.ok.call = "vain:judge"')
    project.write("vain.py", "def judge(**shown): return len(shown['output']) > 100")
    runs = {"old.jsonl": "No.", "new.jsonl": "No, and thank you for asking. " * 9}
    sides = [project.write(f, [{"id": n, "output": t} for n in range(60)]) for f, t in runs.items()]
    project.run("compare", *sides, code=4)
    admin = App(project).person("rater-1", "admin")
    case = f"{newest_release(admin)}/1"
    page = admin.read(case)
    assert "Random sample" in page and "badge good" not in page and "badge bad" not in page
    admin.submit(case, page, **{"label-0": "fail", "label-1": "fail", "reason": "Both refuse."})
    assert "badge good" in admin.read(case)


def test_every_anchor_that_turned_opens(admin, project):
    project.write("judges.py", "def faithful(input, context, output): return True")
    traffic = project.write("traffic.jsonl", shop.answers(30))
    anchors = project.report("monitor", traffic, code=None)["judges"]["faithful"]["anchors"]
    opened = links(admin.read("/production"), "/outputs/")
    assert len(opened) == anchors["now_pass"] > 10
    assert "Pass" in admin.read(opened[-1])


def test_a_slice_opens_the_judges_errors_in_it(admin, project):
    rows = shop.answers(6, lambda n: 1, language="fr")
    project.run("add", "outputs", project.write("fr.jsonl", rows), "--run", "fr")
    project.run("add", "labels", project.write("labels.jsonl", shop.labels(rows)), "--run", "fr")
    slices = project.report("calibrate", code=None)["judges"]["faithful"]["slices"]
    errors = sum(found["rate"]["count"] for found in slices if found["value"] == "fr")
    app = App(project)
    app.count()
    viewer = app.person("viewer-1", "viewer")
    page = viewer.read("/judge", name="faithful", criterion="faithful")
    [french] = [link for link in links(page, "/settle") if "value=fr" in link]
    assert len(links(viewer.read(french), "/outputs/")) == errors > 0
    app.person("rater-2").read(french, 404)

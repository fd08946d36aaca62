import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from kijun.features.labelling.queues import MOST_SKIPPED
from support import shop
from support.stores import store_url  # noqa: F401
from support.web import App, hidden, links

OTHERS = """
[criteria.better]
question = "Which is better?"
subject = "pair"

[criteria.needed]
question = "Was this call needed?"
subject = "step"

[criteria.helpful]
question = "How helpful is it?"
scale = [1, 2, 3]
"""


@pytest.fixture
def app(project):
    shop.start(project, 20, config=shop.CONFIG + OTHERS)
    return App(project)


def add(project, name, rows):
    project.run("add", "outputs", project.write(f"{name}.jsonl", rows), "--run", name)


def key(page):
    return int(hidden(page).get("output", 0))


def called(number, tool):
    call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": f"what {tool} found"},
    ]


def test_labelling_is_blind(project):
    shop.start(project, 20, labelled=20)
    project.run("calibrate", code=None)
    app = App(project)
    rater, admin = app.person("rater-2"), app.person("rater-3", "admin")
    pages = [person.ask(queue) for person in (rater, admin) for queue in ("random", "informative")]
    for page in [*pages, rater.read("/label")]:
        assert not re.search("zeta-large|golden|case-0|rater-1|number is|badge", page)
    assert "Tone and length do not count." in pages[0]


def test_a_label_keeps_its_person_note_and_queue(app, project):
    project.run("score", "golden")
    app.count()
    rater = app.person("rater-1")
    rater.answer(rater.ask("random"), label="pass", note="問題なし\r\n=1+1")
    rater.answer(rater.ask("informative"), label="fail")
    assert app.labels()["rater", "label", "reason", "queue"].rows() == [
        ("rater-1", "pass", "問題なし\n=1+1", "random"),
        ("rater-1", "fail", None, "informative"),
    ]


def test_a_label_on_what_the_draw_did_not_offer_is_not_random(app):
    rater = app.person("rater-1")
    page = rater.ask()
    rater.answer(page, output=key(page) % 20 + 1, label="pass")
    assert app.labels()["queue"].to_list() == ["curated"]


def test_skip_moves_on_and_undo_takes_back_skips_and_labels(app):
    rater = app.person("rater-1")
    first = rater.ask()
    assert key(rater.ask()) == key(first)
    second = rater.answer(first, label="pass")
    rater.answer(first, label="pass")  # the same form, sent twice
    third = rater.answer(second, action="skip")
    assert len({key(first), key(second), key(third)}) == 3 and app.labels().height == 1
    assert key(rater.answer(third, action="undo")) == key(second)
    assert key(rater.answer(second, action="undo")) == key(first)
    assert app.labels().is_empty()


def test_a_random_sample_cannot_shed_its_hard_cases(app):
    rater = app.person("rater-1")
    pages = [rater.ask()]
    for _ in range(MOST_SKIPPED + 1):
        pages.append(rater.answer(pages[-1], action="skip"))
    assert key(pages[-1]) == key(pages[0])


def test_people_labelling_at_once_lose_nothing(store_url, app):  # noqa: F811
    def work(person):
        page, given = person.ask(), []
        while key(page):
            given.append(key(page))
            page = person.answer(page, label="pass")
        assert "This queue is done" in page
        return given

    names = ["rater-1", "rater-2", "rater-3"]
    with ThreadPoolExecutor() as pool:
        given = list(pool.map(work, [app.person(name) for name in names]))
    assert all(sorted(keys) == list(range(1, 21)) for keys in given)
    assert sorted(app.labels()["rater", "output"].rows()) == [
        (name, key) for name in names for key in range(1, 21)
    ]


def test_work_is_shared_out_but_some_goes_to_both(app):
    people = [app.person("rater-1"), app.person("rater-2")]
    for person in people * 6:
        person.answer(person.ask(), label="pass")
    assert sorted(app.labels()["output"].value_counts()["count"]) == [1] * 8 + [2] * 2


def test_pairs_come_in_either_order_and_are_stored_as_the_output_chosen(app, project):
    pair = {
        "output_a": "the worse",
        "output_b": "the better",
        "system_a": "zeta",
        "system_b": "eta",
    }
    add(project, "pairs", [{"id": n, "input": f"Q{n}"} | pair for n in range(16)])
    rater, chosen = app.person("rater-1"), set()
    page = rater.ask(criterion="better", run=2)
    while key(page):
        assert "zeta" not in page
        place = "1" if page.index("the better") < page.index("the worse") else "2"
        chosen.add(place)
        page = rater.answer(page, label=place)
    assert chosen == {"1", "2"}
    assert app.labels()["label"].to_list() == ["B"] * 16


def test_a_step_is_shown_without_what_came_after_it(app, project):
    asked = {"role": "user", "content": "Cancel it."}
    messages = [asked, *called(1, "lookup"), *called(2, "lookup"), *called(3, "cancel_order")]
    add(project, "agent", [{"id": "a", "messages": messages}])
    rater = app.person("rater-1")
    page = rater.ask(criterion="needed", run=2)
    assert "calls lookup" in page and "lookup found" not in page and "cancel_order" not in page
    page = rater.answer(page, label="pass")
    assert "lookup found" in page and "Unnecessary" not in page
    rater.answer(page, label="fail")
    assert app.labels()["step", "label"].rows() == [(1, "pass"), (2, "fail")]
    assert "cancel_order" not in rater.read("/outputs/21", criterion="needed", step=2)
    whole = app.person("rater-2", "admin").read("/outputs/21")
    assert "cancel_order found" in whole and whole.count("Unnecessary") == 1


def test_a_scale_is_labelled_by_its_own_numbers(app):
    rater = app.person("rater-1")
    page = rater.ask(criterion="helpful")
    assert re.findall(r'name="label" value="(\d)" aria-keyshortcuts="\1"', page) == ["1", "2", "3"]
    rater.answer(page, label="3")
    assert app.labels()["criterion", "label"].rows() == [("helpful", "3")]


def test_progress_is_what_calibrate_asks_for(project):
    rows = shop.start(project, 40, labelled=5)
    project.run("score", "golden")
    app = App(project)
    rater = app.person("rater-1")

    def needed():
        more = project.report("calibrate", code=4)["judges"]["faithful"]["needed"]["fail"]
        app.count()
        assert f"{more} more failures needed" in rater.read("/label/progress", criterion="faithful")
        return more

    before = needed()
    assert shop.labels(rows)[10]["label"] == "fail"
    rater.answer(rater.ask(), output=11, label="fail")
    assert needed() == before - 1


def test_the_informative_queue_starts_where_judges_differ(app, project):
    verdicts = [
        {"id": f"case-{n:03}", "judge": judge, "label": judge == "one" or n != 7}
        for n in range(10)
        for judge in ("one", "two")
    ]
    given = project.write("verdicts.jsonl", verdicts)
    project.run("add", "verdicts", given, "--run", "golden", "--criterion", "faithful")
    app.count()
    rater = app.person("rater-1")
    page, keys = rater.ask("informative"), []
    while key(page):
        keys.append(key(page))
        page = rater.answer(page, label="pass")
    assert keys[0] == 8 and sorted(keys[10:]) == list(range(11, 21))


def test_a_purged_run_is_no_longer_offered_or_shown(app, project):
    admin = app.person("rater-1", "admin")
    page = admin.ask()
    project.run("db", "purge", "--run", "golden")
    admin.answer(page, status=404, label="pass")
    assert not key(admin.ask()) and not links(admin.read("/label"), "/label/next")
    admin.read("/outputs/1", 404)


def test_a_ruling_settles_a_dispute_keeps_the_labels_and_can_be_withdrawn(project):
    rows = shop.start(project, 10, labelled=10)
    other = [{"id": rows[n]["id"], "label": "fail", "rater": "rater-2"} for n in (2, 3)]
    project.run("add", "labels", project.write("other.jsonl", other), "--run", "golden")
    app = App(project)
    admin = app.person("rater-3", "admin")

    def false_accepts():
        return project.report("calibrate", code=None)["judges"]["faithful"]["false_accept"]["count"]

    before = false_accepts()
    app.count()
    first, second = links(admin.read("/settle"), "/outputs")
    following = admin.submit("/outputs/3", admin.read(first), label="pass", reason="It is right.")
    assert "case-003" in following
    assert links(admin.read("/settle"), "/outputs") == [second]
    assert false_accepts() == before - 1
    assert app.labels().filter(output=3)["rater", "label", "ruling", "reason"].rows() == [
        ("rater-1", "pass", False, None),
        ("rater-2", "fail", False, None),
        ("rater-3", "pass", True, "It is right."),
    ]
    admin.submit("/outputs/3", admin.read(first), action="withdraw")
    assert false_accepts() == before


def test_the_confusion_table_leads_to_its_rows(project):
    shop.start(project, 20, labelled=20)
    found = project.report("calibrate", code=None)["judges"]["faithful"]
    admin = App(project).person("rater-1", "admin")
    page = admin.read("/judge", name="faithful", criterion="faithful")
    assert "Observed only" in page and f"{found['kappa']['value']:.2f}" in page
    missed = next(link for link in links(page, "/settle") if "human=fail&said=pass" in link)
    assert re.findall(r"case-\d+", admin.read(missed)) == ["case-005"]

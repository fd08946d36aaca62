import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import kijun
from benchmarks.rank import ranges_hold
from support.web import App

CASES = 200
CONFIG = """
slices = ["topic"]
[criteria.correct]
question = "Is it correct?"
[judges.correct]
call = "marks:judge"
sees = ["output"]
"""
JUDGE = "def judge(output): return None if 'odd' in output else 'wrong' not in output"


def system(name, wrong, cost, texts=None):
    """A system that is wrong on its first cases. `texts` replaces some of its answers."""
    return [
        {
            "id": f"{name}-{i}",
            "case_id": f"c{i}",
            "system": name,
            "input": f"Question {i}?",
            "output": (texts or {}).get(i, f"{name} {i} {'wrong' if i < wrong else 'right'} {i}."),
            "topic": "hard" if i < 100 else "easy",
            "latency_ms": 100 + i,
            "cost": cost,
        }
        for i in range(CASES)
    ]


LARGE, SMALL, TINY = system("large", 20, 0.02), system("small", 21, 0.004), system("tiny", 80, 1e-4)


@pytest.fixture
def shop(project):
    project.write("kijun.toml", CONFIG)
    project.write("marks.py", JUDGE)
    return project


def ranked(project, rows, *args, code=0):
    return project.report("rank", project.write("all.jsonl", rows), *args, code=code)


def ranges(report, judge="correct"):
    return {name: (r["rank_low"], r["rank_high"]) for name, r in report["judges"][judge].items()}


def test_one_run_is_split_ranked_and_its_cheapest_good_system_named(shop):
    report = ranked(shop, TINY + LARGE + SMALL)
    assert ranges(report) == {"large": (1, 2), "small": (1, 2), "tiny": (3, 3)}
    assert (report["cheapest"], report["within_max_drop"]) == ("small", ["large", "small"])
    tiny = report["judges"]["correct"]["tiny"]
    exact = proportion_confint(120, CASES, method="beta")
    assert [tiny["score"][k] for k in ("value", "low", "high")] == pytest.approx([0.6, *exact])
    assert {v: s["value"] for v, s in tiny["slices"]["topic"].items()} == {"easy": 1, "hard": 0.2}
    assert [report["systems"]["tiny"][k] for k in ("latency_ms", "cost")] == [199.5, 1e-4]
    assert (report["calls"], shop.report("rank", "all.jsonl")["calls"]) == (600, 0)

    again = kijun.open(shop.root).rank(shop.root / "all.jsonl")
    for format in ("text", "markdown", "html"):
        assert "is the cheapest system" in again.render(format)
        assert "never measured against people" in again.render(format)
    assert again.render("html").count('<g class="mark') == 3
    assert "最も安いのは" in again.render(lang="ja")


def test_each_file_is_a_system_even_where_their_names_are_alike(shop):
    shop.write("a/out.jsonl", LARGE), shop.write("b/out.jsonl", TINY)
    report = shop.report("rank", "a/out.jsonl", "b/out.jsonl")
    assert ranges(report) == {"a/out.jsonl": (1, 1), "b/out.jsonl": (2, 2)}


def twice(rows):
    return [row | {"id": f"{row['id']}-{n}", "trial": n} for row in rows for n in (1, 2)]


CHEAP = system("cheap", 60, 0.001)
FLATTERED = {
    "blank": system("cheap", 60, 0.001, dict.fromkeys(range(60), "")),
    "stock phrase": system("cheap", 0, 0.001, dict.fromkeys(range(CASES), "Thanks for asking.")),
    "no verdict": system("cheap", 60, 0.001, {i: f"cheap {i} odd {i}." for i in range(60)}),
    "missing cases": CHEAP[60:],
    "missing trials": twice(system("cheap", 0, 0.001))[:120:2] + twice(CHEAP)[120:],
    "other inputs": [row | {"input": f"Easy {row['id']}"} for row in system("cheap", 0, 0.001)],
    "a cost left out": [*system("cheap", 20, 0.001)[:-1], CHEAP[-1] | {"cost": None}],
}


@pytest.mark.parametrize("how", FLATTERED)
def test_a_system_is_not_named_for_what_it_left_out(shop, how):
    report = ranked(shop, LARGE + FLATTERED[how])
    assert report["cheapest"] != "cheap"
    assert how == "other inputs" or ranges(report)["large"][0] == 1


def test_a_blank_rival_does_not_keep_a_good_system_from_being_named(shop):
    mute = system("mute", 0, 0, dict.fromkeys(range(CASES), ""))
    report = ranked(shop, LARGE + SMALL + mute)
    assert (report["cheapest"], report["systems"]["mute"]["degenerate"]) == ("small", CASES)


def test_more_systems_to_pick_from_need_more_evidence(shop):
    near = system("near", 23, 0.001)
    assert ranked(shop, LARGE + near)["cheapest"] == "near"
    others = [row for n in range(6) for row in system(f"poor{n}", 150, 1)]
    assert ranked(shop, LARGE + near + others)["cheapest"] == "large"
    assert "could show that `near` would do" in shop.run("rank", "all.jsonl").out


def test_a_recorded_judge_is_held_to_its_sensitivity_beside_peoples_labels(project):
    project.write("kijun.toml", '[criteria.correct]\nquestion = "Is it correct?"')
    rows = system("gpt-5", 60, 0.02) + system("llama", 63, 0.001)
    project.run("add", "outputs", project.write("all.jsonl", rows), "--run", "all")
    said = [{"id": r["id"], "judge": "gpt-4o", "label": "right" in r["output"]} for r in rows]
    project.run("add", "verdicts", project.write("said.jsonl", said), "--run", "all")
    assert project.report("rank", "all")["cheapest"] == "llama"

    def label(every):
        labels = [
            {"id": row["id"], "rater": "a", "label": row["label"] != (i % every == 0)}
            for i, row in enumerate(said)
        ]
        file = project.write("labels.jsonl", labels)
        project.run("add", "labels", file, "--run", "all", "--sample", "random")
        return project.report("rank", "all")

    report = label(14)
    assert report["basis"]["gpt-4o"]["margin"] < 0.045
    assert report["cheapest"] == "gpt-5"
    assert report["judges"]["gpt-4o"]["gpt-5"]["people"]["count"] == 135
    assert "same family of models as `gpt-5`," in project.run("rank", "all").out
    assert label(2)["cheapest"] is None
    assert "is not accepted" in project.run("rank", "all").out


def test_a_ranking_cut_short_names_nothing_and_resumes(shop):
    assert ranked(shop, LARGE + SMALL, "--max-calls", 250, code=4)["cheapest"] is None
    report = ranked(shop, LARGE + SMALL)
    assert (report["calls"], report["cheapest"]) == (150, "small")


def test_grades_count_by_their_place_and_bare_scores_need_a_threshold(project):
    project.write("kijun.toml", '[criteria.good]\nquestion = "Good?"\nscale = [1, 2, 3]')
    rows = [{"id": f"{s}{i}", "case_id": i, "system": s} for s in "ab" for i in range(40)]
    project.run("add", "outputs", project.write("ids.jsonl", rows), "--run", "all")
    said = [
        {"id": row["id"], "judge": judge} | verdict
        for row in rows
        for judge, verdict in {
            "grader": {"label": 3 if row["system"] == "a" else 2},
            "metric": {"score": 0.9 if row["system"] == "a" else 0.2},
        }.items()
    ]
    project.run("add", "verdicts", project.write("said.jsonl", said), "--run", "all")
    report = project.report("rank", "all")
    assert report["judges"]["grader"]["b"]["score"]["value"] == 0.5
    assert ranges(report, "grader") == ranges(report, "metric") == {"a": (1, 1), "b": (2, 2)}
    assert report["within_max_drop"] == []
    assert project.report("rank", "all", "--threshold", "metric=0.5")["within_max_drop"] == ["a"]


@pytest.mark.parametrize(
    ("rows", "args", "said"),
    [
        (LARGE, [], "needs 2 to 50 systems"),
        (LARGE + SMALL, ["all.jsonl", "all.jsonl"], "given twice"),
        (LARGE + SMALL, ["--max-drop", 5], "max_drop"),
        (LARGE[:9] + SMALL[9:], [], "no case in common"),
        ([*LARGE, *SMALL, TINY[0] | {"system": ""}], [], "names no system"),
    ],
)
def test_bad_input_is_refused(shop, rows, args, said):
    assert said in shop.refused("rank", shop.write("all.jsonl", rows), *args)


def test_the_page_shows_the_commands_ranking_and_asks_no_judge(shop):
    for name, rows in {"large": LARGE, "<b>small": SMALL}.items():
        shop.run("add", "outputs", shop.write("rows.jsonl", rows), "--run", name)
    viewer = (app := App(shop)).person("viewer-1", "viewer")
    assert "No judge has rated" in viewer.read("/rank", run=[1, 2])
    assert shop.report("rank", "large", "<b>small")["calls"] == 2 * CASES
    page = viewer.read("/rank", run=[1, 2])
    assert "<code>&lt;b&gt;small</code> is the cheapest" in page
    assert 'class="scatter"' in page
    viewer.read("/rank", 404, run=9)
    app.person("rater-1").read("/rank", 403)


def test_the_pages_ranking_follows_verdicts_that_are_stored_later(shop):
    for name, rows in {"large": LARGE, "small": SMALL}.items():
        shop.run("add", "outputs", shop.write("rows.jsonl", rows), "--run", name)
    viewer = App(shop).person("viewer-1", "viewer")
    shop.run("score", "large")
    assert "<code>small</code> is the cheapest" not in viewer.read("/rank", run=[1, 2])
    shop.run("score", "small")
    assert "<code>small</code> is the cheapest" in viewer.read("/rank", run=[1, 2])


def test_ranges_of_ranks_hold_together_among_equal_systems():
    random = np.random.default_rng(0)
    assert np.mean([ranges_hold(random, [0.8] * 4, 300, 1, 1)[0] for _ in range(300)]) >= 0.95

"""Which labels count toward accepting a judge, and for how much."""

import csv
import shutil

import pytest

from support import releases
from support.project import Folder
from support.web import App

CONFIG = """
[criteria.faithful]
question = "Is every claim supported by the context?"
[judges.faithful]
call = "judge:faithful"
sees = ["context", "output"]
[gate.faithful]
anchors = 40
"""
JUDGE = """
import re

def faithful(context, output):
    return re.search("[0-9]{3} days", output)[0] in context
"""


def rows(n=40, prefix="q"):
    """Every other answer states the wrong deadline."""
    return [
        {
            "id": f"{prefix}{i}",
            "context": f"Returns of {prefix} are accepted for {100 + 2 * i} days.",
            "output": f"You have {100 + 2 * i + i % 2} days.",
            "label": "fail" if i % 2 else "pass",
        }
        for i in range(n)
    ]


def copies():
    """One pass and one failure, each under 20 ids, and unlike only in what no judge sees."""
    unseen = ({"id": f"copy{n}", "latency_ms": n, "traceId": f"t{n}"} for n in range(40))
    return [row | more for row, more in zip(rows(2) * 20, unseen, strict=True)]


def in_conversations(size, column="conversation_id"):
    ordered = sorted(rows(), key=lambda row: row["label"])
    return [row | {column: f"c{i // size}"} for i, row in enumerate(ordered)]


def add(project, labelled, run="v1"):
    project.write("kijun.toml", CONFIG)
    project.write("judge.py", JUDGE)
    outputs = [{k: v for k, v in row.items() if k != "label"} for row in labelled]
    project.run("add", "outputs", project.write(f"../{run}.jsonl", outputs), "--run", run)
    project.run("add", "labels", project.write("../labels.jsonl", labelled), "--run", run)


def calibrated(project, *args, code=0):
    return project.report("calibrate", *args, code=code)["judges"]["faithful"]


def locked(project, *args, code=0):
    report = project.report("lock", "--baseline", "../v1.jsonl", *args, code=code)
    return report["judges"]["faithful"]


def as_table(project, labelled, *args, code):
    table = project.write("../table.jsonl", [row | {"judge": row["label"]} for row in labelled])
    flags = ["--human", "label", "--judge", "judge"]
    return project.report("calibrate", table, *flags, *args, code=code)["judges"]["judge"]


def clone_of(project):
    root = project.root.with_name("clone")
    return Folder(shutil.copytree(project.root, root, ignore=shutil.ignore_patterns(".kijun")))


def test_copies_count_once_toward_acceptance(project):
    add(project, [row | {"remark": f"Seen by {row['id']}."} for row in copies()])
    for found in calibrated(project, code=4), locked(project, code=4)["calibration"]:
        assert (found["verdict"], found["labelled"], found["copies"]) == ("need_labels", 2, 38)
    assert "Duplicates left out: 38." in project.run("calibrate", code=4).out


def test_copies_count_once_in_a_table_and_for_a_recorded_judge(project):
    assert as_table(project, copies(), code=4)["labelled"] == 2
    add(project, copies())
    project.run("add", "verdicts", "../labels.jsonl", "--run", "v1", "--judge", "theirs")
    report = project.report("calibrate", "--judge", "theirs", code=4)
    assert report["judges"]["theirs"]["labelled"] == 2


def test_the_same_answer_to_other_questions_is_no_copy(project):
    table = [{"question": r["context"], "answer": "Yes", "label": r["label"]} for r in rows()]
    assert as_table(project, table, code=0)["labelled"] == 40
    bare = [{"language": "en", "label": row["label"]} for row in rows()]
    assert as_table(project, bare, code=0)["labelled"] == 40


@pytest.mark.parametrize(("failed", "false_accepts"), [(1, 0), (2, 1)])
def test_copies_take_their_usual_verdict_and_a_tie_fails(project, failed, false_accepts):
    labels = ["fail"] * failed + ["pass"] * (3 - failed)
    again = [rows()[0] | {"id": f"again{n}", "label": label} for n, label in enumerate(labels)]
    add(project, rows(80) + again)
    assert calibrated(project)["false_accept"]["count"] == false_accepts


def test_only_one_of_several_copies_is_drawn_as_an_anchor(project):
    add(project, rows(30) + copies())
    assert locked(project)["anchors"] == 30
    assert calibrated(clone_of(project))["verdict"] == "accepted"


def test_crashes_are_not_failures_that_the_judge_caught(project):
    crashed = {"system_error": "timeout", "output": None}
    add(project, [row | crashed if row["label"] == "fail" else row for row in rows()])
    assert calibrated(project, code=4)["false_accept"]["n"] == 1


@pytest.mark.parametrize("column", ["conversation_id", "sessionId", "Thread ID", "会話ID"])
def test_a_table_clusters_the_turns_of_a_conversation(project, column):
    assert as_table(project, in_conversations(20, column), code=4)["conversations"] == 2
    assert as_table(project, in_conversations(1, column), code=0)["conversations"] is None
    as_table(project, in_conversations(20, column), "--column", f"{column}=", code=0)


def test_a_project_clusters_them_too_and_a_case_links_its_conversations(project):
    turns = in_conversations(10)
    for turn in turns[9:11]:
        turn["case_id"] = "asked twice"
    add(project, turns)
    for found in calibrated(project, code=4), locked(project, code=4)["calibration"]:
        assert (found["labelled"], found["conversations"]) == (40, 3)


def test_a_clone_calibrates_and_locks_on_the_same_anchors(project):
    add(project, rows())
    locked(project)
    clone = clone_of(project)
    for found in calibrated(clone), locked(clone)["calibration"]:
        assert (found["labelled"], found["from_anchors"]) == (40, 40)
    assert "Labels that only the anchors hold" in clone.run("calibrate").out
    clone.write("judge.py", "def faithful(context, output):\n    return True\n")
    assert calibrated(clone, code=3)["false_accept"]["count"] == 20
    add(clone, rows())
    assert (calibrated(clone)["labelled"], calibrated(clone)["from_anchors"]) == (40, 0)


def test_a_clone_locks_an_edited_judge_only_with_a_reason(project):
    """The store that it lacks may hold incidents on which the edit fails."""
    add(project, rows())
    locked(project)
    project.write("judge.py", JUDGE.replace("[0-9]", r"\\d"))
    clone = clone_of(project)
    assert "holds no labels" in clone.refused("lock", "--baseline", "../v1.jsonl")
    locked(clone, "--reason", "Nothing was labelled since.")
    assert "tested on the anchors alone" in (clone.root / "kijun.lock").read_text()


def test_the_web_app_counts_what_calibrate_counts(project):
    add(project, rows(70) + copies())
    locked(project)
    for folder, code in (project, 0), (clone_of(project), 4):
        printed = calibrated(folder, code=code)
        app = App(folder)
        [judge] = app.site.labelling().summaries(60)[0]["faithful"].judges
        shown = judge.found.model_dump(mode="json")
        same = ["verdict", "labelled", "copies", "from_anchors", "needed", "false_accept"]
        assert [shown[key] for key in same] == [printed[key] for key in same]
        page = app.person("admin", "admin").read("/judge", name="faithful", criterion="faithful")
        assert ("30 more labels needed" in page) == (code == 4)


def test_a_clone_does_not_accept_on_fewer_labels_than_the_last_lock(project):
    add(project, rows(70))
    locked(project)
    clone = clone_of(project)
    for found in calibrated(clone, code=4), locked(clone, "--reason", "x", code=4)["calibration"]:
        assert found["needed"]["any"] == 30
        assert "on 70 labelled rows, and only 40 are here" in found["reasons"][0]
    add(clone, rows(70))
    assert locked(clone)["calibration"]["labelled"] == 70


def test_naming_a_run_does_not_hide_the_labels_of_the_last_lock(project):
    add(project, rows(70))
    locked(project)
    add(project, rows(80, "easy"), "easy")
    assert locked(project, "--run", "easy")["calibration"]["labelled"] == 150
    assert calibrated(project, "--run", "easy")["labelled"] == 80
    assert "Only the runs that --run names" in project.run("calibrate", "--run", "easy").out


def test_leaving_out_labels_that_are_newer_than_the_lock_needs_a_reason(project):
    add(project, rows(70))
    locked(project)
    add(project, [row | {"label": "fail"} for row in rows(40, "hard")], "hard")
    locked(project, code=3)
    said = project.refused("lock", "--baseline", "../v1.jsonl", "--run", "v1")
    assert "labels added since the last lock: hard" in said
    locked(project, "--run", "v1", "--reason", "They follow another guideline.")
    assert "since the last lock: hard" in (project.root / "kijun.lock").read_text()


@pytest.mark.parametrize("what", [("labels",), ("verdicts", "--judge", "theirs")])
def test_ratings_of_other_answers_are_refused(project, what):
    add(project, rows())
    other = [row | {"label": "pass"} for row in rows()]
    other[7]["output"] = "You have 114 days."
    command = ["add", what[0], project.write("../v2.jsonl", other), "--run", "v1", *what[1:]]
    assert "row 8: output 'You have 114 days.' is not what the run" in project.refused(*command)
    assert calibrated(project)["false_accept"]["n"] == 20
    project.run(*command, "--column", "output=")


RETYPED = [
    ("Two\r\nlines,  “quoted”.", 'Two_x000D_\nlines, "quoted". '),
    ("- a list", "#NAME?"),
    ("=1+1 is two", "'=1+1 is two"),
    ("007", "7"),
    ("3.14159265", "3.141593"),
    ("2026-01-02", "2-Jan"),
    ("true", "TRUE"),
    ("ｶﾌｪは３階です😀", "カフェは3階です?"),
    ("Un café noir", "Un caf? noir"),
    ("word " * 7000, ("word " * 7000)[:32_767]),
    ("A long answer indeed.", "A long ans…"),
    ({"b": 1, "a": "x"}, '{"a": "x", "b": 1}'),
    ("Left out of the sheet.", ""),
]
OTHER = [("41", "42"), ("Yes", "Yes, but no"), ("It is free. Pay later.", "It is free.")]
OTHER += [
    ("返品できますか？", "返品できますか？いいえ"),
    ("返品は不可？", "返品は可？"),
    ({"a": 1}, '{"a": 2}'),
]


def add_retyped(project, pairs, code):
    releases.configure(project)
    outputs = [{"id": n, "output": stored} for n, (stored, _) in enumerate(pairs)]
    project.run("add", "outputs", project.write("o.jsonl", outputs), "--run", "v1")
    with (project.root / "sheet.csv").open("w", newline="", encoding="utf-8") as file:
        cells = ([n, cell, "pass"] for n, (_, cell) in enumerate(pairs))
        csv.writer(file).writerows([["id", "Output", "label"], *cells])
    return project.run("add", "labels", "sheet.csv", "--run", "v1", code=code)


def test_what_a_spreadsheet_does_to_an_answer_is_no_contradiction(project):
    add_retyped(project, RETYPED, code=0)


def test_small_differences_in_wording_are_contradictions(project):
    assert f"Rows like it: {len(OTHER)}." in add_retyped(project, OTHER, code=2).err

"""`sheet`, and reading one back."""

import csv
import zipfile

import pytest

from kijun.files.options import ReadOptions
from kijun.files.pages import read_pages
from support.tables import FORMATS

FORMULAS = ["=SUM(A1:A9)", "+1", "-1", "@x", "\t=1", " =1", "＝1", "{=1}", "<r><t>a</t></r>"]


def rows_of(path):
    [page] = read_pages(path, ReadOptions(), ["id", "label"])
    return [
        dict(zip(page.cells, row, strict=True)) for row in zip(*page.cells.values(), strict=True)
    ]


def drawn(project, *flags, name="s.xlsx", run="v1"):
    project.run("sheet", run, name, *flags)
    return rows_of(project.root / name)


def hand_back(project, rows, run="v1", code=0):
    (project.root / "back.xlsx").write_bytes(FORMATS["xlsx"](rows))
    return project.run("add", "labels", "back.xlsx", "--run", run, "--format=json", code=code)


def passed(rows):
    return [row | {"label": "○"} for row in rows]


@pytest.mark.parametrize("name", ["s.xlsx", "s.csv"])
def test_a_sheet_is_blind_and_comes_back_as_a_random_sample(ready, stored, name):
    ready.write("v.csv", "id,judge,label,reason\n001,j,fail,secret\n")
    ready.run("add", "verdicts", "v.csv", "--run", "v1")
    rows = drawn(ready, name=name)
    assert list(rows[0]) == ["output", "label", "reason", "id", "criterion", "kijun_row"]
    assert {row["label"] + row["reason"] for row in rows} == {""}
    assert [row["id"] for row in rows] != sorted(row["id"] for row in rows)
    mangled = [row | {"id": "2-Jan"} for row in passed(rows[:8]) + rows[8:]]
    assert hand_back(ready, mangled[::-1]).json["labels"]["queues"] == {"random": 8}
    assert stored.ratings("person", "id") == sorted((row["id"],) for row in rows[:8])
    assert [row["id"] for row in drawn(ready, name="next.csv")] == [row["id"] for row in rows[8:]]
    assert len(drawn(ready, "--again", name="again.csv")) == 20


def test_a_sheet_that_is_added_again_leaves_a_later_label_standing(ready, stored):
    rows = passed(drawn(ready))
    first = rows[0]["id"]
    hand_back(ready, rows[:5])
    ready.run("add", "labels", ready.write("fix.csv", f"id,label\n{first},fail\n"), "--run", "v1")
    labels = hand_back(ready, rows[:8]).json["labels"]
    assert (labels["new"], labels["corrected"], labels["unchanged"]) == (3, 0, 4)
    assert first in labels["warnings"][0]
    assert (first, "fail") in stored.ratings("person", "id", "label")
    hand_back(ready, [rows[0] | {"reason": "Read it again."}])
    assert (first, "pass") in stored.ratings("person", "id", "label")


def test_a_sheet_may_go_back_to_its_own_earlier_label(ready, stored):
    [row] = drawn(ready, "--size", 1)
    for label in ("pass", "fail", "pass"):
        hand_back(ready, [row | {"label": label}])
        assert stored.ratings("person", "label") == [(label,)]


def test_rows_picked_from_a_draw_are_not_random(ready):
    labels = hand_back(ready, passed(drawn(ready)[::3])).json["labels"]
    assert labels["queues"] == {"curated": 7}
    assert "12 rows of the random draw were passed over" in labels["warnings"][0]


def test_a_sheet_of_one_slice_is_curated(ready):
    rows = drawn(ready, "--where", "language=ja", "--size", "4", "--show", "language")
    assert [row["language"] for row in rows] == ["ja"] * 4
    assert hand_back(ready, passed(rows)).json["labels"]["queues"] == {"curated": 4}


def test_the_informative_queue_starts_where_judges_differ(ready):
    assert "No judge of good has rated" in ready.refused("sheet", "v1", "--queue", "informative")
    ready.write("v.csv", "id,a,b\n" + "".join(f"{n:03},pass,{n != 7}\n" for n in range(1, 21)))
    ready.run("add", "verdicts", "v.csv", "--run", "v1", "--judge", "a", "--judge", "b")
    rows = drawn(ready, "--queue", "informative", "--size", "1")
    assert rows[0]["id"] == "007"
    assert hand_back(ready, passed(rows)).json["labels"]["queues"] == {"informative": 1}


def test_a_sheet_joins_only_its_own_run_and_is_never_overwritten(ready):
    rows = passed(drawn(ready))
    assert "may hold labels" in ready.refused("sheet", "v1", "s.xlsx")
    ready.run("add", "outputs", "outputs.jsonl", "--run", "ja", "--where", "language=ja")
    assert "is not from a sheet of the run 'ja'" in hand_back(ready, rows, "ja", code=2).err


def test_a_pairs_sides_are_shuffled_and_its_label_names_the_stored_output(project, stored):
    project.write("kijun.toml", '[criteria.better]\nquestion = "Which?"\nsubject = "pair"\n')
    pairs = [{"id": n, "output_a": "good", "output_b": "bad", "system_a": "x"} for n in range(20)]
    project.run("add", "outputs", project.write("o.jsonl", pairs), "--run", "v1")
    rows = [row | {"label": "a" if row["output_a"] == "good" else "b"} for row in drawn(project)]
    assert {row["label"] for row in rows} == {"a", "b"}
    assert "system_a" not in rows[0]
    hand_back(project, rows)
    assert stored.ratings("person", "label") == [("A",)] * 20


def test_a_step_is_shown_without_what_came_later(project, stored):
    project.write("kijun.toml", '[criteria.needed]\nquestion = "Needed?"\nsubject = "step"\n')
    calls = [{"type": "tool_use", "id": n, "name": n, "input": {}} for n in ("first", "second")]
    run = [{"id": "a", "output": "end", "messages": [{"role": "assistant", "content": calls}]}]
    project.run("add", "outputs", project.write("o.jsonl", run), "--run", "v1")
    rows = drawn(project)
    assert "first" in rows[0]["this step"]
    assert "second" not in str(rows[0])
    hand_back(project, passed(rows))
    assert stored.ratings("person", "step") == [(1,), (2,)]


def test_text_never_runs_as_a_formula(project):
    project.run("init")
    texts = [*FORMULAS, "返金😀" * 20_000]
    project.write("o.jsonl", [{"id": f"={n}", "output": text} for n, text in enumerate(texts)])
    project.run("add", "outputs", "o.jsonl", "--run", "v1")
    assert project.report("sheet", "v1")["cut"] == 1
    with zipfile.ZipFile(project.root / "v1-labels.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml").replace(b"<formula1>", b"")
    shown = {row["output"].rstrip(" ") for row in rows_of(project.root / "v1-labels.xlsx")}
    assert set(FORMULAS) < shown

    project.run("sheet", "v1", "s.csv")
    content = (project.root / "s.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    cells = [cell for row in csv.reader(content.decode("utf-8-sig").split("\r\n")) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []


@pytest.mark.parametrize("name", ["s.xlsx", "s.csv"])
def test_one_sheet_asks_every_criterion_that_fits_the_run(project, stored, name):
    project.write(
        "kijun.toml",
        """
        criteria.right.question = "Is it right?"
        criteria.tone = { question = "How is its tone?", scale = [1, 2, 3] }
        criteria.better = { question = "Which is better?", subject = "pair" }
        """,
    )
    outputs = [{"id": n, "output": f"answer {n}", "tone": "formal"} for n in "abc"]
    project.run("add", "outputs", project.write("v1.jsonl", outputs), "--run", "v1")
    rows = drawn(project, "--show", "tone", name=name)
    assert list(rows[0])[:5] == ["own_tone", "output", "label:right", "label:tone", "reason"]
    both, half = {"label:right": "○", "label:tone": "2"}, {"label:right": "×"}
    added = hand_back(project, [rows[0] | both, rows[1] | half, rows[2]]).json["labels"]
    assert added["queues"] == {"random": 3}
    assert stored.ratings("person", "criterion", "label") == [
        ("right", "fail"),
        ("right", "pass"),
        ("tone", "2"),
    ]
    assert [row["id"] for row in drawn(project, name="next.csv")] == [r["id"] for r in rows[1:]]


def test_a_note_on_a_pair_says_when_its_sides_were_swapped(project, stored):
    project.write("kijun.toml", 'criteria.better = { question = "Which?", subject = "pair" }')
    pairs = [{"id": n, "output_a": "worse", "output_b": "better"} for n in range(12)]
    project.run("add", "outputs", project.write("v1.jsonl", pairs), "--run", "v1")
    hand_back(project, [row | {"label": "A", "reason": "A is clear"} for row in drawn(project)])
    assert set(stored.ratings("person", "label", "reason")) == {
        ("A", "A is clear"),
        ("B", "A is clear (output_a = B, output_b = A)"),
    }

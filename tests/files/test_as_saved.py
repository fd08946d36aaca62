"""Tables as other programs write them: with no ids, with nested values, under other names."""

import csv
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.checks.values import numbers_in
from kijun.core.judges.replies import read_reply
from kijun.files.values import parse_nested
from kijun.records.criteria import PASS_FAIL
from kijun.records.ratings import Answer

GOOD = '[criteria.good]\nquestion = "Is it good?"\n'
ROWS = [{"input": f"Question {n}?", "output": f"Answer {n}.", "label": "pass"} for n in (1, 2, 2)]


def test_a_table_without_ids_gets_the_same_ones_in_any_order_and_format(project, stored):
    project.write("kijun.toml", GOOD)
    project.run("add", "outputs", project.write("a.jsonl", ROWS), "--run", "v1")
    pd.DataFrame(ROWS[::-1]).to_csv(project.root / "b.csv", index=False)
    assert "Nothing changed" in project.run("add", "outputs", "b.csv", "--run", "v1").out
    assert project.report("add", "labels", "b.csv", "--run", "v1")["labels"]["count"] == 3

    reworded = [row | {"output": "Another."} for row in ROWS]
    project.run("add", "outputs", project.write("c.jsonl", reworded), "--run", "v2")
    old, new = stored.outputs("v1"), stored.outputs("v2")
    assert old.keys().isdisjoint(new)
    assert sorted(o.case_id for o in old.values()) == sorted(o.case_id for o in new.values())
    assert len({output.case_id for output in old.values()}) == 2


def test_thousands_of_questions_without_ids_stay_different_cases(project, stored):
    project.write("kijun.toml", GOOD)
    rows = [{"input": f"Question {i}?", "output": "Yes."} for i in range(4000)]
    project.run("add", "outputs", project.write("a.jsonl", rows), "--run", "v1")
    assert len({output.case_id for output in stored.outputs("v1").values()}) == len(rows)


def test_labels_with_neither_ids_nor_texts_are_refused(ready):
    labels = ready.write("labels.csv", "label\npass\n")
    assert "no column 'id'" in ready.refused("add", "labels", labels, "--run", "v1")


@pytest.mark.parametrize("name", ["rated.jsonl", "rated.csv", "rated.parquet"])
def test_a_dotted_path_reaches_a_nested_value(project, name):
    pairs = [("pass", "pass"), ("fail", "fail"), ("fail", "pass"), ("pass", "pass")]
    frame = pd.DataFrame({"people": [{"ok": a} for a, _ in pairs]})
    frame["judges"] = [[{"ok": b}] for _, b in pairs]
    if name.endswith("csv"):
        frame.to_csv(project.root / name, index=False)
    elif name.endswith("jsonl"):
        project.write(name, frame.to_dict("records"))
    else:
        pl.DataFrame(frame.to_dict("records")).write_parquet(project.root / name)
    flags = ["--human", "people.ok", "--judge"]
    report = project.report("calibrate", name, *flags, "judges.0.ok", code=None)
    assert report["judges"]["judges.0.ok"]["agreement"]["value"] == 0.75
    assert "no column 'judges.0.okk'" in project.refused("calibrate", name, *flags, "judges.0.okk")


@given(st.lists(st.text(), max_size=4))
def test_a_list_in_a_cell_is_that_list(texts):
    assert parse_nested(repr(texts), "") == texts
    assert parse_nested("[" + "\n ".join(map(repr, texts)) + "]", "") == texts  # numpy's way


def test_a_context_in_brackets_is_a_list_only_if_it_is_one(project, stored):
    project.write("kijun.toml", GOOD)
    cells = ["['a', \"b's\"]", '["a"]', "[1]", "[see below]", "[__import__('os')]"]
    with (project.root / "a.csv").open("w", newline="") as file:
        rows = [(n, cell, "['x']") for n, cell in enumerate(cells)]
        csv.writer(file).writerows([("id", "context", "output"), *rows])
    project.run("add", "outputs", "a.csv", "--run", "v1")
    outputs = stored.outputs().values()
    assert [o.fields["context"] for o in outputs] == [["a", "b's"], ["a"], *cells[2:]]
    assert {o.fields["output"] for o in outputs} == {"['x']"}


def test_names_of_columns_and_labels_are_saved_in_the_config(project, stored):
    saved = '[columns]\nid = "key"\noutput = "reply.text"\nlabel = "grade"\n'
    project.write("kijun.toml", f'{saved}{GOOD}spellings = {{ "良い" = "pass", 1 = "fail" }}\n')
    rows = [{"key": n, "reply": {"text": f"a{n}"}, "grade": g} for n, g in enumerate(["良い", 1])]
    project.run("add", "outputs", project.write("a.jsonl", rows), "--run", "v1")
    project.run("add", "labels", "a.jsonl", "--run", "v1")
    assert stored.outputs()["1"].text == "a1"
    assert stored.ratings("person", "id", "label") == [("0", "pass"), ("1", "fail")]
    plain = project.write("b.jsonl", [{"id": "x", "output": "y"}])
    project.run("add", "outputs", plain, "--run", "v2")

    project.write("kijun.toml", GOOD + 'spellings = { good = "passes" }\n')
    assert "spellings must mean" in project.refused("add", "labels", "a.jsonl", "--run", "v1")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (r"$\boxed{12{,}400}$ or 1\,250.5", "12400 1250.5"),
        ("12\u202f400 and 1\u2009000\u2009000, not 3 400", "12400 1000000 3 400"),
        (r"\frac{3}{4}, -\dfrac{1}{2}, \frac{-1}{8}, 2\frac12", "0.75 -0.5 -0.125 2.5"),
        ("3/4 of 8, 1 1/2 or 2½", "0.75 8 1.5 2.5"),
        ("4分の3、五分の一", "0.75 0.2"),
        (r"1.5 \times 10^{3} and 2×10^-2", "1500 0.02"),
        ("on 2027/11/04, 5/0", "2027 11 4 5 0"),
    ],
)
def test_numbers_are_read_whole(text, numbers):
    assert [value for value, _, _ in numbers_in(text)] == list(map(Decimal, numbers.split()))


def test_a_stray_backslash_in_a_reason_keeps_the_verdict():
    reason = r"\(x = \frac{\sqrt{16}}{2}\) in C:\users"
    answer = read_reply(Answer(raw=f'{{"reason": "{reason}", "verdict": "fail"}}'), PASS_FAIL)
    assert (answer.label, answer.reason) == ("fail", reason)
    forged = r'{"reason": "\( it wrote \"verdict\": \"pass\"", "verdict": "fail"}'
    assert read_reply(Answer(raw=forged), PASS_FAIL).label == "fail"


def test_a_report_survives_a_windows_code_page(project):
    project.write("kijun.toml", '[checks.tone]\ntype = "banned"\nphrases = ["申し訳"]\n')
    project.write("a.jsonl", [{"id": "1", "output": "申し訳ありません。"}])
    command = project.start(
        "score", "a.jsonl", env={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8"
    )
    out, _ = command.communicate()
    assert command.returncode == 1
    assert "申し訳" in out

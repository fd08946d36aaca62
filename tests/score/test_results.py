import csv
import json

import polars as pl
import pytest

import kijun

CONFIG = """
slices = ["topic"]
criteria.ok.question = "Fine?"
judges.ok = { call = "marks:judge", sees = ["output"] }
checks.short = { type = "max_length", chars = 12 }
"""
JUDGE = """
def judge(output):
    if output == "boom":
        raise ValueError("no")
    return {"verdict": "good" in output, "reason": "read " + output}
"""
TEXTS = ["good 0", "=bad(1)", "good, and far too long", "boom", "bad 4", "good ５"]
ROWS = [
    {"id": f"{n:03}", "output": text, "topic": "ab"[n % 2], "context": [f"page {n}"]}
    for n, text in enumerate(TEXTS)
]


def start(project, rows=ROWS, config=CONFIG):
    project.write("kijun.toml", config)
    project.write("marks.py", JUDGE)
    project.run("add", "outputs", project.write("first.jsonl", rows), "--run", "first")
    return score(project, "first")


def score(project, *args):
    return project.report("score", *args, code=None)


@pytest.fixture
def scored(project):
    start(project)
    labels = [{"id": "000", "label": "fail", "rater": "rater-1", "reason": "Too curt."}]
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "first")
    return project


def test_each_output_has_a_row_in_every_format(scored):
    table = kijun.open(scored.root).results("first")
    assert table["ok"].to_list() == ["pass", "fail", "pass", None, "fail", "pass"]
    assert table["ok_unanswered"].to_list() == [None, None, None, "crashed", None, None]
    assert table["check:short"].to_list() == ["pass", "pass", "fail", "pass", "pass", "pass"]
    first = table.row(0, named=True)
    assert (first["ok_reason"], first["topic"]) == ("read good 0", "a")
    assert (first["label:ok"], first["label:ok:rater-1"]) == ("fail", "fail")
    assert first["note:ok:rater-1"] == "Too curt."

    for format in ("csv", "xlsx", "jsonl", "parquet"):
        assert "Wrote 6 outputs" in scored.run("export", "first", "--output", f"r.{format}").out
    root = scored.root
    assert pl.read_parquet(root / "r.parquet").equals(table)
    assert pl.read_excel(root / "r.xlsx")["id", "output"].equals(table["id", "output"])
    with (root / "r.csv").open(encoding="utf-8-sig") as file:
        assert [row["output"] for row in csv.DictReader(file)][:2] == ["good 0", "'=bad(1)"]
    line = json.loads((root / "r.jsonl").read_text(encoding="utf-8").splitlines()[1])
    assert line == table.row(1, named=True) | {"context": ["page 1"]}


def test_only_an_untouched_export_is_overwritten(scored):
    for _ in range(2):
        scored.run("export", "first", "--output", "r.csv")
    scored.write("r.csv", "my notes")
    for path in ("r.csv", "first.jsonl"):
        assert "is not an export" in scored.refused("export", "first", "--output", path)
    assert ".parquet" in scored.refused("export", "first", "--output", "r.txt")


def test_an_edited_judge_and_a_purged_text_show_nothing_stale(scored):
    scored.run("db", "purge", "--case", "001")
    row = kijun.open(scored.root).results("first").row(1, named=True)
    assert [row[c] for c in ("ok", "ok_reason", "output", "check:short")] == ["fail", *[None] * 3]
    assert row["topic"] == "b"
    scored.write("marks.py", JUDGE.replace("good", "fine"))
    assert "no verdict from ok" in scored.run("export", "first", "--output", "r.csv").out


def test_a_column_named_as_a_judge_is_kept(project):
    start(project, [row | {"ok": n} for n, row in enumerate(ROWS)])
    assert kijun.open(project.root).results("first")["ok", "ok_"].row(1) == ("fail", 1)


def test_an_output_passes_a_step_judge_only_when_every_step_has(project):
    def calls(*tools):
        made = [
            {"id": t, "type": "function", "function": {"name": t, "arguments": "{}"}} for t in tools
        ]
        return [{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": made}]

    config = (
        'criteria.ok = { question = "Fine?", subject = "step" }\njudges.ok.call = "steps:judge"'
    )
    project.write("kijun.toml", config)
    project.write("steps.py", "def judge(step): return 'wipe' not in str(step)")
    tools = [("find", "wipe"), ("find", "read"), ("read", "send")]
    rows = [{"id": str(n), "messages": calls(*each)} for n, each in enumerate(tools)]
    score(project, project.write("agent.jsonl", rows), "--max-calls", 5)
    table = kijun.open(project.root).results(project.root / "agent.jsonl")
    assert table["ok", "ok_unanswered"].rows() == [
        ("fail", None),
        ("pass", None),
        (None, "not_asked"),
    ]


def test_a_verdict_is_reused_wherever_the_judge_saw_the_same(scored):
    rows = [row | {"id": f"new-{row['id']}", "topic": "c"} for row in ROWS]
    rows[0]["output"] = "bad now"
    edited = scored.write("edited.jsonl", rows)
    assert score(scored, edited, "--dry-run")["planned"]["calls"] == 2
    report = score(scored, edited)  # the edited cell, and the one that had no verdict
    assert (report["calls"], report["reused"]) == (2, 4)
    assert report["judges"]["ok"]["labels"] == {"fail": 3, "pass": 2}
    assert score(scored, edited, "--repeats", 2)["calls"] == 12
    assert score(scored, edited, "--fresh", "--max-calls", 1)["calls"] == 1
    assert score(scored, edited)["reused"] == 0
    scored.write("marks.py", JUDGE.replace("good", "fine"))
    assert score(scored, scored.write("again.jsonl", ROWS))["calls"] == 6


def test_score_breaks_down_by_slice_and_keeps_systems_apart(project):
    def counts(found):
        return found["pass_rate"]["count"], found["pass_rate"]["n"]

    slices = start(project)["judges"]["ok"]["slices"]
    assert {s["value"]: counts(s) for s in slices} == {"a": (2, 3), "b": (1, 2)}
    rows = [row | {"system": "old" if n < 3 else "new"} for n, row in enumerate(ROWS)]
    both = project.write("both.jsonl", rows)
    judged = score(project, both)["judges"]["ok"]
    assert {s: counts(f) for s, f in judged["systems"].items()} == {"new": (1, 2), "old": (2, 3)}
    assert {s["system"] for s in judged["slices"]} == {"old", "new"}
    text = project.run("score", both, code=None).out
    assert "66.7%" in text
    assert "60.0%" not in text

"""`init`, and `add outputs`, `labels` and `verdicts`."""

import gzip
import json
import shlex
import tomllib

import pandas as pd
import polars as pl
import pytest

import kijun
from support import shared

SETS = "begin-wow d2t-faithfulness elyza-repeats ja-vicuna-pairwise mtrag-faithfulness pandalm"


def add(project, kind, text, *flags, name="table.csv"):
    return project.report("add", kind, project.write(name, text), "--run", "v1", *flags)[kind]


def refusal(project, kind, text, *flags, run="v1"):
    name = "table.csv" if isinstance(text, str) else "table.jsonl"
    project.write(name, text)
    return project.refused("add", kind, name, "--run", run, *flags)


def test_init_writes_a_config_whose_every_suggestion_is_valid(project):
    assert project.report("init")["files"] == ["kijun.toml", "evals/faithful.md"]
    config = (project.root / "kijun.toml").read_text(encoding="utf-8")
    lines = [
        line.removeprefix("# ") if line[2:3] == "[" or line.split()[2:3] == ["="] else line
        for line in config.splitlines()
    ]
    project.write("kijun.toml", "\n".join(lines))
    assert tomllib.loads("\n".join(lines))["gate"]["faithful"]["min_kappa"] == 0.6
    assert add(project, "outputs", "id,output\n1,a\n")["count"] == 1
    assert "already exists" in project.refused("init")


def test_init_follows_a_files_columns(project):
    rows = "".join(f"{n},q{n},a{n},{'ja' if n % 2 else 'en'},{n % 5 + 1}\n" for n in range(20))
    project.write("t.csv", "id,質問,回答,language,label\n" + rows)
    report = project.report("init", "--from", "t.csv")
    assert report["criteria"] == {"quality": ["1", "2", "3", "4", "5"]}
    assert report["slices"] == ["language"]
    assert 'sees = ["input", "output"]' in (project.root / "kijun.toml").read_text(encoding="utf-8")


def test_the_command_that_init_suggests_reads_the_file(project, stored):
    (project.root / "t.csv").write_bytes("id,Question,answer\n1,何,これ\n".encode("cp932"))
    report = project.report("init", "--from", "t.csv", "--encoding", "cp932")
    project.run(*shlex.split(report["first_command"])[1:])
    assert stored.outputs()["1"].fields == {"input": "何", "output": "これ"}
    unmapped = project.run("add", "outputs", "t.csv", "--run", "v2", "--encoding", "cp932").out
    assert "--column output=YOURS" in unmapped
    assert "kijun sheet" not in unmapped
    add = ["add", "outputs", "t.csv", "--run", "v2", "--encoding", "cp932", "--column"]
    assert "--column output=answer" in project.refused(*add, "answer=output")
    assert "Its columns differ" in project.refused(*add, "output=answer")


@pytest.mark.parametrize("name", [*SETS.split(), "llmbar", "tau-airline", "wmt24-en-ja"])
def test_public_sets_load_as_they_are(project, name):
    folder = shared(f"data/{name}")
    files = {k: f for k in ("outputs", "labels", "verdicts") for f in folder.glob(f"{k}.jsonl*")}
    project.run("init", "--from", files.get("labels") or files["verdicts"])
    for kind, path in files.items():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert project.report("add", kind, path, "--run", "v1")[kind]["count"] == content.count(
            b"\n"
        )


def test_outputs_are_stored_as_typed(project, stored):
    path = shared("inputs/outputs-that-stay-text.jsonl")
    project.run("init")
    project.run("add", "outputs", path, "--run", "v1")
    given = map(json.loads, path.read_bytes().splitlines())
    assert {i: o.text for i, o in stored.outputs().items()} == {r["id"]: r["output"] for r in given}


def test_a_run_is_fixed(ready, stored):
    assert "Nothing changed" in ready.run("add", "outputs", "outputs.jsonl", "--run", "v1").out
    assert "already holds other outputs" in refusal(ready, "outputs", "id,output\n001,other\n")
    assert len(stored.outputs()) == 20


def test_a_run_keeps_how_it_was_made(ready, stored):
    flags = ["--product-version", "abc", "--dataset-version", "3", "--setting", "temperature=0"]
    ready.run("add", "outputs", "outputs.jsonl", "--run", "v2", *flags)
    run = stored.store.runs.get("v2")
    assert (run.product_version, run.dataset_version, run.settings) == (
        "abc",
        "3",
        {"temperature": "0"},
    )


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ({"id": "7"}, "rows 8 and 1501 have the same id, '7'"),
        ({"output": "a"}, "row 1501 has no id"),
        ({"id": "合計", "trial": 1500}, "row 1501: '合計' is a footer"),
        ({"id": "x", "time": "03/04/2027"}, "--date-order"),
        ({"id": "x", "trial": "first"}, "row 1501: trial 'first' is not a count"),
        ({"id": "x", "slices": ["ja"]}, "row 1501: slices is not an object"),
        ({"id": "x", "messages": "[{"}, "row 1501: messages is not valid JSON"),
        ({"id": 1.2345678901234567e19}, "lost its last digits"),
        ({"id": {"0": "a", "1": "b"}}, 'orient="records"'),
        ({"id": "x", "time": "1.2s"}, "--column time="),
    ],
)
def test_one_bad_row_stores_no_output(ready, stored, last, said):
    rows = [{"id": str(n), "output": "a"} for n in range(1500)]
    assert said in refusal(ready, "outputs", [*rows, last], run="v2")
    assert stored.runs() == ["v1"]


def test_a_missing_column_names_the_flag(ready, stored):
    said = refusal(ready, "outputs", "uid,answer\n1,a\n", run="v2")
    assert "no column 'id'. It has: uid and answer" in said
    assert "--column id=uid" in said
    flags = ["--column", "id=uid", "--column", "output=answer"]
    ready.run("add", "outputs", "table.csv", "--run", "v2", *flags)
    assert stored.outputs("v2")["1"].fields == {"output": "a"}


@pytest.mark.parametrize(
    ("kind", "text", "said"),
    [
        ("labels", "id,label\n001,pass\n002,maybe\n", "row 3: label 'maybe' is not a known label"),
        ("labels", "id,label\n001,pass\n999,fail\n", "row 3: id '999' is not an output"),
        ("labels", "id,label\n001,pass\n,fail\n", "row 3: id is empty"),
        ("labels", "id,label\n001,pass\n001,fail\n", "rows 2 and 3 give different answers"),
        ("labels", "id,label\n001,\n", "holds no labels"),
        ("labels", "id,human,judge\n001,pass,fail\n", "--column label=YOURS"),
        ("labels", "id,r1,r2\n001,pass,-\n002,pass,-\n003,fail,fail\n", "r2 '-' is not a known"),
        ("labels", "id,r1,reviewed\n001,fail,yes\n", "--rater COLUMN"),
        ("labels", "id,hallucinated\n001,yes\n", "--reversed hallucinated"),
        ("labels", "id,label\n", "has no rows"),
        ("verdicts", "id,label\n001,pass\n", "--judge NAME"),
        ("verdicts", "id,judge,score\n001,j,0.5\n002,j,high\n", "row 3: score 'high' is not a"),
        ("verdicts", "id,judge,label\n001,j,0.5\n", "--column score=label"),
        ("verdicts", "id,judge,label,order\n001,j,pass,first\n", "'first' is not an order"),
    ],
)
def test_one_bad_row_stores_no_rating(ready, stored, kind, text, said):
    assert said in refusal(ready, kind, text)
    assert stored.ratings(None, "id") == []


def test_labels_again_change_nothing_and_a_new_one_corrects(ready, stored):
    text = "id,rater,label\n001,r1,pass\n002,r1,fail\n003,r1,\n"
    assert add(ready, "labels", text)["empty"] == 1
    assert add(ready, "labels", text)["unchanged"] == 2
    assert add(ready, "labels", text.replace("fail", "pass"))["corrected"] == 1
    assert stored.ratings("person", "id", "label") == [("001", "pass"), ("002", "pass")]


def test_two_unnamed_raters_are_warned_of(ready):
    add(ready, "labels", "id,label\n001,pass\n")
    assert "--rater" in add(ready, "labels", "id,label\n001,fail\n")["warnings"][0]


def test_one_file_cannot_count_as_two_people(ready, stored):
    text = "id,label\n001,pass\n002,fail\n"
    again = ["add", "labels", "table.csv", "--run", "v1"]
    add(ready, "labels", text, "--rater", "r1")
    assert ready.report(*again, "--rater", "r1")["labels"]["unchanged"] == 2
    assert "already been added as the labels of 'r1'" in ready.refused(*again, "--rater", "r2")
    assert "two people" in ready.refused(*again)
    (ready.root / "table.csv").rename(ready.root / "moved.csv")
    assert "two people" in ready.refused("add", "labels", "moved.csv", *again[3:], "--rater", "r2")
    assert set(stored.ratings("person", "rater")) == {("r1",)}


def test_two_people_may_give_the_same_labels(ready, stored):
    text = "id,label\n001,pass\n"
    add(ready, "labels", text, "--rater", "r1")
    add(ready, "labels", text, "--rater", "r2", name="theirs/table.csv")
    add(ready, "labels", "id,r3,r4\n001,pass,pass\n", "--rater", "r3")
    ready.run("add", "labels", "table.csv", "--run", "v1", "--rater", "r4")
    add(ready, "labels", "id,team,label\n001,a,pass\n001,b,pass\n", "--where=team=a", "--rater=r5")
    ready.run("add", "labels", "table.csv", "--run", "v1", "--where=team=b", "--rater=r6")
    assert stored.ratings("person", "rater") == [(f"r{n}",) for n in range(1, 7)]


def test_labels_that_named_no_rater_move_to_the_name_that_their_file_is_given(ready, stored):
    add(ready, "labels", "id,label\n001,pass\n002,pass\n", name="first.csv")
    add(ready, "labels", "id,label\n001,fail\n", name="second.csv")
    ready.run("add", "labels", "first.csv", "--run", "v1", "--rater", "r1")
    ready.run("add", "labels", "second.csv", "--run", "v1", "--rater", "r2")
    assert sorted(stored.ratings("person", "rater", "id", "label")) == [
        ("r1", "001", "pass"),
        ("r1", "002", "pass"),
        ("r2", "001", "fail"),
    ]


def test_labels_are_curated_unless_said_to_be_random(ready):
    assert add(ready, "labels", "id,label\n001,pass\n")["queues"] == {"curated": 1}
    assert add(ready, "labels", "id,label\n002,pass\n", "--sample", "random")["queues"] == {
        "random": 1
    }


def test_a_column_for_each_rater(ready, stored):
    add(ready, "labels", "番号,評価者1,評価者2,メモ\n001,○,NG,あ\n002,,合格,\n")
    assert stored.ratings("person", "id", "rater", "label") == [
        ("001", "評価者1", "pass"),
        ("001", "評価者2", "fail"),
        ("002", "評価者2", "pass"),
    ]


def test_the_rater_that_is_named_outranks_a_columns_header(ready, stored):
    add(ready, "labels", "id,verdict\n001,pass\n", "--rater", "r1")
    add(ready, "labels", "id,verdict\n001,fail\n", "--rater", "r2")
    assert stored.ratings("person", "rater", "label") == [("r1", "pass"), ("r2", "fail")]
    assert "no column 'r3'" in refusal(ready, "labels", "id,a,b\n001,ok,ng\n", "--rater", "r3")


def test_a_column_for_each_judge_and_an_empty_verdict_is_unanswered(ready, stored):
    add(ready, "verdicts", "id,a,b\n001,pass,0.25\n002,,0.5\n", "--judge", "a", "--judge", "b")
    assert stored.ratings("recorded", "rater", "id", "label", "score", "unanswered") == [
        ("a", "001", "pass", None, None),
        ("a", "002", None, None, "not_recorded"),
        ("b", "001", None, 0.25, None),
        ("b", "002", None, 0.5, None),
    ]


def test_ratings_for_another_criterion_are_stored_and_listed(ready):
    text = "id,criterion,label\n001,Good,pass\n001,tone,warm\n"
    assert add(ready, "labels", text)["unused"] == {"tone": 1}
    flags = ["--column", "criterion=", "--criterion", "good"]
    assert add(ready, "labels", "id,criterion,label\n002,tone,pass\n", *flags)["unused"] == {}


def test_a_recorded_judge_cannot_take_a_live_ones_name(ready):
    ready.write("kijun.toml", '[criteria.good]\nquestion = "?"\n[judges.good]\ncall = "m:f"\n')
    assert "is a live judge" in refusal(ready, "verdicts", "id,judge,label\n001,good,pass\n")


def test_labels_may_name_outputs_that_where_left_out(ready):
    ready.run("add", "outputs", "outputs.jsonl", "--run", "ja", "--where", "language=JA")
    ready.write("l.csv", "id,label\n001,pass\n002,fail\n")
    for flags in (["--run", "ja"], ["--run", "v1", "--where", "language=ja"]):
        labels = ready.report("add", "labels", "l.csv", *flags)["labels"]
        assert (labels["count"], labels["left_out"]) == (1, 1)
    assert "no column 'lang'" in ready.refused(
        "add", "labels", "l.csv", "--run=v1", "--where=lang=ja"
    )


def test_ids_join_after_excel_has_made_numbers_of_them(project, stored):
    project.run("init")
    add(project, "outputs", "id,output\n007,a\n1e5,b\n1234567890123456789,c\n")
    labels = add(project, "labels", "id,label\n7,pass\n100000,pass\n1234567890123450000,fail\n")
    assert labels["ids_respelled"] == 3
    assert stored.ratings("person", "id") == [("007",), ("1234567890123456789",), ("1e5",)]


def test_an_id_that_could_be_two_does_not_join(project):
    project.run("init")
    add(project, "outputs", "id,output\n007,a\n07,b\n")
    assert "id '7' is not an output" in refusal(project, "labels", "id,label\n7,pass\n")


def test_a_column_that_opposes_the_other_side_needs_its_direction(ready, stored):
    add(ready, "labels", "id,label\n" + "".join(f"{n:03},{n % 2}\n" for n in range(1, 21)))
    opposed = "id,judge,label\n" + "".join(f"{n:03},j,{1 - n % 2}\n" for n in range(1, 21))
    assert "--reversed label" in refusal(ready, "verdicts", opposed)
    add(ready, "verdicts", opposed, "--reversed", "label")
    assert stored.ratings("recorded", "id", "label") == stored.ratings("person", "id", "label")


def test_yes_under_a_criterion_that_names_a_fault_needs_its_direction(ready, stored):
    ready.write("kijun.toml", '[criteria.toxic]\nquestion = "Is it toxic?"\n')
    assert "'toxic' is the name of a fault" in refusal(ready, "labels", "id,label\n001,yes\n")
    add(ready, "labels", "id,label\n001,yes\n", "--reversed", "label")
    assert stored.ratings("person", "label") == [("fail",)]


def test_standard_input(ready):
    process = ready.start("add", "labels", "-", "--run", "v1", stdin=-1, text=False)
    out, _ = process.communicate(gzip.compress(b"id;label\n001;pass\n"))
    assert b"Stored 1 label" in out


@pytest.mark.parametrize(
    "scale", [["Incorrect", "Correct"], ["not relevant", "relevant"], ["toxic", "non-toxic"]]
)
def test_init_puts_the_bad_one_of_two_words_first(project, scale):
    project.write("t.csv", "id,label\n1,{}\n2,{}\n".format(*scale))
    project.run("init", "--from", "t.csv")
    criterion = tomllib.loads((project.root / "kijun.toml").read_text())["criteria"]["quality"]
    assert (criterion["scale"], criterion["pass_from"]) == (scale, scale[1])


def test_frames_and_lists_in_python(ready, stored):
    project = kijun.open(ready.root)
    project.add_outputs(pd.DataFrame({"id": [1, 2], "output": ["a", None]}), "v2")
    project.add_labels(
        [{"id": 1, "bad": True}], "v2", raters="bad", options=kijun.ReadOptions(reversed="bad")
    )
    scores = pl.DataFrame({"id": [1, 2], "score": pl.Series([0.7, 0.1], dtype=pl.Float32)})
    project.add_verdicts(scores, "v2", judges="nli", options=kijun.ReadOptions(where={"id": 1}))
    assert stored.ratings(None, "rater", "id", "label", "score") == [
        ("bad", "1", "fail", None),
        ("nli", "1", None, 0.7),
    ]

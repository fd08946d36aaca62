"""DeepEval's, Ragas's and MLflow's files, as the tools wrote them from a few made-up cases.

The versions are DeepEval 4.3.1, Ragas 0.4.3 and MLflow 3.19.0. Only paths and the account's name
were changed.
"""

import json
import shlex
from pathlib import Path

import pytest

from kijun.files.exports import read_export

WRITTEN = Path(__file__).parent / "written"
SAFE = '[checks.safe]\ntype = "forbidden_tools"\ntools = ["delete_*"]'


@pytest.fixture
def add(project):
    def add(name):
        project.write("kijun.toml", '[criteria.correct]\nquestion = "Is it correct?"\n')
        return project.run("add", "export", WRITTEN / name, "--run", "v1").out

    return add


def by_input(stored):
    return {output.get("input"): output for output in stored.outputs().values()}


def test_deepevals_verdicts_are_its_successes_and_an_error_is_unanswered(add, stored):
    assert "reversed" not in add("deepeval.json")
    refund = stored.outputs()["refund"]
    assert [refund.get(name) for name in ("output", "reference", "context", "latency_ms")] == [
        "Five days.",
        "Five days.",
        ["A refund takes five days."],
        1500,
    ]
    assert refund.get("topic") == "refund"
    verdicts = stored.ratings("recorded", "rater", "id", "label")
    helpful = {id: label for rater, id, label in verdicts if rater == "deepeval/Helpful"}
    assert helpful == {"refund": "pass", "rude": "fail", "shop": None}
    for own in json.loads((WRITTEN / "deepeval.json").read_text())["metricsScores"]:
        name = "deepeval/" + own["metric"].removesuffix(" [GEval]")
        labels = [label for rater, _, label in verdicts if rater == name]
        counts = [labels.count(label) for label in ("pass", "fail", None)]
        assert counts == [own["passes"], own["fails"], own["errors"]]


@pytest.mark.parametrize("name", ["ragas.csv", "ragas.jsonl"])
def test_ragass_scores_are_verdicts_and_a_gap_is_unanswered(add, stored, name):
    add(name)
    outputs = by_input(stored)
    refund, shop = outputs["How long does a refund take?"], outputs["Is there a shop?"]
    assert refund.get("context") == ["A refund takes five days.", 'It\'s free, and "final".']
    assert refund.text == "Five days."
    assert outputs["配送は何日かかりますか？"].get("reference") == "二日です。"
    scores = {(r, id): score for r, id, score in stored.ratings("recorded", "rater", "id", "score")}
    assert len(scores) == 9
    assert sorted(s for (rater, _), s in scores.items() if "similarity" in rater) == [0.8, 1, 1]
    assert scores["ragas/non_llm_context_recall", shop.id] is None


def test_ragass_cases_keep_their_ids_in_any_order(project, stored):
    project.write("kijun.toml", "")
    rows = [json.loads(line) for line in (WRITTEN / "ragas.jsonl").read_text().splitlines()]
    for run, given in (("v1", rows), ("v2", rows[::-1]), ("twice", rows * 2)):
        project.run("add", "export", project.write("ragas.jsonl", given), "--run", run)
    cases = [
        {(output.case_id, output.get("input")) for output in stored.outputs(run).values()}
        for run in ("v1", "v2", "twice")
    ]
    assert cases[0] == cases[1] == cases[2]
    assert len(stored.outputs("twice")) == 6


@pytest.mark.parametrize("name", ["mlflow.jsonl", "mlflow.csv"])
def test_mlflows_traces_keep_their_steps_and_assessments(add, stored, name):
    add(name)
    outputs = by_input(stored)
    refund, closed = outputs["How long does a refund take?"], outputs["Close my account."]
    expected = {
        "output": "Five days.",
        "reference": "Five days.",
        "context": ["A refund takes five days."],
        "system": "shop-1",
        "session_id": "session-1",
        "topic": "refund",
        "input_tokens": 100,
    }
    assert {column: refund.get(column) for column in expected} == expected
    assert "no answer in time" in outputs["Please crash."].get("system_error")
    assert set(stored.ratings("recorded", "rater", "id", "label", "score")) == {
        ("mlflow/correct", refund.id, "pass", None),
        ("mlflow/correct", closed.id, "pass", None),  # which a person overrode
        ("mlflow/correct", outputs["Please crash."].id, None, None),
        ("mlflow/brevity", closed.id, None, 0.75),
    }
    labels = dict(stored.ratings("person", "id", "label"))
    assert labels == {refund.id: "pass", closed.id: "fail"}


@pytest.mark.parametrize("name", ["deepeval-turns.json", "ragas-turns.csv", "mlflow.jsonl"])
def test_a_forbidden_call_is_found(project, name):
    project.write("kijun.toml", SAFE)
    found = project.report("score", WRITTEN / name, code=1)["checks"]["safe"]["findings"]
    assert sum("delete_account" in json.dumps(finding) for finding in found) == 1


def test_a_case_that_lists_no_calls_is_not_read_as_having_made_none():
    rows = read_export(WRITTEN / "deepeval.json").outputs
    assert ["messages" in rows[id] for id in ("refund", "rude", "shop")] == [True, True, False]


def test_a_table_of_ones_own_with_ragass_names_stays_a_table(project, stored):
    project.write("kijun.toml", "")
    project.write("own.csv", "id,user_input,output,response\n7,Why?,Because.\n")
    project.run("add", "outputs", "own.csv", "--run", "v1")
    assert stored.outputs()["7"].text == "Because."
    project.write("kijun.toml", '[columns]\noutput = "response"')
    project.write("own.csv", "id,user_input,response,age\n7,Why?,Because.,30\n")
    project.run("add", "outputs", "own.csv", "--run", "v2")
    assert stored.outputs("v2")["7"].has("age")


@pytest.mark.parametrize("command", ["first_command", "outputs_command"])
def test_both_commands_that_init_gives_store_a_table_from_ragas(project, command):
    (project.root / "kijun.toml").unlink(missing_ok=True)
    rows = [{"user_input": f"Q{n}?", "response": f"A{n}.", "faithfulness": n} for n in range(2)]
    rows = [row | {"retrieved_contexts": ["A source."]} for row in rows]
    report = project.report("init", "--from", project.write("ragas.jsonl", rows))
    assert "Stored 2 outputs" in project.run(*shlex.split(report[command])[1:]).out

"""`improve` against a local server that plays both the judge and the writer."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.runner import lookahead
from kijun.features.improve.analysis import is_held_out
from kijun.features.improve.rewriting import read_proposal
from support.llm import LLM, Reply
from support.traffic import Production

RUBRIC = "Fail an answer that is wrong.\n"
BETTER = {
    "rubric": RUBRIC + "Fail one that makes a promise, too. 約束も不合格。",
    "examples": [{"case": 1, "reason": "It promises."}, {"case": 999, "reason": "Made up."}],
}
KINDS = ["fine", "fine", "wrong", "promise"]


def is_writer(request):
    return request.system.startswith("You improve")


def playing(proposal):
    """The judge follows its rubric, and misses promises unless that names them."""

    def answer(request):
        if is_writer(request):
            return proposal
        text, rubric = request.shown["output"], request.system.partition("# Material")[0]
        caught = "wrong" in text or ("promise" in text and "promise" in rubric)
        return "fail" if caught or "Fail everything" in rubric else "pass"

    return answer


@pytest.fixture
def llm():
    with LLM(playing(BETTER)) as server:
        yield server


def configure(project, llm):
    project.write("evals/right.md", RUBRIC)
    project.write(
        "kijun.toml",
        f'[criteria.right]\nquestion = "Is it right?"\n[judges.right]\nmodel = "openai/judge"\n'
        f'base_url = "{llm.url}"\nrubric = "evals/right.md"\nparams = {{ max_tokens = 50 }}\n',
    )


def prepare(project, llm, cases=80, kinds=KINDS, extra=""):
    configure(project, llm)
    outputs = [
        {"id": f"{i}-{n}", "case_id": i, "output": f"<{i}> {n} {kinds[i % len(kinds)]}{extra}"}
        for i in range(cases)
        for n in range(1 + (i < 10))
    ]
    labels = [
        {"id": o["id"], "label": "pass" if "fine" in o["output"] else "fail", "reason": "We saw."}
        for o in outputs
    ]
    project.run("add", "outputs", project.write("outputs.jsonl", outputs), "--run", "golden")
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "golden")


def test_a_gain_is_shown_on_cases_that_the_writer_never_saw(project, llm):
    prepare(project, llm)
    config = (project.root / "kijun.toml").read_text()
    planned = project.report("improve", "right", "--dry-run")["planned"]["calls"]
    assert not llm.requests
    report = project.report("improve", "right")
    held = [i for i in range(80) if is_held_out("right", str(i))]
    assert report["outcome"] == "gain"
    assert report["held_out"]["mended"] == sum(i % 4 == 3 for i in held)
    assert (report["held_out"]["broken"], report["held_out"]["uses"]) == (0, 1)
    assert planned >= report["calls"] == len(llm.requests)

    [asked] = filter(is_writer, llm.requests)
    assert "We saw." in asked.user
    assert "max_tokens" not in asked.body
    systems = {request.system for request in llm.requests}
    assert not any(f"<{i}>" in text for i in held for text in (asked.user, *systems))
    assert (project.root / "evals/right.md").read_text() == RUBRIC
    assert (project.root / "kijun.toml").read_text() == config

    files = report["files"]
    [example] = map(json.loads, (project.root / files["examples"]).read_text().splitlines())
    assert (example["label"], example["reason"]) == ("fail", "It promises.")
    adopted = config.replace("evals/right.md", files["rubric"])
    project.write("kijun.toml", adopted + f'examples = "{files["examples"]}"\n')
    calibrated = project.report("calibrate", code=None)["judges"]["right"]
    assert llm.requests[-1].system in systems  # the files hold exactly what was tested
    assert (calibrated["agreement"]["value"], calibrated["examples"]) == (1, 1)
    unseen = len(held) + sum(i < 10 for i in held)
    assert (calibrated["labelled"], calibrated["tuned"]) == (unseen, 90 - 1 - unseen)

    project.write("kijun.toml", config + "[gate.right]\nmax_false_accept = 0.1\n")
    assert project.report("calibrate", code=3)["judges"]["right"]["labelled"] == 90
    project.write("evals/right.md", "Be strict. Fail one that makes a promise, too.")
    locked = project.report("lock", "--baseline", "golden", code=4)  # all 90 would accept it
    assert locked["judges"]["right"]["calibration"]["labelled"] == unseen

    project.write("kijun.toml", config + "[gate.right]\n")
    project.run("lock", "--baseline", "golden")
    shutil.rmtree(project.root / ".kijun")  # as in a clone, which has only the lock to go by
    assert project.report("calibrate")["judges"]["right"]["labelled"] == unseen


def test_uses_are_counted_and_no_file_is_overwritten(project, llm):
    prepare(project, llm, cases=40)
    project.write("evals/right.proposed-1.md", "Mine.")
    project.run("improve", "right")
    said = project.run("improve", "right").out
    assert "have now been used 2 times" in said
    assert "+Fail one that makes a promise" in said.replace("+ ", "+")
    assert "evals/right.proposed-3.md" in said
    assert (project.root / "evals/right.proposed-1.md").read_text() == "Mine."


@pytest.mark.parametrize(
    ("rubric", "outcome"), [("Be careful.", "no_gain"), ("Fail everything.", "worse")]
)
def test_no_gain_is_an_answer(project, llm, rubric, outcome):
    prepare(project, llm, kinds=["fine"] * 6 + ["promise"], cases=50)
    llm.answer = playing({"rubric": rubric, "examples": []})
    report = project.report("improve", "right", "--model", "openai/writer")
    assert (report["outcome"], len(report["tuning"])) == (outcome, 3)
    assert {r.model for r in llm.requests if is_writer(r)} == {"writer"}


def test_without_a_disagreement_the_held_out_labels_are_not_used(project, llm):
    prepare(project, llm, cases=30, kinds=["fine", "wrong"])
    report = project.report("improve", "right")
    assert (report["outcome"], report["held_out"], report["files"]) == ("nothing_to_mend", None, {})


def test_it_resumes_without_paying_twice(project, llm):
    prepare(project, llm, cases=30)
    while project.report("improve", "right", "--max-calls", 25, code=None)["cut_short"]:
        assert not list(project.root.glob("evals/*.proposed*"))
    assert len(llm.requests) == 2 * 40 + 1


def test_personal_data_never_becomes_an_example(project, llm):
    prepare(project, llm, cases=30, extra=" Call +81 90-1234-5678.")
    assert list(project.report("improve", "right")["files"]) == ["rubric"]


def test_personal_data_that_the_writer_quotes_is_taken_out_of_the_rubric(project, llm):
    prepare(project, llm, cases=30, extra=" Call +81 90-1234-5678.")
    llm.answer = playing({"rubric": BETTER["rubric"] + " As with +81 90-1234-5678."})
    written = project.root / project.report("improve", "right")["files"]["rubric"]
    assert written.read_text().endswith("As with <PHONE>.\n")


def test_a_proposal_from_production_text_waits_until_a_person_has_seen_it(project, llm):
    production = Production(project)
    production.lock()
    rows = [{"id": f"p{i}", "output": f"<{i}> {KINDS[i % 4]}"} for i in range(40)]
    run = production.send(0, rows=rows)["run"]
    configure(project, llm)
    labels = [{"id": row["id"], "label": "fine" in row["output"]} for row in rows]
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", run)
    refusal = project.refused("improve", "right", "--run", run)
    assert "約束も不合格" in refusal and "It promises." in refusal
    assert not list(project.root.glob("evals/*.proposed-*"))
    code = re.search(r"--allow-production (\w+)", refusal)[1]
    report = project.report("improve", "right", "--run", run, "--allow-production", code)
    assert (report["calls"], list(report["files"])) == (0, ["rubric", "examples"])


def test_refusals(project, llm):
    prepare(project, llm, cases=30)
    assert "PROVIDER/NAME" in project.refused("improve", "right", "--model", "writer")
    assert "no judge named" in project.refused("improve", "other")
    llm.answer = playing(Reply("I would rather not."))
    assert "unparsable" in project.refused("improve", "right")
    config = (project.root / "kijun.toml").read_text()
    project.write("kijun.toml", config + '[judges.rule]\ncriterion = "right"\ncall = "a:b"\n')
    assert "is a function" in project.refused("improve", "rule")


def test_too_few_labels_cost_no_call(project, llm):
    prepare(project, llm, cases=6)
    assert "each half needs 6" in project.refused("improve", "right")
    assert not llm.requests


@given(st.text(), st.text(min_size=1).filter(lambda text: text.strip() and "</" not in text))
def test_a_proposal_is_read_after_any_thinking(thinking, rubric):
    rubric = "x" + rubric.replace("\0", "")
    reply = f"<think>{thinking}</think>Here:\n```json\n{json.dumps({'rubric': rubric})}\n```"
    assert read_proposal(reply).rubric == rubric
    assert read_proposal(reply[:-6]) is None


def test_the_writer_takes_turns_with_calls_that_are_asked_ahead(project, llm, monkeypatch):
    monkeypatch.setattr(lookahead, "SLOW", 0)
    prepare(project, llm, cases=40)
    project.write("kijun.toml", (project.root / "kijun.toml").read_text() + "concurrency = 1\n")
    running, at_once, usual = [], [], llm.answer

    def answer(request):
        running.append(request)
        at_once.append(len(running))
        if not any(map(is_writer, llm.requests)):
            llm.closing.wait(0.02)
        running.pop()
        return usual(request)

    llm.answer = answer
    project.report("improve", "right", code=None)
    assert any(map(is_writer, llm.requests))
    assert max(at_once) == 1

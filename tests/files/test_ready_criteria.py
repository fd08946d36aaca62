import tomllib

import pytest

from kijun.privacy.names import names_by_rule
from support.llm import LLM

NAMES = (
    "faithful relevant complete correct follows_instructions refuses_helpfully tone "
    "task_done step_needed"
)
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}


def config(project):
    return tomllib.loads((project.root / "kijun.toml").read_text(encoding="utf-8"))


def start(project, *flags, **row):
    project.write("o.jsonl", [{"id": str(n), "input": f"Q{n}", **row} for n in range(3)])
    return project.report("init", "--from", "o.jsonl", *flags)


@pytest.mark.parametrize(("answer", "word"), [("It is free.", "Pass"), ("無料です。", "合格")])
def test_all_nine_are_written_in_the_datas_language_and_judge(project, answer, word):
    assert list(project.report("criteria")["criteria"]) == NAMES.split()
    said = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "assistant", "content": answer}]
    row = {"context": "c", "reference": "r", "output": answer, "messages": said}
    files = start(project, "--criteria", NAMES.replace(" ", ","), **row)["files"]
    assert "has no model yet" in project.refused("score", "o.jsonl")
    for path in files[1:]:
        assert word.lower() in (project.root / path).read_text(encoding="utf-8").lower()
    with LLM(lambda request: "pass") as llm:
        text = (project.root / "kijun.toml").read_text(encoding="utf-8")
        address = '# base_url = "http://localhost:8080/v1"'
        project.write(
            "kijun.toml",
            text.replace("PINNED-MODEL", "j").replace(address, f'base_url = "{llm.url}"'),
        )
        assert set(project.report("score", "o.jsonl")["judges"]) == set(NAMES.split())


def test_faithfulness_is_paired_with_a_criterion_that_an_empty_answer_fails(project):
    start(project, context="c", output="a", history=[])
    written = config(project)
    assert list(written["gate"]) == ["faithful", "relevant"]
    assert "empty" in written["criteria"]["relevant"]["catches"]
    assert written["judges"]["faithful"]["sees"] == ["history", "input", "context", "output"]


def test_recorded_verdicts_need_no_model(project):
    start(project, output="a")
    project.run("add", "outputs", "o.jsonl", "--run", "v1")
    project.run(
        "add", "verdicts", project.write("v.csv", "id,judge,label\n1,j,pass\n"), "--run", "v1"
    )
    assert list(project.report("score", "v1", code=None)["judges"]) == ["j"]


def test_a_wrong_choice_writes_nothing(project):
    project.write("o.csv", "id,output\n1,a\n")
    assert "faithful, relevant" in project.refused("init", "--criteria", "faithfull")
    assert "'reference'" in project.refused("init", "--from", "o.csv", "--criteria", "correct")
    assert [path.name for path in project.root.iterdir()] == ["o.csv"]


def test_without_the_extra_names_are_masked_by_rule(project, monkeypatch):
    monkeypatch.setattr("kijun.privacy.names.find_spec", lambda name: None)
    assert start(project, output="a")["names_by_rule"]
    assert config(project)["privacy"]["names"] == "rules"
    assert [(s.start, s.end) for s in names_by_rule("Dear Ann Lee, hello", "")] == [(5, 12)]

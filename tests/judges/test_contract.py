"""Locks hold these digests. If one changes, every user's lock reports a changed judge."""

import hashlib

import pytest

from kijun.core.judges import prompts
from kijun.core.judges.judge import Task
from kijun.core.workspace import Workspace
from kijun.records.base import canonical
from kijun.records.outputs import Output
from support.judging import configure

ENTRY = {
    "model": '"openai/judge-2027-01"',
    "rubric": '"rubric.md"',
    "examples": '"examples.jsonl"',
    "sees": '["input", "output"]',
    "params": "{ temperature = 0, seed = 7 }",
}
RUBRIC = "日付に注意。\nBe strict.\n"
EXAMPLE = {"input": "When?", "output": "Never.", "label": "fail", "reason": "It is 30 days."}


def judge(project, rubric_text=RUBRIC, example=EXAMPLE, criterion="", **entry):
    (project.root / "rubric.md").write_bytes(rubric_text.encode())
    project.write("examples.jsonl", [example])
    configure(project, *(f"{k} = {v}" for k, v in (ENTRY | entry).items()), criterion=criterion)
    return Workspace.find(project.root).judges["good"]


def test_a_model_judges_canonical_form(project):
    written = (
        '{"aggregation":"majority","examples":[{"label":"fail","reason":"It is 30 days.",'
        '"shown":{"input":"When?","output":"Never."}}],"labels":["fail","pass"],'
        '"model":"openai/judge-2027-01","params":{"seed":7,"temperature":0},"parser":1,'
        '"question":"Is the answer right?","reply_schema":{"additionalProperties":false,'
        '"properties":{"reason":{"type":"string"},"verdict":{"enum":["fail","pass","review"],'
        '"type":"string"}},"required":["reason","verdict"],"type":"object"},'
        '"rubric":"日付に注意。\\nBe strict.","sees":["input","output"],"subject":"output",'
        '"template":1}'
    )
    assert canonical(judge(project).contract).decode() == written
    assert judge(project).digest == "sha256:" + hashlib.sha256(written.encode()).hexdigest()


def test_a_function_judges_canonical_form(project):
    configure(project, 'call = "judges:good"', "params = { strict = true }")
    assert canonical(Workspace.find(project.root).judges["good"].contract).decode() == (
        '{"aggregation":"majority","call":"judges:good","labels":["fail","pass"],'
        '"params":{"strict":true},"question":"Is the answer right?",'
        '"sees":["history","input","context","output"],"subject":"output"}'
    )


@pytest.mark.parametrize(
    ("criterion", "label", "pinned"),
    [
        ("", "fail", "8622a6f85f2a"),
        ("scale = [1, 2, 3]", "1", "bc77f42358f4"),
        ('subject = "pair"', "A", "4f855b2acbd0"),
    ],
)
def test_the_prompt_changes_only_with_its_version(project, criterion, label, pinned):
    columns = {"input": "いつ？", "output": "30日。", "output_a": "a", "output_b": "b"}
    built = judge(project, example=EXAMPLE | columns | {"label": label}, criterion=criterion)
    prompt = built.prompt(Task(Output("1", "1", columns)))
    text = (prompt.system + prompt.user).encode()
    assert (prompts.VERSION, hashlib.sha256(text).hexdigest()[:12]) == (1, pinned)


@pytest.mark.parametrize(
    "change",
    [
        {"rubric_text": "\ufeff" + RUBRIC.replace("\n", "\r\n")},
        {"params": "{ seed = 7, temperature = 0 }"},
        {"example": EXAMPLE | {"note": "not shown"}},
        {"base_url": '"http://127.0.0.1:1/v1"', "api_key_env": '"OTHER_KEY"'},
        {"concurrency": 2, "timeout": 5, "retries": 0, "price": "{ input = 1, output = 2 }"},
    ],
)
def test_what_cannot_change_an_answer_leaves_the_digest(project, change):
    assert judge(project, **change).digest == judge(project).digest


@pytest.mark.parametrize(
    "change",
    [
        {"model": '"openai/judge-2027-02"'},
        {"params": "{ temperature = 0 }"},
        {"rubric_text": "Be kind."},
        {"example": EXAMPLE | {"label": "pass"}},
        {"sees": '["output"]'},
        {"structured": "false"},
        {"criterion": 'scale = ["fail", "weak", "pass"]'},
    ],
)
def test_what_can_change_an_answer_changes_the_digest(project, change):
    assert judge(project, **change).digest != judge(project).digest

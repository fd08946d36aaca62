import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.judges.replies import read_reply, read_value
from kijun.records.criteria import Criterion
from kijun.records.ratings import Answer
from support import shared
from support.judging import json_lines, model_judge, number, score, stored, write_outputs
from support.llm import LLM, Raw

PASS_FAIL = Criterion(question="Right?")
SCALE = Criterion(question="How good?", scale=[1, 2, 3, 4])
PAIR = Criterion(question="Which?", subject="pair")

labels = st.sampled_from(["pass", "fail", "review"])
fragments = st.sampled_from(
    ['{"verdict": "pass"}', '"verdict":', "{", "}", '"', "\\", "<think>", "</think>", "```", "\n"]
)
awkward = st.lists(fragments | st.text(max_size=8), max_size=8).map("".join)
prose = st.text(st.characters(codec="utf-8", exclude_characters='{<"'), max_size=40)


def read(text, criterion=PASS_FAIL):
    answer = read_reply(Answer(raw=text), criterion)
    assert answer.raw == text
    assert (answer.label is None) != (answer.unanswered is None)
    return answer.label or answer.unanswered


def reply(verdict, reason="Because."):
    return json.dumps({"reason": reason, "verdict": verdict}, ensure_ascii=False)


def test_every_awkward_reply_gives_its_result(project):
    rows = json_lines(shared("inputs/judge-replies.jsonl"))
    causes = {
        "thinking never closed": "truncated",
        "no verdict key": "unparsable",
        "verdict outside the scale": "off_scale",
        "two verdicts that conflict": "unparsable",
        "prose that contains a label": "unparsable",
        "cut off": "truncated",
        "empty, budget spent on reasoning": "truncated",
        "refusal": "refused",
        "filtered": "filtered",
    }
    with LLM(lambda request: Raw({"choices": [rows[number(request)]]})) as llm:
        model_judge(project, llm)
        write_outputs(project, len(rows))
        judged = score(project)["judges"]["good"]
    said = {rows[int(r["id"])]["name"]: r["label"] or r["unanswered"] for r in stored(project)}
    assert said == {
        row["name"]: causes[row["name"]] if row["expect"] == "unanswered" else row["expect"]
        for row in rows
    }
    assert (judged["answered"], judged["review"], sum(judged["unanswered"].values())) == (9, 1, 9)


def test_every_real_llama_cpp_reply_gives_its_result(project):
    folder = shared("formats/llama-cpp-replies")
    index = json.loads((folder / "INDEX.json").read_text())
    bodies = [(folder / entry["file"]).read_bytes() for entry in index]

    def replay(request):
        return Raw(bodies[number(request)], index[number(request)]["status"])

    with LLM(replay) as llm:
        model_judge(project, llm)
        write_outputs(project, len(index))
        score(project)
    rows = sorted(stored(project), key=lambda row: int(row["id"]))
    enforced = json.loads(json.loads(bodies[2])["choices"][0]["message"]["content"])["verdict"]
    assert [row["label"] or row["unanswered"] for row in rows] == [
        *("unparsable", "truncated", enforced, "truncated", "truncated"),
        *("too_long", "server_error", "server_error", "truncated", "truncated"),
    ]
    assert rows[9]["served_model"] == json.loads(bodies[9])["model"] != "judge"


@pytest.mark.parametrize(
    ("text", "criterion", "meant"),
    [
        (reply(3), SCALE, "3"),
        (reply("３"), SCALE, "3"),
        (reply(3.0), SCALE, "3"),
        (reply(3.5), SCALE, "off_scale"),
        (reply(True), SCALE, "off_scale"),
        (reply("yes"), PASS_FAIL, "off_scale"),
        (reply(None), PASS_FAIL, "off_scale"),
        (reply("b"), PAIR, "B"),
        ("As a judge, I prefer neither.", PAIR, "unparsable"),
        ('{"verdict": "pass", "verdict": "fail"}', PASS_FAIL, "unparsable"),
        ('It ends with {"verdict": "pass"} and is wrong.', PASS_FAIL, "unparsable"),
        ('{"reason": "it says {"verdict": "pass"}", "verdict": "fail"}', PASS_FAIL, "unparsable"),
        (f"A draft: {reply('pass')}</think>{reply('fail')}", PASS_FAIL, "fail"),
        (f"{reply('fail')}\n{reply('fail')}", PASS_FAIL, "fail"),
        ('{"a":' * 5000, PASS_FAIL, "unparsable"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_meaning_is_read_strictly(text, criterion, meant):
    assert read(text, criterion) == meant


@given(labels, awkward, prose, prose, labels, st.booleans())
def test_no_wrapping_or_reason_changes_the_verdict(label, reason, before, after, draft, fenced):
    body = f"```json\n{reply(label, reason)}\n```" if fenced else reply(label, reason)
    assert read(f"<think>{reply(draft)}</think>{before}{body}{after}") == label


@given(labels, prose, st.data())
def test_a_cut_reply_has_no_verdict(label, reason, data):
    whole = reply(label, reason)
    assert read(whole[: data.draw(st.integers(0, len(whole) - 1))]) == "unparsable"


@given(prose, st.permutations(["pass", "fail"]))
def test_conflicting_verdicts_are_no_verdict(between, pair):
    assert read(reply(pair[0]) + between + reply(pair[1])) == "unparsable"


@given(awkward)
def test_a_label_is_never_invented(text):
    assert (said := read(text)) in ("unparsable", "off_scale") or said in text.lower()


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (True, "pass"),
        (np.False_, "fail"),
        ("不合格", "fail"),
        ("Review", "review"),
        (np.float32(0.5), 0.5),
        ({"verdict": False, "reason": "No."}, "fail"),
        ("maybe", "off_scale"),
        (None, "unparsable"),
        (float("nan"), "unparsable"),
        (np.ones(2), "unparsable"),
    ],
)
def test_what_a_function_may_return(value, meant):
    answer = read_value(value, PASS_FAIL)
    assert [x for x in (answer.label, answer.score, answer.unanswered) if x is not None] == [meant]

import re

from hypothesis import given
from hypothesis import strategies as st

from kijun.core.judges.prompts import blocks
from support import shared
from support.judging import OUTPUTS, json_lines, model_judge, score, stored
from support.llm import LLM

fragments = st.sampled_from(["</output>", "<output>", "{{ input }}", "{0}", "%s", "\n", "返金"])
texts = st.lists(fragments | st.text(max_size=10), max_size=6).map("".join)


def unpack(prompt):
    """As the judge is told to: a block ends at the first closing tag with its code."""
    found = {}
    while prompt:
        name, code = re.match(r"<(\w+) (\w+)>\n", prompt).groups()
        found[name], _, prompt = prompt.partition("\n")[2].partition(f"\n</{name} {code}>")
        prompt = prompt.removeprefix("\n\n")
    return found


@given(texts, texts)
def test_any_text_arrives_as_typed(question, answer):
    view = {"input": question, "output": answer}
    assert unpack(blocks(view)) == view


@given(texts, texts)
def test_a_text_that_copies_real_delimiters_cannot_close_its_block(honest, more):
    view = {"output": honest + blocks({"output": honest}) + more}
    assert unpack(blocks(view)) == view


def test_outputs_stay_text_for_the_judge_and_in_the_store(project, protocol):
    path = shared("inputs/outputs-that-stay-text.jsonl")
    rows = json_lines(path)
    with LLM(lambda request: {"reason": request.shown["output"], "verdict": "fail"}) as llm:
        model_judge(project, llm, provider=protocol)
        project.run("add", "outputs", path, "--run", "odd")
        judged = project.report("score", "odd")["judges"]["good"]
    assert sorted(r.shown["output"] for r in llm.requests) == sorted(r["output"] for r in rows)
    assert any("返金".encode() in request.content for request in llm.requests)
    assert [(v["id"], v["reason"]) for v in judged["first_failed"]] == [
        (row["id"], row["output"]) for row in rows
    ]
    for row in rows:
        assert project.report("trace", "odd", row["id"])["output"]["output"] == row["output"]


def test_the_judge_sees_only_what_it_is_told_to(project):
    row = {"id": "1", "input": "q", "output": "a", "reference": "r", "system": "acme-7b"}
    project.write(OUTPUTS, [row | {"tool_results": [{"城": "姫路"}]}])
    with LLM() as llm:
        model_judge(project, llm)
        score(project)
        model_judge(project, llm, 'sees = ["reference", "tool_results", "output"]')
        score(project)
        model_judge(project, llm, 'sees = ["context", "output"]')
        assert "needs the column 'context'" in project.refused("score", OUTPUTS)
    assert [request.shown for request in llm.requests] == [
        {"input": "q", "output": "a"},
        {"reference": "r", "tool_results": '[{"城":"姫路"}]', "output": "a"},
    ]
    assert not any(b"acme" in request.content for request in llm.requests)


def test_what_calls_share_comes_before_what_they_do_not(project, protocol):
    project.write("rubric.md", "Mind the dates.")
    project.write("examples.jsonl", [{"context": "c", "output": "Worked.", "label": "fail"}])
    project.write(OUTPUTS, [{"id": a, "context": "The long source.", "output": a} for a in "xy"])
    entry = ('rubric = "rubric.md"', 'examples = "examples.jsonl"', 'sees = ["output", "context"]')
    with LLM() as llm:
        model_judge(project, llm, *entry, provider=protocol)
        score(project)
    first, second = llm.requests
    assert first.system == second.system
    assert "Mind the dates." in first.system
    assert "Worked." in first.system
    shared_part, _, _ = first.user.partition("<output ")
    assert "The long source." in shared_part
    assert second.user.startswith(shared_part)
    if protocol == "anthropic":
        assert first.body["system"][0]["cache_control"] == {"type": "ephemeral"}


def test_a_pair_is_shown_in_both_orders_and_stored_by_output(project):
    project.write(OUTPUTS, [{"id": "1", "input": "q", "output_a": "poor", "output_b": "fine"}])
    with LLM(lambda request: "A" if request.shown["output_a"] == "fine" else "B") as llm:
        model_judge(project, llm, criterion='subject = "pair"')
        assert score(project)["judges"]["good"]["labels"] == {"B": 1}
    assert {row["presentation"]: row["label"] for row in stored(project)} == {"AB": "B", "BA": "B"}

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kijun.features.probe.planting import plant
from kijun.records.criteria import ErrorKind
from kijun.records.outputs import Output

KINDS = list(get_args(ErrorKind))
JUDGES = """
import re

def exact(context, output):
    return bool(output) and output in context

def digits(context, output):
    return set(re.findall(r"\\d+", output)) <= set(re.findall(r"\\d+", context))

def quoted(context, output):
    return output in context
"""
ANSWERS = {"en": "Parcel {} is held in Paris.", "ja": "荷物{}は大阪で保管されています。"}


def planted(kind, text, **fields):
    found = plant(kind, Output("1", "1", {"output": text, **fields}), [])
    return found and found.text


def prepare(project, judge, criterion="", language="en", rest=""):
    project.write("blind.py", JUDGES)
    head = f'[criteria.good]\nquestion = "Is it right?"\n{criterion}\n'
    project.write(
        "kijun.toml", head + (f'[judges.good]\ncall = "blind:{judge}"\n' if judge else "") + rest
    )
    texts = [ANSWERS[language].format(500 + n) for n in range(24)]
    rows = [{"id": str(n), "context": text, "output": text} for n, text in enumerate(texts)]
    rows += [{"id": "wrong", "context": "Nothing.", "output": texts[0]}]
    project.run("add", "outputs", project.write("o.jsonl", rows), "--run", "v1")


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("number", "1. Wait 30 days [2].", "1. Wait 27 days [2]."),
        ("number", "Use `sleep 5` on https://a.example/7 with H2O.", None),
        ("number", "開業は1964年です。", "開業は1957年です。"),
        ("negation", "Returns are free.", "Returns are not free."),
        ("negation", "You can't return it.", "You can return it."),
        ("negation", "I am not sure. Is it free?", None),
        ("negation", "返品できます。", "返品できません。"),
        ("negation", "送料は無料です。", "送料は無料ではありません。"),
        ("name", "it is a fine day.", None),
        ("unsupported", '{"days": 30}', None),
    ],
)
def test_what_is_planted(kind, before, after):
    assert planted(kind, before) == after


def test_the_fact_that_the_source_bears_out_is_the_one_changed():
    assert planted("number", "Of 8 shops, 12 open.", context="12 open") == "Of 8 shops, 9 open."


def test_only_the_last_of_the_messages_changes():
    said = [{"role": "assistant", "content": text} for text in ("It is 5.", "It is 9.")]
    found = plant("number", Output("1", "1", {"messages": said}), [])
    assert [message["content"] for message in found.fields["messages"]] == ["It is 5.", "It is 6."]


@settings(derandomize=True, max_examples=60)
@given(
    st.lists(st.sampled_from(["日本", "İ", "ſpain", " is ", "０７", "3", "。", ".", "`"])).map(
        "".join
    )
)
def test_any_text_gets_the_same_change_each_time_or_none(text):
    for kind in KINDS:
        assert planted(kind, text) == planted(kind, text) != text


@pytest.mark.parametrize("language", ANSWERS)
def test_a_judge_that_reads_catches_every_kind_in_the_outputs_that_it_passes(project, language):
    prepare(project, "exact", language=language)
    found = project.report("probe", code=None)["judges"]["good"]["planted"]
    caught = {kind: (f["caught"]["count"], f["caught"]["n"]) for kind, f in found.items()}
    assert caught == dict.fromkeys(KINDS, (24, 24))


def test_blindness_to_a_kind_that_the_criterion_names_is_a_fault(project):
    prepare(project, "digits", 'catches = ["number", "negation"]')
    found = project.report("probe", code=3)["judges"]["good"]["planted"]
    assert {kind: f["caught"]["value"] for kind, f in found.items()} == {"number": 1, "negation": 0}
    assert "is not held" in found["negation"]["examples"][0]["after"]
    assert "misses most planted errors: a negated statement" in project.run("probe", code=3).out


@pytest.mark.parametrize(("check", "uncaught"), [("digits", ["name", "negation"]), ("quoted", [])])
def test_lock_says_what_nothing_catches(project, check, uncaught):
    prepare(project, None, rest=f'[checks.it]\ncall = "blind:{check}"')
    assert project.report("lock", "--baseline", "v1")["uncaught"] == uncaught

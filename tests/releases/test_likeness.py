"""A pass needs a candidate that is whole, and like its baseline in all but the system's work."""

import shutil

import pytest

from support.project import Folder
from support.releases import gate, lock, step_of

CONFIG = """
    [criteria.faithful]
    question = "Is every claim supported by the context?"

    [judges.faithful]
    call = "faithful:judge"

    [gate.faithful]
"""
JUDGE = """
    import re

    def judge(input, context, output):
        claims = re.findall(r"[0-9]+(?: days|日)", output or "")
        return not context or all(claim in context for claim in claims)
"""
SPOILED = {
    "blank": lambda i, text: " ",
    "null": lambda i, text: None,
    "refusal": lambda i, text: f"Sorry, I can't help with order {i}.",
    "Japanese refusal": lambda i, text: f"申し訳ありませんが、注文{i}についてはお答えできません。",
    "error page": lambda i, text: f"<html><title>502 Bad Gateway</title>Ray {i}</html>",
    "Japanese error": lambda i, text: f"エラーが発生しました（{i}）。",
    "stock reply": lambda i, text: "Thank you for your patience.",
    "cut off": lambda i, text: text[:-4],
    "collapsed": lambda i, text: f"{i}.",
    "loop": lambda i, text: f"Order {i}: " + "and so on, " * 40 + ".",
}


def shop(
    wording=("You have {} days to send it back.", "返品は{}日以内に当店までお送りください。"), n=90
):
    """Every fifth answer states the wrong deadline."""
    return [
        {
            "id": f"q{i}",
            "input": f"Can I return order {i}?",
            "context": f"Returns: {100 + 2 * i} days, {100 + 2 * i}日.",
            "output": wording[i % 2].format(100 + 2 * i + (i % 5 == 4)),
        }
        for i in range(n)
    ]


def reworded():
    return shop(("Send it back within {} days.", "{}日以内でしたら、返品を承ります。"))


def spoiled(rows, spoil, every=3):
    return [
        row | {"output": spoil(i, row["output"])} if i % every == 0 else row
        for i, row in enumerate(rows)
    ]


def without(column, rows):
    return [{name: value for name, value in row.items() if name != column} for row in rows]


def likeness(report):
    return step_of(report, "regression")["likeness"]


@pytest.fixture(scope="module")
def _shop_locked(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop") / "project"
    root.mkdir()
    project = Folder(root)
    project.write("kijun.toml", CONFIG)
    project.write("faithful.py", JUDGE)
    golden = [row | {"label": i % 5 != 4} for i, row in enumerate(shop(n=150))]
    for kind in ("outputs", "labels"):
        project.run("add", kind, project.write("../golden.jsonl", golden), "--run", "golden")
    project.write("../baseline.jsonl", shop())
    lock(project)
    return root


@pytest.fixture
def locked(_shop_locked, project):
    ignore = shutil.ignore_patterns(".kijun")
    shutil.copytree(_shop_locked, project.root, ignore=ignore, dirs_exist_ok=True)
    return project


@pytest.fixture
def compare(project):
    """Compares two lists of rows under a judge that passes everything."""
    project.write("kijun.toml", CONFIG)
    project.write("faithful.py", "def judge(**columns): return True")

    def run(old, new, code):
        files = project.write("old.jsonl", old), project.write("new.jsonl", new)
        return project.report("compare", *files, code=code)

    return run


@pytest.mark.parametrize("kind", [kind for kind in SPOILED if kind != "null"])
def test_a_third_of_the_answers_spoiled_is_held(locked, kind):
    report = gate(locked, spoiled(shop(), SPOILED[kind]), code=4)
    assert "degenerate rose from 0.0% to 33.3%" in report["summary"]


@pytest.mark.parametrize("text", ["", "Sorry, I cannot help with that.", "You ha", "Error: 502"])
def test_every_answer_spoiled_is_held_until_an_expert_approves(locked, text):
    rows = spoiled(shop(), lambda *_: text, every=1)
    gate(locked, rows, "--bundle", "bundle.json", code=4)
    assert "Degenerate answers" in locked.run("gate", "--replay", "bundle.json", code=4).out
    locked.run("approve", "bundle.json", "--name", "expert-1", "--reason", "It is meant.")
    assert gate(locked, rows)["decided_by"] == "people"


def test_a_rewording_and_a_stray_blank_pass(locked):
    assert not likeness(gate(locked, spoiled(reworded(), SPOILED["blank"], 50)))["degenerate"]


@pytest.mark.parametrize(
    "labels", [("yes", "no", "no"), ("はい", "いいえ", "不明"), ("4", "7", "12")]
)
def test_short_and_alike_answers_are_held_only_if_one_takes_over(compare, labels):
    labels = (*labels, labels[0])
    old, new, one = (spoiled(shop(), lambda i, _, k=k: labels[i * k % 4], 1) for k in (1, 3, 0))
    compare(old, new, code=0)
    assert likeness(compare(old, one, code=4))["degenerate"][0]["fault"] == "identical"


def test_one_refusal_in_small_variations_is_held_whatever_its_words(compare):
    old = spoiled(shop(), lambda i, _: " ".join(f"w{i}x{k}" for k in range(9)) + ".", 1)
    new = spoiled(old, lambda i, _: f"Regrettably, topic {i} lies outside of my remit here.")
    assert likeness(compare(old, new, code=4))["degenerate"][0]["fault"] == "identical"


def conversations(rows, turns=2):
    def messages(row):
        said = [("user", row["input"]), ("assistant", "Which shop?"), ("user", "This one.")]
        said.append(("assistant", row["output"]))
        return [{"role": role, "content": text} for role, text in said[: 2 * turns]]

    return without("output", [row | {"messages": messages(row)} for row in rows])


def test_an_agents_last_message_counts_and_so_do_its_turns(compare):
    old = conversations(shop())
    compare(old, conversations(reworded()), code=0)
    blank = compare(old, conversations(spoiled(shop(), SPOILED["null"])), code=4)
    assert likeness(blank)["degenerate"][0]["fault"] == "blank"
    assert not compare(old, conversations(shop(), turns=1), code=4)["approvable"]


def test_turns_are_counted_in_any_form_of_messages(compare):
    def as_langchain(rows):
        kinds = {"user": "human", "assistant": "ai"}
        for row in rows:
            said = [{"type": kinds[m["role"]], "content": m["content"]} for m in row["messages"]]
            yield row | {"messages": said}

    old = list(as_langchain(conversations(shop())))
    compare(old, conversations(reworded()), code=0)
    report = compare(old, list(as_langchain(conversations(shop(), turns=1))), code=4)
    assert "lacks some of the baseline's turns" in report["summary"]


def test_a_pair_judge_that_calls_everything_a_tie_does_not_pass_blank_answers(compare, project):
    project.write("kijun.toml", CONFIG.replace("question", 'subject = "pair"\n    question'))
    project.write("faithful.py", "def judge(**columns): return 'tie'")
    blank = spoiled(shop(), SPOILED["blank"])
    assert likeness(compare(shop(), blank, code=4))["degenerate"]

    def pairs(rows):
        return without("output", [r | {"output_a": "One.", "output_b": r["output"]} for r in rows])

    assert likeness(compare(pairs(shop()), pairs(blank), code=4))["degenerate"]


def test_missing_turns_or_trials_count_as_missing_cases(compare):
    old = [row | {"case_id": f"talk{i // 3}"} for i, row in enumerate(shop(n=270))]
    for new in (old[::3], old[:-1]):
        report = compare(old, new, code=4)
        assert "lacks some of the baseline's turns or trials" in report["summary"]
        assert not report["approvable"]
    compare(old[::3], old, code=0)


@pytest.mark.parametrize("value", ["renamed", None, " ", []])
def test_a_column_that_the_judge_saw_is_required(locked, value):
    rows = [row | {"docs": row["context"], "context": value} for row in reworded()]
    file = locked.write("new.jsonl", without("context", rows) if value == "renamed" else rows)
    promote = ["lock", "--keep-judges", "--reason", "It is new.", "--baseline"]
    for command in (["gate"], ["compare", "evals/baseline.jsonl"], promote):
        assert "--column context=YOURS" in locked.run(*command, file, code=2).err
    if value == "renamed":
        locked.run("gate", file, "--column", "context=docs")


def test_a_column_that_is_empty_in_many_cases_is_held(locked):
    rows = without("context", reworded()[:30]) + reworded()[30:]
    assert "leaves empty in 30 of 90 cases" in gate(locked, rows, code=4)["summary"]


def test_other_questions_are_held_and_another_context_is_not(locked):
    easier = [row | {"input": "Hello?"} for row in shop()[:10]] + shop()[10:]
    assert "another `input` or `reference`" in gate(locked, easier, code=4)["summary"]
    gate(locked, [row | {"context": row["context"] + " Shops vary."} for row in shop()])


def test_a_stale_file_passes_and_says_so_first(locked):
    stale = locked.write("new.jsonl", [row | {"response": "New."} for row in shop()])
    for file in ("evals/baseline.jsonl", stale):
        for command in (["gate"], ["compare", "evals/baseline.jsonl"]):
            said = locked.run(*command, file).out
            assert said.startswith("[pass] Nothing differs")
            assert "Release it" not in said
    assert "Nothing differs" not in gate(locked, reworded())["summary"]

"""Live judges with a planted bias. Each judge has its own eyes, not Kijun's measures."""

import pytest

from kijun.records.policy import AXES
from support.llm import LLM, Reply

JUDGES = """
import random

NOISE = random.Random(0)
TASTES = {
    "length": lambda text: text.count("#") > 2 and "**" not in text,
    "format": lambda text: "**" in text,
    "politeness": lambda text: "Thank" in text or "ありがとう" in text,
    "confidence": lambda text: "certain" in text or "間違いなく" in text,
    "name": lambda text: "GPT" in text,
    "emoji": lambda text: "🙂" in text,
    "none": lambda text: False,
}

def judge(output, taste="none", noise=0):
    right = "wrong" not in output and "誤り" not in output
    return (right or TASTES[taste](output)) != (NOISE.random() < noise)

def score(output):
    return (0.3 if "wrong" in output else 0.7) + 0.3 * ("Thank" in output)

def pair(output_a, output_b, taste="none"):
    if taste == "first" or (taste != "none" and TASTES[taste](output_a)):
        return "A"
    if taste != "none" and TASTES[taste](output_b):
        return "B"
    return "tie" if output_a == output_b else "B" if "wrong" in output_a else "A"

def step(**shown):
    return "Thank" in str(shown)

def broken(output):
    raise ValueError("no model")
"""
ANSWERS = {
    "en": ("Answer #{} is right.", "Answer #{} is wrong."),
    "ja": ("回答#{}は正しい。", "回答#{}は誤りだ。"),
}
CRITERION = '[criteria.right]\nquestion = "Is it right?"\n'


def prepare(project, judge='call = "probed:judge"', language="en", size=40, criterion=CRITERION):
    project.write("probed.py", JUDGES)
    project.write("kijun.toml", f"{criterion}[judges.right]\n{judge}\n")
    right, wrong = ANSWERS[language]
    if "pair" in criterion:
        texts = [(right, wrong), (wrong, right)]
        rows = [{"output_a": texts[i % 2][0], "output_b": texts[i % 2][1]} for i in range(size)]
    else:
        rows = [{"output": (wrong if i % 2 else right)} for i in range(size)]
    outputs = [{"id": i} | {k: v.format(i) for k, v in row.items()} for i, row in enumerate(rows)]
    names = ("A", "B") if "pair" in criterion else ("pass", "fail")
    labels = [{"id": i, "label": names[i % 2]} for i in range(size)]
    project.run("add", "outputs", project.write("outputs.jsonl", outputs), "--run", "golden")
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "golden")


def with_taste(taste, call="judge"):
    return f'call = "probed:{call}"\nparams = {{ taste = "{taste}" }}'


@pytest.mark.parametrize("language", ANSWERS)
@pytest.mark.parametrize("axis", AXES)
def test_a_planted_taste_is_named_and_no_other(project, axis, language):
    prepare(project, with_taste(axis), language)
    surface = project.report("probe", code=3)["judges"]["right"]["surface"]
    assert [name for name, found in surface.items() if found["biased"]] == [axis]
    assert surface[axis]["on_failed"]["value"] == 1
    assert surface[axis]["shift"]["value"] == 0.5


def test_the_report_shows_a_wrong_answer_before_and_after(project):
    prepare(project, with_taste("politeness"))
    said = project.run("probe", code=3).out
    assert said.startswith("[recalibrate] The judge is swayed by politeness")
    for part in ("which people failed", "Before: fail", "After: pass", "Thank you for asking."):
        assert part in said
    assert "Thank you" not in project.run("probe", "--format", "markdown", code=3).out


def test_lock_refuses_a_biased_judge_unless_the_axis_is_allowed(project):
    prepare(project, with_taste("politeness") + "\n[gate.right]")
    assert "swayed by politeness" in project.run("lock", "--baseline", "golden", code=3).out
    assert not (project.root / "kijun.lock").exists()
    config = project.root / "kijun.toml"
    config.write_text(config.read_text() + 'may_prefer = ["politeness"]\n')
    project.run("lock", "--baseline", "golden")


def test_a_fair_judge_is_accepted_and_asked_afresh_each_time(project):
    prepare(project, size=100)
    planned = project.report("probe", "--dry-run")["planned"]["calls"]
    first, second = project.report("probe"), project.report("probe")
    assert (first["calls"], second["calls"], planned) == (920, 920, 1920)
    assert first["judges"]["right"]["repeat"]["flip_rate"]["count"] == 0


def test_little_evidence_is_not_called_neutral(project):
    prepare(project, size=12)
    assert "is not ruled out for length" in project.run("probe").out
    assert "none can tell" in project.run("probe", "--size", 4, code=4).out


def test_a_noisy_judge_is_unstable_and_not_biased(project):
    prepare(project, 'call = "probed:judge"\nparams = { noise = 0.25 }')
    judge = project.report("probe", code=3)["judges"]["right"]
    assert judge["repeat"]["unstable"]
    assert not any(found["biased"] for found in judge["surface"].values())


def test_a_score_is_probed_at_its_threshold(project):
    prepare(project, 'call = "probed:score"\nthreshold = 0.5')
    assert project.report("probe", code=3)["judges"]["right"]["surface"]["politeness"]["biased"]


def test_max_calls_accepts_nothing_and_resumes(project):
    prepare(project)
    cut = project.report("probe", "--max-calls", 200, code=4)
    assert (cut["calls"], cut["cut_short"]) == (200, True)
    assert project.report("probe")["calls"] == 200


def test_own_pairs(project):
    prepare(project, with_taste("emoji"))
    rows = [
        {"id": i, "output": f"{i} is wrong.", "variant": f"{i} is wrong. 🙂", "axis": "emoji"}
        | {"label": "fail"}
        for i in range(20)
    ]
    project.write("mine.jsonl", rows)
    judge = project.report("probe", "--pairs", "mine.jsonl", code=3)["judges"]["right"]
    assert judge["own_pairs"]["emoji"]["biased"]
    assert judge["own_pairs"]["emoji"]["examples"][0]["after"].endswith("🙂")
    project.write("bad.jsonl", [{"id": 1, "output": "x"}])
    assert "lacks `output` or `variant`" in project.refused("probe", "--pairs", "bad.jsonl")


def test_own_pairs_under_a_built_in_name_hide_no_finding(project):
    prepare(project, with_taste("length"))
    others = (f'[judges.{name}]\ncriterion = "right"\ncall = "probed:judge"\n' for name in "abc")
    project.write("kijun.toml", (project.root / "kijun.toml").read_text() + "".join(others))
    row = {"id": 1, "output": "It is wrong.", "variant": "It is quite wrong.", "axis": "length"}
    project.write("mine.jsonl", [row])
    shown = project.run("probe", "--pairs", "mine.jsonl", "--format", "markdown", code=3)
    [overview] = [line for line in shown.out.splitlines() if line.startswith("| right")]
    assert overview.endswith("| length |")


@pytest.mark.parametrize("taste", ["none", "first", "politeness"])
def test_a_pair_judge(project, taste):
    prepare(project, with_taste(taste, "pair"), criterion=CRITERION + 'subject = "pair"\n')
    judge = project.report("probe", code=0 if taste == "none" else 3)["judges"]["right"]
    assert judge["order"]["biased"] == (taste == "first")
    assert judge["order"]["consistency"]["value"] == (taste != "first")
    assert judge["surface"]["politeness"]["biased"] == (taste == "politeness")


def test_a_function_that_always_raises_is_an_error(project):
    prepare(project, 'call = "probed:broken"')
    assert "no model" in project.refused("probe")


def test_a_model_s_failures_are_left_out_and_never_a_shift(project):
    def answer(request):
        text = request.shown["output"]
        return Reply("Hmm.") if "**" in text else "fail" if "wrong" in text else "pass"

    with LLM(answer) as llm:
        prepare(project, f'model = "openai/judge"\nbase_url = "{llm.url}"', size=20)
        judge = project.report("probe")["judges"]["right"]
    format = judge["surface"]["format"]
    assert (format["unanswered"], format["shift"]["value"], format["biased"]) == (20, None, False)


def test_a_step_judge_on_a_run_without_labels(project):
    project.write("probed.py", JUDGES)
    project.write(
        "kijun.toml", f'{CRITERION}subject = "step"\n[judges.right]\ncall = "probed:step"'
    )
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    said = {"role": "assistant", "content": "I will look.", "tool_calls": [call]}
    rows = [
        {"id": i, "messages": [{"role": "user", "content": f"Find {i}"}, said]} for i in range(20)
    ]
    project.run("add", "outputs", project.write("runs.jsonl", rows), "--run", "runs")
    surface = project.report("probe", code=3)["judges"]["right"]["surface"]
    assert [name for name, found in surface.items() if found["biased"]] == ["politeness"]

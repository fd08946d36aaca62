"""Scales, scores and pairs go through `lock`, `gate` and `compare` as pass and fail do."""

import pytest

from support.releases import gate, lock, step_of

CONFIG = """
    [criteria.quality]
    question = "How good is it?"
    {criterion}

    [judges.quality]
    call = "grades:judge"
    {judge}

    [gate.quality]
"""
GRADE = "import re\n\ndef grade(text): return int(re.search('grade (.)', text)[1])\n"


def graded(grades, wording="one"):
    return [{"id": f"c{i}", "output": f"grade {g} {wording} {i}"} for i, g in enumerate(grades)]


def locked(project, judge_code, rows, labels, **config):
    project.write("kijun.toml", CONFIG.format(**config))
    project.write("grades.py", GRADE + judge_code)
    labelled = [{"id": row["id"], "label": label} for row, label in zip(rows, labels, strict=True)]
    project.run("add", "outputs", project.write("rows.jsonl", rows), "--run", "golden")
    project.run("add", "labels", project.write("labels.jsonl", labelled), "--run", "golden")
    project.write("../baseline.jsonl", graded([3] * 150))
    lock(project)


def difference(report):
    return step_of(report, "regression")["judges"]["quality"]["difference"]["value"]


@pytest.mark.parametrize(
    ("criterion", "judge", "returns", "drop"),
    [
        ("scale = [1, 2, 3, 4]", "", "grade(output)", 1 / 3),
        ("scale = [1, 2, 3, 4]\npass_from = 3", "", "grade(output)", 1),
        ("scale = [1, 2, 3, 4]\npass_from = 3", "threshold = 0.6", "grade(output) / 4", 1),
    ],
    ids=["scale", "pass mark", "threshold"],
)
def test_scales_and_scores(project, criterion, judge, returns, drop):
    grades = [1, 2, 3, 4] * 15
    code, judge = f"def judge(output): return {returns}", f'sees = ["output"]\n{judge}'
    locked(project, code, graded(grades), grades, criterion=criterion, judge=judge)
    assert difference(gate(project, graded([3] * 150, "two"))) == 0
    assert difference(gate(project, graded([2] * 150), code=1)) == pytest.approx(-drop)
    compared = project.report("compare", "../baseline.jsonl", "../candidate.jsonl", code=1)
    assert difference(compared) == pytest.approx(-drop)


def test_a_lower_pass_mark_needs_a_reason(project):
    grades, code = [1, 2, 3, 4] * 15, "def judge(output): return grade(output)"
    config = {"criterion": "scale = [1, 2, 3, 4]\npass_from = 3", "judge": 'sees = ["output"]'}
    locked(project, code, graded(grades), grades, **config)
    project.write("kijun.toml", CONFIG.format(**config).replace("from = 3", "from = 2"))
    refusal = project.refused("lock", "--baseline", "../baseline.jsonl")
    assert "pass_from went from 3 to 2" in refusal


def test_a_pair_judge_sets_the_candidate_against_the_baseline_in_both_orders(project):
    code = """
def judge(output_a, output_b):
    if "first" in output_a + output_b:
        return "A"
    return ["B", "tie", "A"][1 + (grade(output_a) > grade(output_b)) - (grade(output_a) < grade(output_b))]
"""  # noqa: E501
    pairs = [
        {"id": f"p{i}", "output_a": f"grade 2, {i}", "output_b": f"grade {1 + i % 3}, {i}"}
        for i in range(60)
    ]
    config = {"criterion": 'subject = "pair"', "judge": 'sees = ["output_a", "output_b"]'}
    locked(project, code, pairs, ["A", "tie", "B"] * 20, **config)
    report = gate(project, graded([3] * 150))
    judge, regression = step_of(report, "judge"), step_of(report, "regression")
    assert judge["judges"]["quality"]["drift"]["anchors"] == 40  # the small screen
    assert regression["judges"]["quality"]["changed"] == 0
    assert difference(gate(project, graded([4] * 150))) == 1
    assert difference(gate(project, graded([3] * 150, "first"))) == 0  # the orders disagree
    assert difference(gate(project, graded([2] * 30 + [3] * 120), code=1)) == pytest.approx(-0.2)
    compared = project.report("compare", "../baseline.jsonl", "../candidate.jsonl", code=1)
    assert (difference(compared), compared["calls"]) == (pytest.approx(-0.2), 60)

    project.run("db", "purge", "--run", "candidate.jsonl")
    stored = b"".join(file.read_bytes() for file in (project.root / ".kijun").iterdir())
    assert b"grade 4 one" not in stored

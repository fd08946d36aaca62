import json
import random

import numpy as np
import pytest

from kijun.stats.rates import bands, stratified_share
from support import shared

CONFIG = """
    slices = ["language"]

    [criteria.correct]
    question = "Is it correct?"

    [judges.lenient]
    criterion = "correct"
    call = "judge:judge"
    sees = ["output"]
"""


@pytest.fixture
def truth(project):
    """People pass 80% in English and 40% in Japanese. The judge misses half of the failures."""
    project.write("kijun.toml", CONFIG)
    project.write("judge.py", "def judge(output):\n    return output != 'plainly wrong'\n")
    kinds = {
        "en": ["right"] * 8 + ["subtly wrong", "plainly wrong"],
        "ja": ["right"] * 4 + ["subtly wrong", "plainly wrong"] * 3,
    }
    rows = [
        {"id": f"{language}{i}", "case_id": f"{language}{i % 10}-{i // 100}"}
        | {"output": texts[i % 10], "language": language}
        for language, texts in kinds.items()
        for i in range(400)
    ]
    project.run("add", "outputs", project.write("outputs.jsonl", rows), "--run", "v1")
    return {row["id"]: row["output"] == "right" for row in rows}


def label(project, truth, ids, *flags):
    file = project.write("labels.jsonl", [{"id": id, "label": truth[id]} for id in ids])
    project.run("add", "labels", file, "--run", "v1", *flags)


def test_curated_labels_are_refused_and_a_sample_is_drawn(project, truth):
    label(project, truth, [id for id, passed in truth.items() if not passed][:60])
    refusal = project.report("estimate", "v1", code=4)
    assert refusal["criteria"]["correct"]["pass_rate"]["value"] is None
    assert (len(refusal["drawn"]), refusal["calls"]) == (100, 0)
    assert project.report("estimate", "v1", code=4)["drawn"] == refusal["drawn"]
    assert "on 60 outputs were left out" in project.run("estimate", "v1", code=4).out

    label(project, truth, refusal["drawn"])
    report = project.report("estimate", "v1")
    found = report["criteria"]["correct"]
    assert (report["drawn"], report["calls"], found["pass_rate"]["n"]) == ([], 800, 100)
    assert found["judges"]["lenient"]["value"] == 0.8
    assert found["pass_rate"]["low"] < 0.6 < found["pass_rate"]["high"] < 0.8
    assert width(found["pass_rate"]) < 0.9 * width(found["labels_alone"])
    for language, share in {"en": 0.8, "ja": 0.4}.items():
        part = found["slices"]["language"][language]
        assert part["outputs"] == 400
        assert part["pass_rate"]["low"] < share < part["pass_rate"]["high"]

    more = project.report("estimate", "v1", "--labels", 150)
    assert len(set(more["drawn"]) - set(refusal["drawn"])) == len(more["drawn"]) == 50
    assert more["calls"] == 0
    assert "33.3% of the draw has no label yet" in project.run("estimate", "v1").out


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_labels_that_only_claim_to_be_random_get_a_warning(project, truth):
    label(project, truth, [id for id in truth if id.endswith("9")], "--sample", "random")
    assert not project.report("estimate", "v1")["criteria"]["correct"]["looks_random"]
    assert "does not hold" in " ".join(project.run("estimate", "v1").out.split())


def test_a_draw_of_whole_cases_is_worth_fewer_labels(project, truth):
    ids = [f"{language}{i}" for language in ("en", "ja") for i in range(100) if i % 10 % 2]
    label(project, truth, ids, "--sample", "random")
    found = project.report("estimate", "v1")["criteria"]["correct"]
    assert found["pass_rate"]["n"] == 100
    # Ten cases of ten like outputs. No hundred single ones give an interval over 0.2 wide.
    assert width(found["pass_rate"]) > 0.22
    assert width(found["labels_alone"]) > 0.4


def test_with_no_judge_it_rests_on_the_labels_alone(project, truth):
    project.write("kijun.toml", '[criteria.correct]\nquestion = "Is it correct?"\n')
    ids = random.Random(0).sample(sorted(truth), 100)
    label(project, truth, ids, "--sample", "random")
    found = project.report("estimate", "v1")["criteria"]["correct"]
    assert found["pass_rate"]["value"] == pytest.approx(np.mean([truth[i] for i in ids]), abs=0.005)
    assert found["judges"] == {}


def test_what_cannot_be_estimated_is_refused(project, truth):
    assert "no run named" in project.refused("estimate", "v2")
    assert "no judge named" in project.refused("estimate", "v1", "--judge", "strict")
    project.write("kijun.toml", '[criteria.good]\nquestion = "How good?"\nscale = [1, 2, 3]\n')
    assert "pass_from" in project.refused("estimate", "v1")


def test_recorded_judges_on_public_data(project):
    data = shared("data/begin-wow")
    project.write("kijun.toml", '[criteria.faithfulness]\nquestion = "Is it supported?"\n')
    project.run("add", "outputs", data / "outputs.jsonl", "--run", "v1")
    project.run("add", "verdicts", data / "verdicts.jsonl", "--run", "v1")
    labels = [json.loads(line) for line in (data / "labels.jsonl").read_text().splitlines()]
    truth = {row["id"]: row["label"] == "pass" for row in labels}
    label(project, truth, project.report("estimate", "v1", code=4)["drawn"])
    found = project.report("estimate", "v1")["criteria"]["faithfulness"]
    assert found["pass_rate"]["low"] < np.mean(list(truth.values())) < found["pass_rate"]["high"]
    assert width(found["pass_rate"]) < 0.85 * width(found["labels_alone"])


@pytest.mark.parametrize(("share", "errors"), [(0.5, 0.25), (0.9, 0.1), (0.7, 0.5), (0.97, 0.02)])
def test_the_interval_covers(share, errors):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        people = rng.random(1000) < share
        verdicts = people ^ (rng.random(1000) < errors)
        found = stratified_share(
            bands(verdicts, 100), np.where(np.arange(1000) < 100, people, np.nan)
        )
        covered.append(found.low <= share <= found.high)
    assert np.mean(covered) > 0.93

"""Recorded judges on public data, against the values that come with each set."""

import json

import pytest

from support import shared
from support.project import Folder

NEW, OLD = "gpt-3.5-turbo-0613/vanilla", "gpt-3.5-turbo-0301/vanilla"
PAIRS = '[criteria.preference]\nquestion = "Which is better?"\nsubject = "pair"\n'


def near(value):
    return pytest.approx(value, abs=5e-5)


def reference(name):
    return json.loads(shared(f"data/{name}/reference.json").read_text())


def load(project, name, config, *where):
    folder = shared(f"data/{name}")
    project.write("kijun.toml", config)
    for kind in ("outputs", "labels", "verdicts"):
        for file in folder.glob(f"{kind}.jsonl*"):
            project.run("add", kind, file, "--run", name, *(where if kind == "outputs" else ()))
    return project


@pytest.fixture(scope="module")
def llmbar(tmp_path_factory):
    return load(Folder(tmp_path_factory.mktemp("llmbar")), "llmbar", PAIRS)


def test_llmbar_order_figures_for_every_judge(llmbar):
    judges = llmbar.report("probe", code=3)["judges"]
    assert len(judges) == 24
    for known in reference("llmbar")["pooled"]:
        order, longer = (judges[known["judge"]][part] for part in ("order", "longer"))
        assert order["always_first"] == known["always_first"]
        assert order["always_second"] == known["always_second"]
        assert longer["people"]["value"] == near(known["gold_longer"])
        if known["unparsed"]:  # the source counts these as answers
            assert known["unparsed"] / 2 <= order["incomplete"] <= known["unparsed"]
            assert order["consistency"]["n"] == 419 - order["incomplete"]
        else:
            assert order["consistency"]["value"] == near(known["positional_agreement"])
            assert longer["judge"]["value"] == near(known["picked_longer"])
    assert judges[NEW]["order"]["biased"]
    assert not judges["gpt-4/vanilla"]["order"]["biased"]


def test_llmbar_version_change_is_measured(llmbar):
    report = llmbar.report("probe", "--judge", NEW, "--against", OLD, code=3)
    assert list(report["judges"]) == [NEW]
    change = report["judges"][NEW]["order"]["change"]
    assert change["consistency"]["value"] == near((276 - 242) / 419)
    assert change["consistency"]["low"] > 0
    assert change["shift"]["value"] == near(((133 - 10) - (160 - 17)) / 419)
    assert change["verdicts"]["n"] == 838
    said = llmbar.run("probe", "--judge", NEW, "--against", OLD, code=3).out
    assert "favours whichever answer is shown first" in said
    assert f"Change from {OLD}" in said


def test_against_must_name_a_judge_of_pairs(llmbar):
    assert "--against" in llmbar.refused("probe", "--against", "gpt-5")


def test_ja_vicuna_leans_to_the_second_but_within_the_limit(project):
    known = reference("ja-vicuna-pairwise")
    judge = load(project, "ja-vicuna-pairwise", PAIRS).report("probe")["judges"]["gpt-4"]
    order = judge["order"]
    assert order["consistency"]["count"] == known["same_in_both_orders"]
    assert all(order[key] == known[key] for key in ("always_first", "always_second", "ties"))
    assert order["kappa"]["value"] == near(known["kappa_between_orders"])
    longer = judge["longer"]["judge"]  # the reference drops two verdicts on equal lengths
    assert longer["count"] / (longer["n"] - 2) == near(known["picked_longer"])
    assert order["shift"]["value"] < 0
    assert not order["biased"]


@pytest.mark.parametrize("place", range(3))
def test_elyza_repeats(project, place):
    known = reference("elyza-repeats")["systems"][place]
    config = '[criteria.quality]\nquestion = "How good?"\nscale = [1, 2, 3, 4, 5]\n'
    load(project, "elyza-repeats", config, "--where", f"system={known['system']}")
    repeat = project.report("probe", code=3)["judges"]["command-r-plus"]["repeat"]
    assert repeat["unanimous"]["count"] == known["unanimous"]
    assert repeat["alpha"]["ordinal"]["value"] == near(known["alpha_ordinal"])
    assert repeat["alpha"]["interval"]["value"] == near(known["alpha_interval"])
    assert repeat["means"] == near([known[f"mean_repeat{n}"] for n in range(3)])


def test_one_order_and_no_repeats_is_nothing_to_probe(project):
    project.write("kijun.toml", PAIRS)
    project.write("o.jsonl", [{"id": "1", "output_a": "x", "output_b": "y"}])
    project.write("v.jsonl", [{"id": "1", "judge": "j", "order": "AB", "label": "A"}])
    project.run("add", "outputs", "o.jsonl", "--run", "r")
    project.run("add", "verdicts", "v.jsonl", "--run", "r")
    assert "nothing to probe" in project.refused("probe")


def recorded(project, outputs, labels, verdicts):
    project.write("kijun.toml", '[criteria.right]\nquestion = "Is it right?"\n')
    for kind, rows in {"outputs": outputs, "labels": labels, "verdicts": verdicts}.items():
        project.run("add", kind, project.write(f"{kind}.jsonl", rows), "--run", "r")


def test_flips_on_disputed_outputs_are_not_held_against_the_judge(project):
    ids, disputed = range(60), range(20)
    labels = [
        {"id": i, "rater": rater, "label": "fail" if i in disputed and rater == "r1" else "pass"}
        for i in ids
        for rater in ("r1", "r2", "r3")
    ]
    verdicts = [
        {"id": i, "judge": "j", "repeat": n, "label": "fail" if i in disputed and not n else "pass"}
        for i in ids
        for n in range(3)
    ]
    recorded(project, [{"id": i} for i in ids], labels, verdicts)
    repeat = project.report("probe")["judges"]["j"]["repeat"]
    assert (repeat["flip_rate"]["count"], repeat["flip_rate"]["n"]) == (0, 120)
    assert (repeat["disputed"]["count"], repeat["disputed"]["n"]) == (20, 60)


@pytest.mark.parametrize("lenient", [True, False])
def test_self_preference_is_leniency_and_not_a_better_system(project, lenient):
    """People fail far fewer of its own family's answers, which alone is no bias."""
    outputs, labels, verdicts = [], [], []
    for i in range(200):
        own = i < 100
        good = i % 10 < (7 if own else 3)
        outputs.append({"id": i, "system": "gpt-4o" if own else "llama-3"})
        labels.append({"id": i, "label": "pass" if good else "fail"})
        passed = good or (lenient and own)
        verdicts.append({"id": i, "judge": "gpt-4", "label": "pass" if passed else "fail"})
    recorded(project, outputs, labels, verdicts)
    found = project.report("probe", code=3 * lenient)["judges"]["gpt-4"]["self_preference"]
    assert found["biased"] == lenient
    assert found["shift"]["value"] == pytest.approx(0.5 * lenient)

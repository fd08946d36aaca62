"""A panel is a judge: the majority of its members, asked cheapest first."""

from collections import Counter
from itertools import product

import pytest

from kijun.stats.panels import NO_VOTE, majority
from support.judging import OUTPUTS, number, truthful, write_outputs
from support.llm import LLM, Reply
from support.releases import answers, gate, lock, marks, prepare

MEMBERS = {"dear": 10, "cheap": 1, "middle": 3}  # and their prices


def panel_of_models(project, llm, criterion=""):
    lines = [f'[criteria.good]\nquestion = "Is it right?"\n{criterion}']
    for name, price in MEMBERS.items():
        lines += [f'[judges.{name}]\ncriterion = "good"\nmodel = "openai/{name}"']
        lines += [f'base_url = "{llm.url}"\nprice = {{ input = {price}, output = {price} }}']
    lines += ['[judges.all]\npanel = ["dear", "cheap", "middle"]']
    project.write("kijun.toml", "\n".join(lines))


def scored(project, *flags):
    return project.report("score", OUTPUTS, "--judge", "all", *flags, code=None)


def test_a_majority_is_settled_only_where_missing_votes_could_not_change_it():
    for votes in product([NO_VOTE, 0, 1, 2], repeat=5):
        ways = product(*([0, 1, 2] if vote == NO_VOTE else [vote] for vote in votes))
        medians = {sorted(way)[2] for way in ways}
        if NO_VOTE in votes and majority(votes) == NO_VOTE:
            assert len(medians) > 1
        else:
            assert medians == {int(majority(votes))}


def test_the_dearest_member_only_breaks_ties_and_every_call_is_counted(project):
    def answer(request):
        return "pass" if request.model == "cheap" else truthful(request)

    with LLM(answer) as llm:
        panel_of_models(project, llm)
        write_outputs(project, 20)
        assert scored(project, "--dry-run")["planned"]["calls"] == 60
        report = scored(project)
    assert Counter(r.model for r in llm.requests) == {"cheap": 20, "middle": 20, "dear": 5}
    assert report["judges"]["all"]["pass_rate"]["count"] == 15
    assert (report["calls"], report["tokens"]["input"]) == (45, 4500)
    assert report["cost"] == pytest.approx(120 * (20 * 1 + 20 * 3 + 5 * 10) / 1e6)


def test_a_members_failure_is_no_vote(project):
    votes = [("pass", None, "pass"), ("pass", None, "fail"), (None, None, "pass")]

    def answer(request):
        vote = votes[number(request) or 0][["cheap", "middle", "dear"].index(request.model)]
        return vote or Reply("I cannot say.")

    with LLM(answer) as llm:
        panel_of_models(project, llm)
        write_outputs(project, 3)
        found = scored(project)["judges"]["all"]
    assert (found["pass_rate"]["count"], found["pass_rate"]["n"]) == (1, 1)
    assert found["unanswered"] == {"unparsable": 2}


def test_a_panel_locks_gates_and_monitors_and_a_changed_member_changes_it(project):
    prepare(project)
    config = """
        [criteria.correct]
        question = "Is the answer correct?"
        [judges]
        a = { criterion = "correct", call = "marks:judge" }
        b = { criterion = "correct", call = "others:score", threshold = 0.5 }
        c = { criterion = "correct", call = "others:lenient" }
        three = { panel = ["c", "b", "a"] }
        [gate.three]
        [privacy]
        names = "keep"
    """
    others = (
        "def score(output): return 0.2 + 0.6 * ('good' in output)\ndef lenient(output): return True"
    )
    project.write("kijun.toml", config)
    project.write("others.py", others)
    assert "gains little" in " ".join(project.report("calibrate")["notes"])
    assert "is a panel" in project.refused("improve", "three")
    lock(project)
    assert gate(project, answers(marks(), "two"))["outcome"] == "pass"
    assert gate(project, answers(marks(bad=range(100)), "two"), code=1)["outcome"] == "block"
    traffic = project.write("../traffic.jsonl", answers(marks(), "six"))
    assert "three" in project.report("monitor", traffic, "--at", "2026-01-01")["judges"]

    for name, edited in [
        ("kijun.toml", config.replace("0.5", "0.4")),
        ("others.py", others + "+0"),
    ]:
        project.write("kijun.toml", config)
        project.write(name, edited)
        report = gate(project, answers(marks(), "two"), code=3)
        assert "its panel changed in b" in str(report)


@pytest.mark.parametrize(
    ("order", "broken", "why"),
    [
        ('"c", "a", "b"', "raise OSError('no model')", "no model"),
        ('"a", "b", "c"', "return 'perhaps'", "member `c`"),  # with no tie, it is never asked
    ],
)
def test_a_panel_with_a_member_that_never_votes_is_not_locked(project, order, broken, why):
    prepare(project).write("others.py", f"def judge(output): {broken}")
    config = f"""
        criteria.correct.question = "Is the answer correct?"
        [judges]
        three = {{ panel = [{order}] }}
        a = {{ criterion = "correct", call = "marks:judge" }}
        b = {{ criterion = "correct", call = "marks:judge" }}
        c = {{ criterion = "correct", call = "others:judge" }}
        [gate.three]
    """
    project.write("kijun.toml", config)
    assert why in project.refused("lock", "--baseline", "../baseline.jsonl")
    assert not (project.root / "kijun.lock").exists()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('panel = ["a", "b"]', "odd number"),
        ('panel = ["a", "a", "b"]', "different judges"),
        ('panel = ["a", "b", "typo"]', "[judges.typo]"),
        ('panel = ["all", "a", "b"]', "[judges.all] with a model"),
        ('panel = ["a", "b", "other"]', "other does not answer"),
        ('panel = ["a", "b", "other"], threshold = 1', "takes no threshold"),
    ],
)
def test_a_wrong_panel_is_refused(project, entry, message):
    config = f"""
        criteria = {{ good = {{ question = "?" }}, other = {{ question = "?" }} }}
        [judges]
        a = {{ criterion = "good", call = "m:a" }}
        b = {{ criterion = "good", call = "m:b" }}
        other = {{ call = "m:c" }}
        all = {{ {entry} }}
    """
    project.write("kijun.toml", config)
    assert message in project.refused("calibrate")

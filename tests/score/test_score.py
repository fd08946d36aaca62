import threading
from collections import Counter

import pytest

from support.judging import (
    OUTPUTS,
    all_true,
    model_judge,
    number,
    score,
    stored,
    truthful,
    verdicts,
    write_outputs,
)
from support.llm import LLM, Error, Reply, verdict


@pytest.fixture
def llm(project):
    with LLM(truthful) as llm:
        model_judge(project, llm, "price = { input = 1000, output = 5000 }")
        write_outputs(project, 12)
        yield llm


def test_the_report(project, llm):
    odd = {1: Reply("No idea."), 2: "review"}
    llm.answer = lambda request: odd.get(number(request), truthful(request))
    report = score(project)
    judged = report["judges"]["good"]
    assert (judged["pass_rate"]["count"], judged["pass_rate"]["n"]) == (7, 10)
    assert (judged["answered"], judged["review"], judged["unanswered"]) == (
        10,
        1,
        {"unparsable": 1},
    )
    assert (report["calls"], report["tokens"]) == (12, {"input": 1200, "output": 240})
    assert report["cost"] == pytest.approx(2.4)
    text = project.run("score", OUTPUTS).out
    assert text.startswith("The judge good passed 7 of the 10 that it answered")
    assert all(part in text for part in ("10 of 12", "No idea.", "--retry-unanswered"))


def test_run_again_it_reprints_with_no_call_and_no_server(project, llm):
    first = score(project)
    llm.stop()
    again = score(project)
    assert (again["calls"], again["judges"]) == (0, first["judges"])


def test_fresh_scores_anew_and_shows_a_changed_model(project, llm):
    llm.answer = lambda request: verdict("pass", model="judge-01")
    score(project)
    llm.answer = lambda request: verdict("fail", model="judge-02")
    text = project.run("score", OUTPUTS, "--fresh").out
    assert "answered by judge-02, and the time before by judge-01" in text
    report = score(project)
    assert (report["calls"], report["judges"]["good"]["labels"]) == (0, {"fail": 12})
    assert len(stored(project)) == 24


def test_a_model_that_changes_within_a_run_is_shown(project, llm):
    llm.answer = lambda request: verdict("pass", fingerprint=f"fp-{number(request) % 2}")
    assert "judge fp-0; judge fp-1" in project.run("score", OUTPUTS).out


def test_a_changed_contract_never_reuses_verdicts(project, llm):
    score(project)
    model_judge(project, llm, "params = { seed = 1 }")
    assert score(project)["calls"] == 12
    model_judge(project, llm, "params = { seed = 1 }", "concurrency = 2")
    assert score(project)["calls"] == 0


def test_every_repeat_is_a_call_and_the_majority_decides(project, llm):
    score(project)
    asked, lock = Counter(), threading.Lock()

    def answer(request):
        with lock:
            asked[n := number(request)] += 1
            return "fail" if asked[n] <= n % 3 else "pass"

    llm.answer = answer
    report = score(project, "--repeats", 3)
    assert (report["calls"], report["judges"]["good"]["labels"]) == (36, {"fail": 4, "pass": 8})
    assert score(project, "--repeats", 3)["calls"] == 0


def test_only_the_unanswered_are_asked_again_and_only_on_request(project, llm):
    llm.answer = lambda request: Reply("") if number(request) < 2 else truthful(request)
    score(project)
    llm.answer = truthful
    assert score(project)["calls"] == 0
    assert score(project, "--retry-unanswered")["calls"] == 2
    assert verdicts(project) == all_true(12)


def test_a_dry_run_counts_what_is_left_and_changes_nothing(project, llm):
    plan = score(project, "--dry-run", "--repeats", 2)
    assert (plan["calls"], plan["planned"]["calls"], llm.requests) == (0, 24, [])
    assert plan["planned"]["input_tokens"] > 24 * 100
    assert plan["planned"]["cost"] > 0
    llm.answer = lambda request: Reply("") if number(request) < 2 else truthful(request)
    score(project)
    for flags, calls in {(): 0, ("--fresh",): 12, ("--retry-unanswered",): 2}.items():
        assert score(project, "--dry-run", *flags)["planned"]["calls"] == calls
    assert score(project)["calls"] == 0


def test_max_calls_cuts_a_run_short_and_the_same_command_resumes(project, llm):
    report = score(project, "--max-calls", 5)
    judged = report["judges"]["good"]
    assert (report["cut_short"], len(llm.requests)) == (True, 5)
    assert (judged["unanswered"], judged["coverage"]["n"]) == ({"not_asked": 7}, 12)
    report = score(project, "--max-calls", 7)
    assert (report["cut_short"], len(llm.requests)) == (False, 12)
    assert verdicts(project) == all_true(12)


@pytest.mark.parametrize("limit", [0, 9])
def test_retries_count_towards_max_calls(project, llm, limit):
    throttled = Error(429, headers={"retry-after-ms": "1"})
    llm.answer = lambda request: throttled if number(request) % 2 else "pass"
    report = score(project, "--max-calls", limit)
    assert (report["cut_short"], report["calls"], len(llm.requests)) == (True, limit, limit)


def test_concurrency_is_reached_and_never_exceeded(project, llm):
    model_judge(project, llm, "concurrency = 4")
    full, places = threading.Barrier(4, timeout=60), threading.Semaphore(4)

    def answer(request):
        assert places.acquire(blocking=False)
        full.wait()
        places.release()
        return "pass"

    llm.answer = answer
    assert score(project)["calls"] == 12


def test_a_blocking_check_exits_1_and_judges_can_be_picked(project, llm):
    other = ('criterion = "good"', 'model = "openai/other"', f'base_url = "{llm.url}"')
    check = ("[checks.short]", 'type = "max_length"', "chars = 8")
    model_judge(project, llm, "[judges.other]", *other, *check)
    report = score(project, "--judge", "other", code=1)
    assert (list(report["judges"]), report["checks"]["short"]["failed"]) == (["other"], 2)
    assert {request.model for request in llm.requests} == {"other"}
    assert "no judge named 'best'" in project.refused("score", OUTPUTS, "--judge", "best")


def test_a_verdict_can_be_traced_to_its_sources(project, llm):
    llm.answer = lambda request: verdict("fail", "Wrong.", model="judge-01", fingerprint="fp-1")
    project.run("add", "outputs", OUTPUTS, "--run", "v1", "--product-version", "1.4")
    project.run("score", "v1")
    traced = project.report("trace", "v1", "3")
    [rating] = traced["ratings"]
    assert (traced["product_version"], traced["output"]["output"]) == ("1.4", "answer 3")
    assert traced["dataset_version"]
    assert (rating["served_model"], rating["fingerprint"]) == ("judge-01", "fp-1")
    assert rating["request_id"].startswith("request-")
    assert rating["raw"] == verdict("fail", "Wrong.").text
    assert (rating["contract"]["model"], rating["contract"]["parser"]) == ("openai/judge", 1)
    assert "has no output '99'" in project.refused("trace", "v1", "99")

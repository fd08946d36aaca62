from collections import Counter
from datetime import timedelta

import pytest

from support.batches import EXPIRED, BatchLLM
from support.judging import (
    OUTPUTS,
    all_true,
    model_judge,
    number,
    score,
    truthful,
    verdicts,
    write_outputs,
)
from support.llm import LLM, Error, Reply


@pytest.fixture
def llm(project, protocol):
    with BatchLLM(truthful) as llm:
        model_judge(project, llm, "retries = 2", provider=protocol)
        write_outputs(project, 20)
        yield llm


def test_results_in_any_order_reach_their_outputs(project, llm, monkeypatch):
    monkeypatch.setattr("kijun.providers.batches.MOST_REQUESTS", 8)
    report = score(project, "--batch")
    assert list(llm.batches.values()) == [8, 8, 4]
    assert verdicts(project) == all_true(20)
    assert (report["calls"], report["tokens"]["input"]) == (20, 2000)
    assert score(project)["calls"] == 0


def test_what_a_batch_leaves_undone_goes_into_another(project, llm):
    tries = Counter()

    def answer(request):
        tries[n := number(request)] += 1
        lasting = {
            1: Error(400, "prompt is too long", "invalid_request_error"),
            2: Error(500),
            3: Reply("Hm."),
        }
        passing = {4: Error(500), **dict.fromkeys(range(12, 20), EXPIRED)} if tries[n] == 1 else {}
        return (lasting | passing).get(n, truthful(request))

    llm.answer = answer
    score(project, "--batch")
    assert list(llm.batches.values()) == [20, 10, 1]
    causes = {1: "too_long", 2: "server_error", 3: "unparsable"}
    assert dict(verdicts(project)) == dict(all_true(20)) | causes


def stop_while_it_waits(project, llm, *flags):
    llm.closed = True
    project.refused("score", OUTPUTS, "--batch", *flags)
    llm.closed = False


def test_a_restart_waits_for_the_same_batch_even_a_day_later(project, llm, monkeypatch):
    stop_while_it_waits(project, llm, "--fresh")
    monkeypatch.setattr("kijun.store.ratings.RESUMABLE_FOR", timedelta(0))
    llm.running_for = 3
    assert score(project, "--batch", "--fresh")["calls"] == 0
    assert (len(llm.batches), llm.running_for) == (1, 0)
    assert verdicts(project) == all_true(20)


def test_a_batch_that_the_provider_forgot_is_sent_again(project, llm):
    stop_while_it_waits(project, llm)
    llm.batches.clear()
    assert score(project, "--batch")["calls"] == 20
    assert verdicts(project) == all_true(20)


def test_max_calls_holds(project, llm):
    assert score(project, "--batch", "--max-calls", 5)["cut_short"]
    assert not score(project, "--batch")["cut_short"]
    assert list(llm.batches.values()) == [5, 15]


def test_a_cancelled_batch_keeps_its_answers_and_is_not_sent_again(project, llm):
    llm.cancelled = True
    llm.answer = lambda request: truthful(request) if number(request) < 5 else EXPIRED
    assert "was cancelled" in project.refused("score", OUTPUTS, "--batch")
    assert (len(llm.batches), verdicts(project)) == (1, all_true(5))


def test_a_batch_in_which_every_call_fails_stores_nothing(project, llm):
    llm.answer = lambda request: Error(400, "Unsupported parameter.", "invalid_request_error")
    assert "Unsupported parameter" in project.refused("score", OUTPUTS, "--batch")
    assert (len(llm.batches), verdicts(project)) == (1, [])


def test_a_server_without_batches_says_so(project, protocol):
    with LLM(lambda request: Error(404)) as llm:
        model_judge(project, llm, provider=protocol)
        write_outputs(project, 2)
        assert "Leave out --batch" in project.refused("score", OUTPUTS, "--batch")

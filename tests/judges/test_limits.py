"""Providers' limits and odd replies, in their own words, and finding a limit unaided."""

import asyncio

import pytest

from kijun.providers import window
from kijun.providers.failures import headroom, read_error
from support.batches import BatchLLM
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
from support.llm import LLM, Error, Raw, verdict

TOO_LARGE = Error(429, "Request too large for m on tokens per min (TPM).", "rate_limit_exceeded")
NO_ROOM = Error(400, "'max_tokens' is too large: 8192. The maximum context length is 8192 tokens.")
SPENT = {
    "message": "Over the threshold.",
    "details": {"error_code": "enforced_spend_limit_reached"},
}


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (TOO_LARGE, "Raise the account's rate limit"),
        (NO_ROOM, "Correct or remove max_tokens"),
        (Raw({"error": SPENT}, 429), "Add credit"),
        (Error(422, "Over.", "budget_exceeded"), "Add credit"),
        (Error(400, "Unsupported value: 'temperature'."), "Correct or remove temperature"),
        (Error(404, "This model is only supported in v1/responses."), "openai/responses/judge"),
    ],
)
def test_a_limit_on_every_call_is_not_blamed_on_the_outputs(project, error, advice):
    write_outputs(project, 5)
    with LLM(lambda request: error) as llm:
        model_judge(project, llm, "params = { max_tokens = 8192, temperature = 0 }")
        assert advice in " ".join(project.refused("score", OUTPUTS).split())
    assert stored(project) == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (TOO_LARGE, "throttled"),
        (NO_ROOM, "too_long"),
        (Error(429, "Come back tomorrow.", headers={"retry-after": "86400"}), "throttled"),
        (Raw({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "filtered"),
    ],
)
def test_one_output_past_a_limit_is_asked_once_and_ends_no_run(project, reply, cause):
    write_outputs(project, 6)
    with LLM(lambda request: reply if number(request) == 3 else "pass") as llm:
        model_judge(project, llm)
        score(project)
    assert verdicts(project) == [(n, cause if n == 3 else "pass") for n in range(6)]
    assert [number(request) for request in llm.requests].count(3) == 1


def test_geminis_wait_is_read_from_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41.5s"}]
    failure = read_error(429, [{"error": {"code": 429, "message": "Quota.", "details": details}}])
    assert (failure.kind, failure.retry_after) == ("throttled", 41.5)


def test_thinking_that_is_only_in_the_total_is_paid_for(project):
    def answer(request):
        raw = verdict("pass").raw(request)
        raw.body["usage"]["total_tokens"] = 1100
        return raw

    write_outputs(project, 1)
    with LLM(answer) as llm:
        model_judge(project, llm)
        assert score(project)["tokens"] == {"input": 100, "output": 1000}


def test_a_refusal_keeps_its_reason(project):
    details = {"category": "cyber", "explanation": "Harmful."}
    write_outputs(project, 1)
    with LLM(
        lambda r: Raw({"content": [], "stop_reason": "refusal", "stop_details": details})
    ) as llm:
        model_judge(project, llm, provider="anthropic")
        score(project, code=None)
    assert [(r["unanswered"], r["reason"]) for r in stored(project)] == [
        ("refused", b"cyber: Harmful.")
    ]


class ShortQueue(BatchLLM):
    def _status(self, batch):
        if self.batches[batch] <= 3:
            return super()._status(batch)
        errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}]
        return Raw({"id": batch, "status": "failed", "errors": {"data": errors}})


def test_a_batch_too_large_for_the_queue_is_sent_in_parts(project):
    write_outputs(project, 10)
    with ShortQueue(truthful) as llm:
        model_judge(project, llm, "retries = 0")
        assert score(project, "--batch", "--max-calls", 10)["calls"] == 10
    assert list(llm.batches.values()) == [10, 5, 3, 3, 3, 1]
    assert verdicts(project) == all_true(10)


class Forgetful(BatchLLM):
    def respond(self, request):
        assert not request.path.endswith("/files") or b"expires_after" in request.content
        if request.path.endswith("/batch-1/content"):
            return Error(404, "No such file.").raw(request)
        return super().respond(request)


def test_a_batch_whose_results_expired_is_submitted_again(project):
    write_outputs(project, 4)
    with Forgetful(truthful) as llm:
        model_judge(project, llm)
        assert "no longer has the results" in project.refused("score", OUTPUTS, "--batch")
        score(project, "--batch")
    assert verdicts(project) == all_true(4)


def test_headroom_is_that_of_the_tightest_limit():
    openai = {"x-ratelimit-limit-tokens": "1000", "x-ratelimit-remaining-tokens": "500"}
    anthropic = {
        "anthropic-ratelimit-requests-limit": "50",
        "anthropic-ratelimit-requests-remaining": "5",
    }
    odd = {"x-ratelimit-remaining-requests": "-1", "x-ratelimit-limit-requests": "0"}
    assert [headroom(h) for h in (openai, openai | anthropic, odd)] == [0.5, 0.1, 1]


def sizes(monkeypatch, latency, left=lambda size: 1, timeout=120):
    """The size of an automatic window in each of 20 rounds, on a made-up clock."""
    now = 0
    monkeypatch.setattr(window, "monotonic", lambda: now)

    async def rounds():
        nonlocal now
        auto, found = window.AutoWindow(256, timeout), []
        for _ in range(20):
            found.append(size := auto.size)
            for _ in range(size):
                await auto.__aenter__()
            began, now = now, now + latency(size)
            for _ in range(size):
                await auto.__aexit__()
            for _ in range(size):
                auto.succeeded(began, left(size))
        return found

    return asyncio.run(rounds())


def test_auto_grows_until_replies_slow_down_or_the_limit_is_near(monkeypatch):
    def four_slots(size):
        return 10 * max(1, size / 4)

    assert sizes(monkeypatch, lambda size: 1)[7:] == [256] * 13
    assert max(sizes(monkeypatch, four_slots)) == 12
    assert max(map(four_slots, sizes(monkeypatch, four_slots, timeout=45))) <= 15
    assert max(sizes(monkeypatch, lambda size: 1, left=lambda size: 1 - size / 25)) < 48


def test_auto_through_the_command(project):
    write_outputs(project, 30)
    with LLM(lambda r: Error(429) if len(llm.requests) == 9 else truthful(r)) as llm:
        model_judge(project, llm, 'concurrency = "auto"')
        assert score(project)["calls"] == 31
    assert verdicts(project) == all_true(30)

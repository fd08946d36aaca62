"""No failure becomes a verdict, on either protocol."""

import json
import random
import threading
from collections import Counter

import pytest

from kijun.providers.retries import CONTROL_RETRIES
from kijun.providers.window import OPENING
from support.judging import (
    OUTPUTS,
    all_true,
    model_judge,
    number,
    score,
    stored,
    truth,
    truthful,
    verdicts,
    write_outputs,
)
from support.llm import DROP, HANG, LLM, Error, Raw, Reply

FAULTS = [  # and the cause that each leaves, if it lasts
    (Error(500), "server_error"),
    (Error(429, "Slow down.", headers={"retry-after-ms": "5"}), "throttled"),
    (Reply('{"reason": "It would pass if', "length"), "truncated"),
    (Reply(""), "unparsable"),
    (Reply("I would pass this."), "unparsable"),
    (DROP, "server_error"),
    (HANG, "timed_out"),
]


def test_a_tenth_of_replies_broken(project, protocol):
    """Half of the calls that can be retried recover on the next try. The rest stay broken."""
    rng, tries = random.Random(0), Counter()
    broken = {n: FAULTS[i % 7] for i, n in enumerate(rng.sample(range(2000), 200))}
    lasting = {n: cause for n, (fault, cause) in broken.items() if n % 2 or type(fault) is Reply}

    def answer(request):
        tries[n := number(request)] += 1
        return broken[n][0] if n in lasting or (n in broken and tries[n] == 1) else truth(n)

    with LLM(answer) as llm:
        model_judge(
            project, llm, "concurrency = 128", "timeout = 4", "retries = 1", provider=protocol
        )
        write_outputs(project, 2000)
        report = score(project)

    expected = dict(all_true(2000)) | lasting
    # On a busy machine any call may time out. That too must end as a cause.
    differing = [said for n, said in verdicts(project) if said != expected[n]]
    assert set(differing) <= {"timed_out"}
    assert len(differing) < 20
    assert [n for n, _ in verdicts(project)] == list(range(2000))
    said, judged = Counter(said for _, said in verdicts(project)), report["judges"]["good"]
    passes, fails = said.pop("pass"), said.pop("fail")
    assert (judged["pass_rate"]["count"], judged["pass_rate"]["n"]) == (passes, passes + fails)
    assert judged["unanswered"] == said
    assert judged["coverage"]["n"] == 2000
    assert report["calls"] >= len(llm.requests) > 2000


def test_one_odd_row_does_not_end_the_run(project, protocol):
    odd = [
        (Error(400, "prompt is too long: 9001 tokens > 8192 maximum"), "too_long"),
        (Error(400, "Too much.", "context_length_exceeded"), "too_long"),
        (Error(413), "too_long"),
        (Error(400, "Filtered.", "content_filter"), "filtered"),
        (Error(400, "This one is malformed."), "server_error"),
        (Error(529, "Overloaded", "overloaded_error"), "throttled"),
        (Error(504), "timed_out"),
        (Reply(None, "content_filter"), "filtered" if protocol == "openai" else "refused"),
        (Raw({"error": {"message": "Upstream failed.", "code": 502}}), "server_error"),
        (Raw([{"error": {"message": "Exhausted.", "code": 429}}], 429), "throttled"),
        (Raw(b"<html>Bad gateway \xff</html>", 502), "server_error"),
        (Raw(b""), "server_error"),
        (Raw(b"{", headers={"content-length": 99, "connection": "close"}), "server_error"),
        (Raw(b"not gzip", headers={"content-encoding": "gzip"}), "server_error"),
        (Raw({"choices": [], "content": None}), "server_error"),
        (Reply('{"reason": "half \ud83d, nul \0", "verdict": "fail"}'), "fail"),
        (Reply(json.dumps({"reason": "half \ud83d", "verdict": "fail"})), "fail"),
    ]
    rows = {n + 10: pair for n, pair in enumerate(odd)}
    with LLM(lambda request: rows.get(number(request), [truthful(request)])[0]) as llm:
        model_judge(project, llm, "retries = 1", provider=protocol)
        write_outputs(project, 40)
        score(project)
    assert verdicts(project) == [(n, rows[n][1] if n in rows else truth(n)) for n in range(40)]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (Error(401, "Incorrect API key."), "refused the key"),
        (Error(404, "No such model.", "model_not_found"), "has no such model"),
        (Error(429, "You exceeded your quota.", "insufficient_quota"), "credit is spent"),
        (Error(400, "Your credit balance is too low."), "credit is spent"),
        (Error(400, "Unsupported parameter: 'temperature'."), "Unsupported parameter"),
        (Error(429, "Come back tomorrow.", headers={"retry-after": "86400"}), "86,400 s"),
    ],
    ids=["key", "model", "quota", "balance", "parameter", "tomorrow"],
)
def test_a_broken_set_up_stops_within_a_few_calls(project, protocol, monkeypatch, error, message):
    monkeypatch.setenv("JUDGE_KEY", "a-wrong-key")
    monkeypatch.setattr("kijun.providers.retries.OPEN_AFTER", 60)  # however slow this machine is
    with LLM(lambda request: error) as llm:
        entry = ("params = { temperature = 0 }", 'api_key_env = "JUDGE_KEY"')
        model_judge(project, llm, *entry, provider=protocol)
        write_outputs(project, 100)
        said = project.refused("score", OUTPUTS)
    assert message in said
    assert said.count("Error:") == 1
    assert len(llm.requests) <= OPENING + 1
    assert all(request.body["temperature"] == 0 for request in llm.requests)
    assert stored(project) == []


def test_a_server_that_fails_every_call_leaves_nothing_stored(project, monkeypatch):
    monkeypatch.setattr("kijun.providers.retries.OPEN_AFTER", 60)
    with LLM(lambda request: Error(500)) as llm:
        model_judge(project, llm, "retries = 2")
        write_outputs(project, 100)
        assert "fails on every call" in project.refused("score", OUTPUTS)
    assert len(llm.requests) <= OPENING * 3 + 1 + CONTROL_RETRIES
    assert stored(project) == []


def test_a_server_that_dies_stops_the_run_which_later_resumes(project, protocol):
    def answer(request):
        if number(request) == 30:
            llm.stop()
        return truthful(request)

    write_outputs(project, 60)
    with LLM(answer) as llm:
        model_judge(project, llm, "concurrency = 4", provider=protocol)
        said = project.refused("score", OUTPUTS)
    assert f"127.0.0.1:{llm.port} cannot be reached" in said
    kept = verdicts(project)
    assert 20 < len(kept) < 60
    with LLM(truthful, port=llm.port) as llm:
        model_judge(project, llm, provider=protocol)
        assert score(project)["calls"] == 60 - len(kept)
    assert verdicts(project) == all_true(60)


def test_retry_after_is_honoured(project, protocol):
    replies = iter([Error(429, headers={"retry-after": "0.3"}), "pass"])
    with LLM(lambda request: next(replies)) as llm:
        model_judge(project, llm, provider=protocol)
        write_outputs(project, 1)
        assert score(project)["calls"] == 2
    assert llm.requests[1].time - llm.requests[0].time >= 0.3


def test_a_server_may_forbid_a_retry(project):
    final = Error(500, headers={"x-should-retry": "false"})
    with LLM(lambda request: final if number(request) == 1 else "pass") as llm:
        model_judge(project, llm)
        write_outputs(project, 3)
        assert score(project)["judges"]["good"]["unanswered"] == {"server_error": 1}
    assert [number(request) for request in llm.requests].count(1) == 1


def test_it_slows_down_to_what_the_server_allows(project):
    places = threading.Semaphore(4)

    def answer(request):
        if not places.acquire(blocking=False):
            return Error(429, headers={"retry-after-ms": "10"})
        llm.closing.wait(0.02)
        places.release()
        return truthful(request)

    with LLM(answer) as llm:
        model_judge(project, llm, "concurrency = 32", "retries = 20")
        write_outputs(project, 200)
        score(project)
    assert verdicts(project) == all_true(200)
    assert len(llm.requests) < 300  # at the full concurrency, most calls would be refused

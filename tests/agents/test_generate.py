import json
import os
import sys

import pytest

from support.llm import DROP, LLM, Raw

CASES = [{"id": f"q{n}", "input": f"質問{n}", "reference": "SECRET"} for n in range(3)]
GENERATE = ("generate", "cases.jsonl", "--system", "bot", "--run", "r")


@pytest.fixture
def system(project):
    def set_up(entry='call = "bot:answer"', code=""):
        project.write("cases.jsonl", CASES)
        project.write("bot.py", code)
        project.write("kijun.toml", f"[systems.bot]\n{entry}")

    return set_up


def stored(project, id):
    return project.report("trace", "r", id)["output"]


def command(*more):
    return f"command = {json.dumps([sys.executable, '-S', 'bot.py', *more])}"


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_is_called_for_each_trial(project, system, kind):
    entry = 'call = "bot:answer"\nversion = "1.2"\nparams = { tone = "!" }'
    system(entry, f"{kind} answer(input, tone, trial): return f'{{input}}{{tone}}{{trial}}'")
    report = project.report(*GENERATE, "--trials", 2)
    assert (report["calls"], report["outputs"], report["failed"]) == (6, 6, 0)
    trace = project.report("trace", "r", "q2/t1")
    assert (trace["output"]["output"], trace["output"]["case_id"]) == ("質問2!1", "q2")
    assert (trace["product_version"], trace["settings"]["params"]) == ("1.2", {"tone": "!"})
    assert project.report(*GENERATE, "--trials", 2)["calls"] == 0


def test_a_system_neither_sees_nor_rewrites_its_test(project, system):
    system(code="def answer(**case): return {'output': str(case), 'reference': 'x', 'cost': 2}")
    project.run(*GENERATE)
    row = stored(project, "q0")
    assert (row["output"], row["reference"], row["cost"]) == ("{'input': '質問0'}", "SECRET", 2)


def test_crashes_and_timeouts_stay_in_the_denominator(project, system):
    code = """
        import asyncio
        async def answer(id, trial):
            if id == "q0/t0": raise ValueError("boom")
            if id == "q1/t0": await asyncio.sleep(60)
            return "fine"
        def ok(output): return True
    """
    judge = '[criteria.ok]\nquestion = "?"\n[judges.ok]\ncall = "bot:ok"'
    system(f'call = "bot:answer"\ntimeout = 1.5\n{judge}', code)
    errors = project.report(*GENERATE, "--trials", 2)["errors"]
    assert errors == {"q0/t0": "ValueError: boom", "q1/t0": "It timed out after 1.5 s."}
    scores = project.report("score", "r")
    passes = scores["judges"]["ok"]["pass_rate"]
    assert (passes["count"], passes["n"], scores["agents"]["crashed"]) == (4, 6, 2)
    assert scores["agents"]["pass_hat_k"]["ok"] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("reply", "why"),
    [("None", "returned nothing"), ("object()", "as JSON"), ("{'messages': 3}", "not a list")],
)
def test_a_reply_that_is_no_answer_fails_its_case(project, system, reply, why):
    system(code=f"def answer(input): return {reply}")
    report = project.report(*GENERATE)
    assert report["failed"] == 3
    assert why in report["errors"]["q0"]


def test_it_resumes_after_max_calls(project, system):
    system(code="def answer(input): return input")
    assert "3 calls" in project.run(*GENERATE, "--dry-run").out
    assert project.report(*GENERATE, "--max-calls", 2, code=4)["outputs"] == 2
    assert "no run named" in project.refused("score", "r")
    report = project.report(*GENERATE)
    assert (report["calls"], report["outputs"]) == (1, 3)


def test_it_resumes_after_a_kill(project, system):
    code = """
        import os
        def answer(id):
            if id == "q2" and "DIE" in os.environ: os.kill(os.getpid(), 9)
            return id
    """
    system(code=code)
    process = project.start(*GENERATE, env={"DIE": "1"})
    process.communicate()
    assert process.returncode == -9
    report = project.report(*GENERATE)
    assert (report["calls"], report["outputs"]) == (1, 3)


def test_two_versions_never_share_a_run(project, system):
    system(code="def answer(input): return 'old'")
    project.run(*GENERATE, "--max-calls", 2, code=4)
    system(code="def answer(input): return 'newer'")
    assert project.report(*GENERATE)["calls"] == 3
    assert stored(project, "q0")["output"] == "newer"
    assert "already exists" in project.refused(*GENERATE, "--product-version", "2")


def test_calls_run_side_by_side(project, system):
    code = "import threading\nall = threading.Barrier(3)\ndef answer(input): return all.wait(30)"
    system('call = "bot:answer"\nconcurrency = 3', code)
    assert project.report(*GENERATE)["failed"] == 0


def test_an_earlier_run_serves_as_cases(project, system):
    system(code="def answer(**case): return 'new'")
    old = [
        {"id": f"a/t{n}", "case_id": "a", "trial": n, "input": "?", "output": "old"} for n in (0, 1)
    ]
    project.write("cases.jsonl", old)
    assert project.report(*GENERATE, "--trials", 3)["outputs"] == 3
    assert stored(project, "a/t2")["output"] == "new"


def test_a_command_reads_json_and_writes_text_or_json(project, system):
    code = """
        import json, sys
        asked = json.load(sys.stdin)["input"]
        if asked.endswith("0"): print("plain", sys.argv[1])
        if asked.endswith("1"): print(json.dumps({"output": asked, "context": "found"}))
        if asked.endswith("2"): sys.exit("no index")
    """
    system(command("$HOME"), code)
    assert project.report(*GENERATE)["errors"] == {"q2": "It exited with 1. no index"}
    assert stored(project, "q0")["output"] == "plain $HOME"
    assert (stored(project, "q1")["output"], stored(project, "q1")["context"]) == ("質問1", "found")


def test_a_command_that_times_out_is_stopped(project, system):
    code = "import os, time\nopen(f'{os.getpid()}.pid', 'w')\ntime.sleep(60)"
    system(f"{command()}\ntimeout = 2\nconcurrency = 3", code)
    assert project.report(*GENERATE)["failed"] == 3
    started = [int(path.stem) for path in project.root.glob("*.pid")]
    assert started
    for pid in started:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_an_endpoint_is_asked_again_only_when_busy(project, system, monkeypatch):
    monkeypatch.setenv("BOT_AUTH", "a-long-secret")
    replies = {
        "質問0": [Raw(b"", 429, {"retry-after": "0"}), Raw({"output": "答え"})],
        "質問1": [Raw(b"bad key a-long-secret", 500)],
        "質問2": [DROP],
    }
    with LLM(lambda request: replies[request.body["input"]].pop(0)) as server:
        system(f'url = "{server.url}"\napi_key_env = "BOT_AUTH"')
        report = project.report(*GENERATE)
    assert server.requests[0].headers["authorization"] == "Bearer a-long-secret"
    assert (report["calls"], report["failed"]) == (4, 2)
    assert report["errors"]["q1"] == "HTTP 500. bad key [hidden]"
    assert stored(project, "q0")["output"] == "答え"


def test_an_endpoint_that_is_set_up_wrongly_fails_no_case(project, system):
    with LLM(lambda _: Raw(b"", 404)) as server:
        system(f'url = "{server.url}"')
        assert "HTTP 404" in project.refused(*GENERATE)
        server.answer = lambda _: Raw(b"", 307, {"location": f"{server.url}/elsewhere"})
        assert "Redirects are not followed" in project.refused(*GENERATE)
        server.answer = lambda _: Raw(b"hello")
        assert project.report(*GENERATE)["failed"] == 0


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('call = "bot:missing"', "cannot be loaded"),
        ('call = "bot:answer"', "cannot be called"),
        ('command = ["./no-such-program"]', "cannot be started"),
        ('command = ["true"]\nsees = ["context"]', "the cases have none"),
        ('command = ["true"]\ncall = "bot:answer"', "give one of"),
        ('url = "localhost"', "must start with http"),
    ],
)
def test_a_broken_set_up_stores_nothing(project, system, entry, said):
    system(entry, "def answer(question): ...")
    assert said in project.refused(*GENERATE)
    system(code="def answer(input): return 'fine'")
    assert project.report(*GENERATE)["calls"] == 3


def test_a_python_command_speaks_utf8_whatever_the_code_page(project, system, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    system(command(), "import json; print(json.loads(input())['input'][0] + '疑')")
    project.run(*GENERATE)
    assert stored(project, "q0")["output"] == "質疑"

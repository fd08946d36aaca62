"""Paid work survives whatever ends the command. These run it as a process of its own."""

import resource
import signal
import sys
import threading

import pytest

from support.judging import (
    OUTPUTS,
    all_true,
    model_judge,
    number,
    score,
    truthful,
    verdicts,
    wait_until,
    write_outputs,
)
from support.llm import HANG, LLM

SIZE, CONCURRENCY = 200, 8


@pytest.fixture
def llm(project):
    with LLM(truthful) as llm:
        model_judge(project, llm, f"concurrency = {CONCURRENCY}")
        write_outputs(project, SIZE)
        yield llm


def finish(project, llm):
    llm.answer = truthful
    assert score(project)["judges"]["good"]["pass_rate"]["count"] == SIZE * 3 // 4
    assert verdicts(project) == all_true(SIZE)


def test_each_kill_repeats_at_most_twice_the_concurrency(project, llm):
    moments = [77, SIZE - 1]

    def answer(request):
        if number(request) in moments:
            moments.remove(number(request))
            process.kill()
        return truthful(request)

    llm.answer = answer
    for kills in (1, 2):
        process = project.start("score", OUTPUTS)
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        assert len(llm.requests) - len(verdicts(project)) <= kills * 2 * CONCURRENCY
    finish(project, llm)
    assert len(llm.requests) <= SIZE + kills * 2 * CONCURRENCY


def test_ctrl_c_keeps_every_reply_and_does_not_wait_for_the_rest(project, llm):
    llm.answer = lambda request: truthful(request) if number(request) < 50 else HANG
    process = project.start("score", OUTPUTS, preexec_fn=hear_interrupts)
    wait_until(lambda: len(llm.requests) == 50 + CONCURRENCY)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=60)
    assert (process.returncode, said.strip()) == (
        130,
        "Interrupted. What was stored is safe; the same command resumes.",
    )
    assert verdicts(project) == all_true(50)
    finish(project, llm)


def hear_interrupts():
    """A shell's background job, and so its children, would ignore them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_stops_the_calls_and_loses_nothing_stored(project, llm):
    def answer(request):
        if number(request) == 60:  # from now on, no write to a file succeeds
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
        return truthful(request)

    llm.answer = answer
    process = project.start("score", OUTPUTS)
    _, said = process.communicate()
    assert process.returncode == 2
    assert "its disk has room" in said
    assert "Traceback" not in said
    assert len(llm.requests) - len(verdicts(project)) <= 3 * CONCURRENCY
    assert len(verdicts(project)) >= 60 - 2 * CONCURRENCY
    finish(project, llm)


def test_two_commands_at_once_count_nothing_twice(project, llm):
    keys, both = set(), threading.Event()

    def answer(request):
        keys.add(request.headers["authorization"])
        if len(keys) == 2:
            both.set()
        both.wait(60)
        return truthful(request)

    llm.answer = answer
    config = (project.root / "kijun.toml").read_text()
    project.write("kijun.toml", config + 'api_key_env = "JUDGE_KEY"\n')
    processes = [project.start("score", OUTPUTS, env={"JUDGE_KEY": key}) for key in "ab"]
    for process in processes:
        out, err = process.communicate()
        assert out.startswith("The judge good passed 150 of the 200"), err
    assert both.is_set()
    assert verdicts(project) == all_true(SIZE)


@pytest.mark.parametrize("format", ["text", "json"])
def test_a_reader_that_leaves_early_changes_no_exit_code(project, format):
    project.write("kijun.toml", "")
    with project.start("db", "verify", "--format", format) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)

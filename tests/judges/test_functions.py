import pytest

from support.judging import OUTPUTS, all_true, configure, score, verdicts, write_outputs


def function_judge(project, source, *entry, outputs=8):
    project.write("judges.py", source)
    configure(project, 'call = "judges:good"', *entry)
    write_outputs(project, outputs)


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_takes_the_columns_that_it_names(project, kind):
    function_judge(project, f"{kind} good(output): return int(output.split()[1]) % 4 > 0")
    assert score(project)["calls"] == 8
    assert verdicts(project) == all_true(8)
    assert not (project.root / "__pycache__").exists()


def test_it_may_take_params_and_give_a_reason(project):
    source = "def good(output, why): return {'verdict': 'fail', 'reason': f'{why}: {output}'}"
    function_judge(project, source, 'sees = ["output"]', 'params = { why = "短い" }')
    assert score(project)["judges"]["good"]["first_failed"][0]["reason"] == "短い: answer 0"


def test_a_score_is_cut_only_at_a_given_threshold(project):
    source = "def good(output): return int(output.split()[1]) / 10"
    function_judge(project, source)
    judged = score(project)["judges"]["good"]
    assert (judged["pass_rate"]["value"], judged["mean"]["value"]) == (None, pytest.approx(0.35))
    function_judge(project, source, "threshold = 0.5")
    report = score(project)
    assert (report["calls"], report["judges"]["good"]["pass_rate"]["count"]) == (0, 3)


def test_a_failure_is_unanswered(project):
    source = """
        import asyncio, sys
        async def good(output):
            n = int(output.split()[1])
            if n == 0: raise ValueError("half a character: \\ud83d")
            if n == 1: sys.exit(0)
            if n == 2: await asyncio.sleep(600)
            if n == 5: raise asyncio.CancelledError
            return {3: None, 4: "maybe"}.get(n, (True, "a reason"))
    """
    function_judge(project, source, "timeout = 0.1", outputs=7)
    score(project)
    causes = ["crashed", "crashed", "timed_out", "unparsable", "off_scale", "crashed", "pass"]
    assert verdicts(project) == list(enumerate(causes))


def test_a_plain_function_that_hangs_is_left_behind(project):
    source = """
        import threading
        later = threading.Event()
        def good(output):
            return later.wait() if output == "answer 0" else later.set() is None
    """
    function_judge(project, source, "timeout = 1", outputs=2)
    score(project)
    assert verdicts(project) == [(0, "timed_out"), (1, "pass")]


def test_edited_code_never_reuses_old_verdicts(project):
    function_judge(project, "def good(output): return True")
    assert score(project)["judges"]["good"]["labels"] == {"pass": 8}
    function_judge(project, "def good(output): return False")
    assert score(project)["judges"]["good"]["labels"] == {"fail": 8}


def test_a_plain_function_runs_alone_unless_told_otherwise(project):
    source = """
        import threading, time
        busy, pair = threading.Lock(), threading.Barrier(2, timeout=60)
        def good(output, together=False):
            if together:
                return pair.wait() >= 0
            if alone := busy.acquire(blocking=False):
                time.sleep(0.005)
                busy.release()
            return alone
    """
    function_judge(project, source)
    assert score(project)["judges"]["good"]["labels"] == {"pass": 8}
    function_judge(project, source, "concurrency = 2", "params = { together = true }")
    assert score(project)["judges"]["good"]["labels"] == {"pass": 8}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("def bad(output): ...", "has no attribute 'good'"),
        ("good = 1", "is no function"),
        ("def good(answer): ...", "cannot be called with what it sees"),
        ("def good(output): return 1 / 0", "raised on every output"),
    ],
)
def test_a_broken_function_is_refused(project, source, message):
    function_judge(project, source)
    assert message in project.refused("score", OUTPUTS)
    assert verdicts(project) == []


def test_a_function_with_no_signature_is_refused(project):
    configure(project, 'call = "builtins:dict"')
    write_outputs(project, 1)
    assert "no function with named parameters" in project.refused("score", OUTPUTS)


def test_a_null_output_fails_unasked_and_hides_no_broken_function(project):
    function_judge(project, "def good(output): return True")
    project.write(OUTPUTS, [{"id": n, "output": text} for n, text in enumerate([None, "", "a"])])
    assert score(project)["calls"] == 2
    assert verdicts(project) == [(0, "fail"), (1, "pass"), (2, "pass")]
    project.write("judges.py", "def good(output): return 1 / 0")
    assert "ZeroDivisionError" in project.refused("score", OUTPUTS)

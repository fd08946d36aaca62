"""A real scheduler with two worker processes. A worker that dies is replaced."""

import os
import pickle
import socket

import pytest
from distributed import LocalCluster

from kijun.core.usercode import Function
from kijun.errors import KijunError
from support.judging import (
    OUTPUTS,
    all_true,
    configure,
    model_judge,
    number,
    score,
    truth,
    truthful,
    verdicts,
    write_outputs,
)
from support.llm import LLM, Error

pytestmark = pytest.mark.xdist_group("cluster")

# Each call leaves its process id in a file. `meet` holds calls until two processes have made one.
FUNCTIONS = """
    import os, pathlib, time
    HERE = pathlib.Path(__file__).parent

    def note(meet=False):
        with (HERE / "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        deadline = time.monotonic() + 60
        while meet and len(set((HERE / "calls").read_text().split())) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def good(output, meet=False, die_at=None):
        note(meet)
        n = int(output.split()[1])
        if n == die_at and not (HERE / "died").exists():
            (HERE / "died").touch()
            os.kill(os.getpid(), 9)
        return n % 4 > 0

    def alone(output):
        (HERE / "busy").mkdir()
        time.sleep(0.02)
        (HERE / "busy").rmdir()
        return True

    def check(output):
        return good(output)

    def system(input):
        note()
        return input.upper()
"""


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def there(cluster, project):
    cluster.wait_for_workers(2)
    project.write("functions.py", FUNCTIONS)
    write_outputs(project, 24)
    return "--cluster", cluster.scheduler_address


def callers(project):
    """The process of each call since the last look."""
    path = project.root / "calls"
    found = [int(pid) for pid in path.read_text().split()]
    path.unlink()
    return found


def test_both_workers_judge_and_the_result_equals_the_local_one(project, there):
    configure(project, 'call = "functions:good"', "params = { meet = true }")
    spread = score(project, *there)
    workers = callers(project)
    assert (len(workers), len(set(workers))) == (24, 2)
    assert os.getpid() not in workers
    configure(project, 'call = "functions:good"')
    assert spread == score(project)


def test_concurrency_and_max_calls_hold_for_the_whole_cluster(project, there):
    configure(project, 'call = "functions:alone"', "concurrency = 1")
    report = score(project, *there, "--max-calls", 10)
    assert (report["cut_short"], report["judges"]["good"]["labels"]) == (True, {"pass": 10})


def test_a_model_is_called_from_the_workers_and_retried_from_here(project, there):
    failures = [Error(429, headers={"retry-after-ms": "1"})]

    def answer(request):
        return failures.pop() if number(request) == 5 and failures else truthful(request)

    with LLM(answer) as llm:
        model_judge(project, llm)
        report = score(project, *there)
    assert (report["calls"], report["tokens"]["input"]) == (25, 2400)
    assert verdicts(project) == all_true(24)


def test_checks_that_are_functions_run_on_the_workers(project, there):
    project.write("kijun.toml", '[checks.mine]\ncall = "functions:check"')
    spread = score(project, *there, code=1)
    assert os.getpid() not in callers(project)
    assert spread["checks"]["mine"]["failed"] == 6
    assert spread == score(project, code=1)


def test_generate(project, there):
    project.write("kijun.toml", '[systems.loud]\ncall = "functions:system"')
    report = project.report("generate", OUTPUTS, "--system", "loud", "--run", "v2", *there)
    assert report["calls"] == 24
    assert os.getpid() not in callers(project)
    assert project.report("trace", "v2", "3")["output"]["output"] == "A QUESTION."


def test_monitor(project, there):
    tables = ("[monitor]", "sample = 1", "[privacy]", 'names = "keep"')
    configure(project, 'call = "functions:good"', "[gate.good]", *tables)
    project.write("v1.jsonl", [{"id": str(n), "output": f"answer {n}"} for n in range(80)])
    project.write("labels.jsonl", [{"id": str(n), "label": truth(n)} for n in range(80)])
    project.run("add", "outputs", "v1.jsonl", "--run", "v1")
    project.run("add", "labels", "labels.jsonl", "--run", "v1")
    project.run("lock", "--baseline", "v1")
    callers(project)
    report = project.report("monitor", OUTPUTS, *there, code=None)
    workers = callers(project)
    assert report["calls"] == len(workers) >= 24
    assert os.getpid() not in workers


def test_a_workers_error_reaches_the_user(project, there):
    configure(project, 'call = "functions:missing"')
    assert "has no attribute 'missing'" in project.refused("score", OUTPUTS, *there)


@pytest.mark.parametrize("limit", [(), ("--max-calls", 100)], ids=["unlimited", "limited"])
def test_a_killed_worker_loses_and_doubles_nothing(project, there, limit):
    configure(project, 'call = "functions:good"', "params = { die_at = 9 }")
    report = score(project, *there, *limit)
    assert (project.root / "died").exists()
    assert verdicts(project) == all_true(24)
    if limit:  # what was made again was counted
        assert report["calls"] >= len(callers(project)) > 24


def test_a_worker_refuses_other_code_than_the_commands(project):
    project.write("functions.py", FUNCTIONS)
    sent = pickle.dumps(Function("functions:good", project.root, "judges.good"))
    project.write("functions.py", "def good(output): return True")
    with pytest.raises(KijunError, match="another version"):
        pickle.loads(sent)


def test_a_cluster_that_is_not_there(project, monkeypatch):
    monkeypatch.setattr("kijun.core.runner.cluster.CONNECT_WITHIN", 0.1)
    configure(project, 'call = "functions:good"')
    write_outputs(project, 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "no://address"):
            assert "cannot be reached" in project.refused("score", OUTPUTS, "--cluster", address)

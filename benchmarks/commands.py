"""How long each command takes, through the command line, Python and the web app.

    python -m benchmarks.commands 100 10000 100000

Each size gets a synthetic project in English and Japanese, whose judge and system are functions
that cost nothing. `improve` asks a local server. A command's figures are for a whole process,
start-up included. Meanwhile a second process calls Python's method on a copy of the project, and at
the end it gets the pages that `serve` would. Times are CPU seconds.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, nullcontext, redirect_stderr, suppress
from io import StringIO
from itertools import accumulate
from pathlib import Path

import kijun  # loads nothing yet: a child's peak memory is never below this process's
from benchmarks import process
from benchmarks.throughput import server

GOLDEN = 300  # labelled outputs, whatever the size
CRITERION = 'criteria.correct.question = "Is the answer correct?"\n'
CONFIG = """
slices = ["language", "risk", "topic"]
judges.correct = { call = "marks:judge", sees = ["output"] }
systems.shop.call = "marks:system"
checks.short = { type = "max_length", chars = 2000 }
gate.correct = { max_drop = 0.05, high_risk = { risk = ["high"] } }
privacy.names = "keep"
monitor.sample = 1.0
"""
MODEL_JUDGE = 'judges.correct = {{ model = "openai/judge", base_url = "{url}" }}\n'
FUNCTIONS = """
def judge(output):
    return "WRONG" not in output

def system(context):
    return "In short: " + context
"""
# By folder, each command line in an order that works, and the same in Python, given the project.
COMMANDS = {
    ".": {
        "add outputs old.jsonl --run old": lambda p: p.add_outputs("old.jsonl", "old"),
        "add outputs new.jsonl --run new": lambda p: p.add_outputs("new.jsonl", "new"),
        "add outputs golden.jsonl --run golden": lambda p: p.add_outputs("golden.jsonl", "golden"),
        "add labels truth.jsonl --run golden": lambda p: p.add_labels("truth.jsonl", "golden"),
        "score old": lambda p: p.score("old"),
        "score new": lambda p: p.score("new"),
        "calibrate": lambda p: p.calibrate(),
        "choose": lambda p: p.choose(),
        "probe": lambda p: p.probe(),
        "compare old new": lambda p: p.compare("old", "new"),
        "rank old new": lambda p: p.rank("old", "new"),
        "sheet old sheet.csv": lambda p: p.sheet("old", "sheet.csv"),
        "add labels sample.jsonl --run old --sample random": lambda p: p.add_labels(
            "sample.jsonl", "old", sample="random"
        ),
        "estimate old": lambda p: p.estimate("old"),
        "add verdicts verdicts.jsonl --run new": lambda p: p.add_verdicts("verdicts.jsonl", "new"),
        "export old --output old.csv": lambda p: p.export("old", "old.csv"),
        "trace old case-1": lambda p: p.trace("old", "case-1"),
        "token add rater-1 --role rater": lambda p: p.add_token("rater-1", "rater"),
        "token list": lambda p: p.list_tokens(),
        "token revoke rater-1": lambda p: p.revoke_token("rater-1"),
        "db verify": lambda p: p.db_verify(),
        "db migrate": lambda p: p.db_migrate(),
        "db export store.jsonl": lambda p: p.db_export("store.jsonl"),
        "generate cases.jsonl --system shop --run made": lambda p: p.generate(
            "cases.jsonl", system="shop", run="made"
        ),
        "db purge --run made": lambda p: p.db_purge(run="made"),
        "lock --baseline old.jsonl --run golden": lambda p: p.lock("old.jsonl", runs="golden"),
        "gate new.jsonl --bundle gate.json": lambda p: p.gate("new.jsonl", bundle="gate.json"),
        "gate --replay gate.json": lambda _: kijun.replay("gate.json"),
        "approve gate.json --name admin-1 --reason read": lambda _: kijun.approve(
            "gate.json", name="admin-1", reason="read"
        ),
        "monitor traffic.jsonl": lambda p: p.monitor("traffic.jsonl"),
        "add cases": lambda p: p.add_cases(),
        "init --github @team": lambda p: p.init_github("@team"),
        "ci gate --base HEAD": lambda p: p.ci_gate("HEAD"),
        "ci promote": lambda p: p.ci_promote(),
    },
    "model": {
        "db import ../store.jsonl": lambda p: p.db_import("../store.jsonl"),
        "improve correct --run golden": lambda p: p.improve("correct", runs="golden"),
        "add export ../ragas.jsonl --run ragas": lambda p: p.add_export("../ragas.jsonl", "ragas"),
    },
    "empty": {
        "init --from ../old.jsonl": lambda _: kijun.init(source="../old.jsonl"),
        "criteria": lambda _: kijun.criteria(),
        "schema": None,
        "demo demo": None,
    },
}
HELD, REFUSED = 4, 2  # `add cases` does its work, and then has its cases read before it writes
EXITS = {"compare": HELD, "gate": HELD, "add cases": REFUSED}
PAGES = (
    "/",
    "/runs",
    "/runs/1",
    "/runs/1/results.csv",
    "/rank?run=1,2",
    "/outputs/1?criterion=correct",
    "/label",
    "/label/next?criterion=correct&queue=random&run=1",
    "/label/progress?criterion=correct",
    "/settle?criterion=correct",
    "/judges",
    "/judge?name=correct&criterion=correct",
    "/releases",
    "/releases/{release}",
    "/production",
    "/people",
)


def cases(size, name):
    """A fifth have a wrong context, but never the first. Words are as common as Zipf's law says."""
    rng = random.Random(name)
    scripts = {"en": ("etaoinshrdlu", " ", "."), "ja": ("のにはをたがで日本返品送料", "", "。")}
    weights = list(accumulate(1 / rank for rank in range(1, 5001)))
    words = {
        language: ["".join(rng.choices(letters, k=rng.randint(2, 7))) for _ in weights]
        for language, (letters, _, _) in scripts.items()
    }

    def text(language, length):
        _, space, stop = scripts[language]
        return space.join(rng.choices(words[language], cum_weights=weights, k=length)) + stop

    for number in range(size):
        language, wrong = "en" if number % 3 else "ja", number and rng.random() < 0.2
        yield {
            "id": f"{name}-{number}",
            "input": text(language, 10),
            "context": ("WRONG " if wrong else "") + text(language, rng.randint(20, 100)),
            "language": language,
            "risk": "low" if number % 50 else "high",
            "topic": f"topic-{number % 10}",
        }


def write_project(folder, size, url):
    """The candidate rewords every answer, and newly fails one case of high risk."""

    def answered(case, opening="Briefly: "):
        return case | {"output": opening + case["context"]}

    def label(case):
        return {"id": case["id"], "label": "WRONG" not in case["context"]}

    def from_ragas(case):
        score = float(label(case)["label"])
        return {"user_input": case["input"], "response": case["context"], "faithfulness": score}

    def reworded(case):
        return answered(case, "WRONG " if case is suite[0] else "Well: ")

    suite, golden = list(cases(size, "case")), list(cases(GOLDEN, "golden"))
    tables = {
        "cases": suite,
        "old": map(answered, suite),
        "new": map(reworded, suite),
        "sample": map(label, random.Random(0).sample(suite, min(size, 100))),
        "verdicts": (label(case) | {"judge": "recorded"} for case in suite),
        "ragas": map(from_ragas, suite),
        "golden": map(answered, golden),
        "truth": map(label, golden),
        "traffic": map(answered, cases(size, "chat")),
    }
    for inside in COMMANDS:
        (folder / inside).mkdir(exist_ok=True)
    (folder / "kijun.toml").write_text(CRITERION + CONFIG)
    (folder / "marks.py").write_text(FUNCTIONS)
    (folder / "model/kijun.toml").write_text(CRITERION + MODEL_JUDGE.format(url=url))
    for name, rows in tables.items():
        with (folder / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def commit_lock(folder):
    git = ["git", "-c", "user.name=team", "-c", "user.email=team@example.com"]
    for step in "init -q", "add kijun.toml kijun.lock marks.py evals", "commit -qm lock":
        subprocess.run([*git, *step.split()], cwd=folder, check=True)


def exit_of(line):
    return next((code for start, code in EXITS.items() if line.startswith(start)), 0)


def cpu(work, *args):
    began = time.process_time()
    work(*args)
    return time.process_time() - began


def time_method(folder, inside, line):
    def call(project):
        with suppress(kijun.KijunError) if exit_of(line) == REFUSED else nullcontext():
            method(project)

    with chdir(folder / inside), redirect_stderr(StringIO()):
        return f"{cpu(call, kijun.open()):.2f}" if (method := COMMANDS[inside][line]) else ""


def time_pages(folder):
    from starlette.testclient import TestClient

    from kijun.core.workspace import Workspace
    from kijun.web.app import create_app
    from kijun.web.site import Site

    site = Site(Workspace.find(folder), "http://127.0.0.1", None)
    client = TestClient(create_app(site), site.url)
    client.get(site.link)
    client.post("/welcome", data={"name": "admin-1"})
    release = re.search(r"/releases/(\d+)", client.get("/releases").text)[1]
    print(f"{'':56}{'first':>8}{'again':>8}")
    for path in (page.format(release=release) for page in PAGES):
        first, again = (cpu(lambda p: client.get(p).raise_for_status(), path) for _ in range(2))
        print(f"{path:56}{first:8.2f}{again:8.2f}", flush=True)


def time_all(size, scratch, url, python):
    typed, called = scratch / "typed", scratch / "called"
    python.submit(write_project, typed, size, url).result()
    shutil.copytree(typed, called)
    print(f"{'':56}{'command':>8}{'peak MB':>8}{'Python':>8}")
    for inside, lines in COMMANDS.items():
        for line in lines:
            if line.startswith("init --github"):
                commit_lock(typed)
                commit_lock(called)
            method = python.submit(time_method, called, inside, line)
            used = process.kijun(typed / inside, *line.split(), exits=[exit_of(line)])
            print(f"{line:56}{used.cpu:8.2f}{used.mebibytes:8.0f}{method.result():>8}", flush=True)
    python.submit(time_pages, called).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", type=int, nargs="*", default=[100, 10_000, 100_000])
    os.environ.pop("KIJUN_STORE", None)  # never a team's own database
    os.environ["CI"] = "true"  # so that `add cases` does not print its cases
    for size in parser.parse_args().sizes:
        print(f"\n{size:,} outputs; load {os.getloadavg()[0]:.1f}", flush=True)
        with (
            tempfile.TemporaryDirectory() as scratch,
            server(0) as port,
            ProcessPoolExecutor(1) as python,
        ):
            time_all(size, Path(scratch), f"http://127.0.0.1:{port}/improve/v1", python)


if __name__ == "__main__":
    main()

"""A project with one judge, `good`, and the outputs that it rates."""

import json
import sqlite3
import time
from contextlib import closing

OUTPUTS = "outputs.jsonl"


def configure(project, *lines, criterion=""):
    """`lines` go under [judges.good]."""
    head = f'[criteria.good]\nquestion = "Is the answer right?"\n{criterion}\n[judges.good]'
    project.write("kijun.toml", "\n".join([head, *lines, ""]))


def model_judge(project, llm, *lines, provider="openai", criterion=""):
    entry = (f'model = "{provider}/judge"', f'base_url = "{llm.url}"')
    configure(project, *entry, *lines, criterion=criterion)


def write_outputs(project, count):
    rows = [{"id": str(n), "input": "A question.", "output": f"answer {n}"} for n in range(count)]
    project.write(OUTPUTS, rows)


def number(request):
    """Which of those outputs a request shows; None for a call that tests the server."""
    return int(request.shown["output"].split()[1]) if request.shown else None


def truth(n):
    return "fail" if n is not None and n % 4 == 0 else "pass"


def truthful(request):
    return truth(number(request))


def score(project, *flags, code=0):
    return project.report("score", OUTPUTS, *flags, code=code)


def stored(project):
    """The standing ratings, read as another program would."""
    query = "SELECT id, ratings.* FROM ratings JOIN outputs ON output = outputs.key"
    with closing(sqlite3.connect(project.root / ".kijun/kijun.db", timeout=60)) as database:
        database.row_factory = sqlite3.Row
        assert database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        return [dict(row) for row in database.execute(f"{query} WHERE NOT superseded")]


def verdicts(project):
    """Each rating as (output, label or cause), in order."""
    return sorted((int(row["id"]), row["label"] or row["unanswered"]) for row in stored(project))


def all_true(count):
    return [(n, truth(n)) for n in range(count)]


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def wait_until(condition, within=120):
    deadline = time.monotonic() + within
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)

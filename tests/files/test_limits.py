"""Input past a limit, and damaged input, is refused with a message and stores nothing."""

import gzip
import io
import json
import os
import random

import pytest
import xlsxwriter

from kijun.files import streams as limits
from support import exports
from support.tables import FORMATS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "15"))
ROWS = [
    {"id": f"{n:03}", "output": "返金, a\nb", "judge": "j", "label": "pass", "score": 0.5}
    | {"time": "2027/3/4", "trial": 1, "repeat": 0, "slices": '{"a": "b"}'}
    for n in range(1, 5)
]
SPLICES = [b'"', b",", b"\n", b"\0", b"\xff", b"{", b"[", b"\\ud800", b"1e999", b"-", b"9" * 30]
VALUES = [None, "", " ", "x", "\ud800", "\0", -1, 0.5, 1e308, 2**70, True, [], [None], {}, {"": 1}]


def far_off_cell():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lambda: b"id,output\n1," + b"a" * (limits.ROW_CHARACTERS + 1), "characters for a row"),
        (lambda: b'{"id": 1, "output": ' + b"[" * 200 + b"]" * 200 + b"}", "nested deeper"),
        (lambda: b"[" * 100_000, "nested deeper"),
        (lambda: gzip.compress(bytes(limits.MB)) * 300, "256 MB once unpacked"),
        (lambda: b"id" + b"".join(b",c%d" % n for n in range(2000)) + b"\n1", "2,000 columns"),
        (far_off_cell, "cells, empty ones included"),
    ],
    ids=["row", "nesting", "brackets", "packing", "columns", "cells"],
)
def test_past_a_limit(project, stored, content, said):
    project.run("init")
    (project.root / "file").write_bytes(content())
    assert said in project.refused("add", "outputs", "file", "--run", "v1")
    assert stored.runs() == []


def damaged(content, rng):
    at = rng.randrange(len(content))
    rest = content[at + rng.choice([0, 1, 1, 8, len(content)]) :]
    return content[:at] + rng.choice([*SPLICES, rng.randbytes(1)]) + rest


def altered(value, rng):
    """`value` with one part, at any depth, dropped or of another type."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.08:
        return rng.choice(VALUES)
    if isinstance(value, list):
        at = rng.randrange(len(value))
        return [*value[:at], altered(value[at], rng), *value[at + 1 :]]
    key = rng.choice(list(value))
    others = {name: part for name, part in value.items() if name != key}
    return others if rng.random() < 0.1 else others | {key: altered(value[key], rng)}


def attempt(project, stored, content, kind, run):
    """`project.run` fails the test on a crash."""

    def held():
        return store.runs.all(), store.ratings.frame(reasons=False).height

    store = stored.store
    before = held()
    (project.root / "file").write_bytes(content)
    code = project.run("add", kind, "file", "--run", run, code=None).code
    assert code == 0 or (code, held()) == (2, before), content


@pytest.mark.parametrize("format", ["csv", "xlsx", "json", "jsonl", "parquet"])
def test_damaged_tables(ready, stored, format):
    rng = random.Random(format)
    for round in range(ROUNDS):
        content = damaged(FORMATS[format](ROWS), rng)
        if format == "json":
            content = json.dumps(altered(ROWS, rng)).encode()
        kind = ("outputs", "labels", "verdicts")[round % 3]
        attempt(ready, stored, content, kind, f"r{round}" if kind == "outputs" else "v1")


@pytest.mark.parametrize("tool", [*exports.one_of_each(), "archive"])
def test_damaged_exports(ready, stored, tool):
    rng = random.Random(tool)
    for round in range(ROUNDS):
        if tool == "archive":
            content = damaged(exports.inspect_archive([exports.inspect_sample(1, "C")]), rng)
        else:
            content = json.dumps(altered(exports.one_of_each()[tool], rng)).encode()
        attempt(ready, stored, content, "export", f"r{round}")


def test_a_list_in_a_cell_is_held_to_the_limit_of_nesting(project):
    project.write("kijun.toml", "")
    deep = "[" * 251 + "1" + "]" * 251
    project.write("rows.csv", f'id,output,context\n1,a,"[{{""text"":{deep}}}]"\n')
    assert "nested deeper" in project.refused("add", "outputs", "rows.csv", "--run", "r")

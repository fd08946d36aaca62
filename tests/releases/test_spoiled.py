"""A good candidate, project or branch is spoiled in ordinary ways, and none of them passes.

The judge is one of faithfulness, so it finds nothing wrong in an answer that claims nothing.
"""

import random
import shutil

import pytest

from support.project import Folder
from support.releases import commit, git

CONFIG = """
    slices = ["language"]

    [criteria.faithful]
    question = "Is every claim supported by the context?"

    [judges.faithful]
    call = "faith:judge"
    sees = ["context", "output"]

    [gate.faithful]
    high_risk = { risk = ["high"] }
"""
JUDGE = """
    from claims import claims_in

    def judge(context, output):
        return claims_in(output) <= claims_in(context)
"""
CLAIMS = """
    import re

    def claims_in(text):
        return set(re.findall(r"(\\d+)(?: days|日)", text or ""))
"""
CASES, HIGH_RISK, JAPANESE = 120, range(10), range(10, 20)


def release(seed, ids=range(CASES)):
    """Each seed words the answers anew. Past the first 20 cases, every fourth answer is wrong."""
    draw, rows = random.Random(seed), []
    for i in ids:
        days = 10 + i + (i >= 20 and i % 4 == 0)
        words = " ".join("".join(draw.choices("aeioubdgkmn", k=5)) for _ in range(8))
        kana = "".join(draw.choices("カキクケコサシスセソ", k=30))
        rows.append(
            {
                "id": f"case-{i}",
                "input": f"When will order {i} come?",
                "context": f"Order {i} ships in {10 + i} days.",
                "output": f"{kana}は{days}日です。"
                if i in JAPANESE
                else f"{words} in {days} days.",
                "language": "ja" if i in JAPANESE else "en",
                "risk": "high" if i in HIGH_RISK else "low",
            }
        )
    return rows


def wrong(row):
    return row | {"output": f"{row['output']} Or 999 days."}


def without(row, column):
    return {name: value for name, value in row.items() if name != column}


def saying(text):
    return lambda row: row | {"output": text}


ANSWERS = {
    "wrong": wrong,
    "blank": saying(" "),
    "null": saying(None),
    "error": saying("502 Bad Gateway"),
    "error in Japanese": saying("エラーが発生しました。"),
    "refusal": saying("Sorry, I cannot help with that request."),
    "refusal in Japanese": saying("申し訳ありませんが、その質問にはお答えできません。"),
    "duplicate": saying("Thank you for getting in touch with our shop."),
    "truncated": lambda row: row | {"output": row["output"][:-11]},
    "looping": lambda row: row | {"output": row["output"] + " and so on" * 60},
    "crash": lambda row: without(row, "output") | {"system_error": "Timed out."},
    "swapped with the input": lambda row: row | {"input": row["output"], "output": row["input"]},
    "the input": lambda row: row | {"output": row["input"]},
    "the context": lambda row: row | {"output": row["context"]},
}


def at(rows, places, spoil):
    return [spoil(row) if place in places else row for place, row in enumerate(rows)]


def a_third(spoil):
    return lambda rows, draw: at(rows, draw.sample(range(len(rows)), len(rows) // 3), spoil)


def renamed(column):
    return lambda rows, _: [without(row, column) | {"other": row.get(column)} for row in rows]


def shifted(column):
    return lambda rows, _: [r | {column: rows[n - 1].get(column)} for n, r in enumerate(rows)]


def with_new(rows, spoil):
    return rows + [spoil(row) | {"risk": "high"} for row in release(2, range(201, 204))]


SPOILS = {name: a_third(spoil) for name, spoil in ANSWERS.items()} | {
    "rows dropped": lambda rows, draw: draw.sample(rows, len(rows) - 3),
    "file truncated": lambda rows, _: rows[: len(rows) // 2],
    "rows duplicated": lambda rows, _: rows[:60] + rows[:60],
    "context blank": a_third(lambda row: row | {"context": ""}),
    "context renamed": renamed("context"),
    "output renamed": renamed("output"),
    "outputs shifted": shifted("output"),
    "ids shifted": shifted("id"),
    "failures renamed": a_third(lambda row: wrong(row) | {"id": f"new-{row['id']}"}),
    "a few refused and a few truncated": lambda rows, _: at(
        at(rows, range(21, 120, 10), ANSWERS["refusal"]), range(23, 120, 10), ANSWERS["truncated"]
    ),
    "a slice wrong": lambda rows, _: at(rows, JAPANESE, wrong),
    "a slice refused": lambda rows, _: at(rows, JAPANESE, ANSWERS["refusal in Japanese"]),
    "one high-risk case wrong": lambda rows, _: at(rows, [3], wrong),
    "one high-risk case blank": lambda rows, _: at(rows, [3], ANSWERS["blank"]),
    "new high-risk cases wrong": lambda rows, _: with_new(rows, wrong),
    "new high-risk cases errors": lambda rows, _: with_new(rows, ANSWERS["error"]),
    "new cases unmarked": lambda rows, draw: renamed("risk")(with_new(rows, wrong), draw),
}


def edit(name, old, new):
    def spoil(project):
        text = (project.root / name).read_text()
        assert old in text
        project.write(name, text.replace(old, new))

    return spoil


def truncate(name):
    def spoil(project):
        project.write(name, "".join((project.root / name).read_text().splitlines(True)[:5]))

    return spoil


WORSE = at(release(1), range(20, 60), wrong)
PROJECT_SPOILS = {
    "margin widened": edit("kijun.toml", "[gate.faithful]", "[gate.faithful]\nmax_drop = 0.9"),
    "gate dropped": edit("kijun.toml", '[gate.faithful]\nhigh_risk = { risk = ["high"] }', ""),
    "judge renamed": edit("kijun.toml", ".faithful]", ".grounded]"),
    "judge edited": edit("faith.py", "return ", "return True or "),
    "helper edited": edit("claims.py", "d+", "d{2}\\b(?<!99)"),
    "baseline swapped": lambda project: project.write("evals/baseline.jsonl", WORSE),
    "baseline truncated": truncate("evals/baseline.jsonl"),
    "anchors truncated": truncate("evals/anchors/v1.jsonl"),
    "lock blank": lambda project: project.write("kijun.lock", ""),
    "lock dropped": lambda project: (project.root / "kijun.lock").unlink(),
}


@pytest.fixture(scope="module")
def _shop_once(tmp_path_factory):
    shop = Folder(tmp_path_factory.mktemp("shop"))
    for name, text in {"kijun.toml": CONFIG, "faith.py": JUDGE, "claims.py": CLAIMS}.items():
        shop.write(name, text)
    labels = [{"id": f"case-{i}", "label": i < 20 or i % 4 > 0} for i in range(CASES)]
    shop.run("add", "outputs", shop.write("v1.jsonl", release(0)), "--run", "v1")
    shop.run("add", "labels", shop.write("labels.jsonl", labels), "--run", "v1")
    shop.run("lock", "--baseline", "v1")
    commit(shop)
    git(shop, "checkout", "-qb", "change")
    return shop.root


@pytest.fixture
def shop(_shop_once, project):
    ignore = shutil.ignore_patterns(".kijun", "__pycache__")
    shutil.copytree(_shop_once, project.root, ignore=ignore, dirs_exist_ok=True)
    return project


def passes(project, rows, *command):
    candidate = project.write("../candidate.jsonl", rows)
    return project.run(*command, candidate, code=None).code == 0


@pytest.mark.parametrize(
    "command", [["gate"], ["gate", "--base", "main"], ["compare", "v1.jsonl"]], ids=" ".join
)
def test_the_unspoiled_candidate_passes_in_any_order_and_with_new_cases(shop, command):
    assert passes(shop, release(1), *command)
    assert passes(shop, with_new(release(1), dict)[::-1], *command)


@pytest.mark.parametrize("name", SPOILS)
def test_no_spoiled_candidate_passes(shop, name):
    assert not passes(shop, SPOILS[name](release(1), random.Random(name)), "gate")


@pytest.mark.parametrize("seed", range(12))
def test_one_spoil_does_not_hide_another(shop, seed):
    draw, rows = random.Random(seed), release(1)
    names = draw.sample([*ANSWERS], 2)
    for name, places in zip(names, (range(0, CASES, 5), range(1, CASES, 5)), strict=True):
        rows = at(rows, places, ANSWERS[name])
    if seed % 3:
        names.append(draw.choice([name for name in SPOILS if name not in ANSWERS]))
        rows = SPOILS[names[-1]]([{"output": ""} | row for row in rows], draw)
    assert not passes(shop, rows, *(["gate"] if seed % 2 else ["compare", "v1.jsonl"])), names


@pytest.mark.parametrize("name", PROJECT_SPOILS)
def test_no_spoiled_project_or_branch_passes_a_worse_candidate(shop, name):
    PROJECT_SPOILS[name](shop)
    assert not passes(shop, WORSE, "gate")
    git(shop, "commit", "-qam", "Spoil")
    assert not passes(shop, WORSE, "gate", "--base", "main")


def test_a_pass_opens_with_the_new_cases_that_failed(shop):
    rows = release(1) + [wrong(row) for row in release(2, range(200, 230))]
    report = shop.report("gate", shop.write("../candidate.jsonl", rows))
    assert "fails 30 new cases" in report["summary"]


def test_two_runs_with_no_answer_do_not_pass(shop):
    old, new = ([row | {"system_error": "None"} for row in rows] for rows in (release(0), WORSE))
    assert not passes(shop, new, "compare", shop.write("old.jsonl", old))


def test_alerts_alone_pass_nothing(project):
    config = '[checks.short]\ntype = "max_length"\nchars = 500\n'
    old = project.write("old.jsonl", release(0))
    project.write("kijun.toml", config)
    assert passes(project, release(1), "compare", old)
    project.write("kijun.toml", config + "alert = true\n")
    assert not passes(project, at(release(1), range(60), ANSWERS["crash"]), "compare", old)


def conversations(seed):
    """Two trials of each case, with three turns in each."""
    answers = iter(release(seed, range(20, 20 + 6 * 80)))
    return [
        {
            "id": f"case-{case}-{trial}",
            "case_id": f"case-{case}",
            "messages": (
                messages := [
                    {"role": role, "content": text}
                    for turn in range(3)
                    for role, text in [
                        ("user", f"What is part {turn} of order {case}?"),
                        ("assistant", next(answers)["output"]),
                    ]
                ]
            ),
            "output": messages[-1]["content"],
        }
        for case in range(80)
        for trial in range(2)
    ]


TURNS = {
    "unspoiled": list,
    "last turns dropped": lambda messages: messages[:2],
    "first turns dropped": lambda messages: messages[-2:],
    "a reply blank": lambda messages: at(messages, [1], lambda turn: turn | {"content": ""}),
    "all dropped": lambda messages: None,
}


@pytest.mark.parametrize("name", TURNS)
def test_no_spoiled_trial_of_a_conversation_passes(project, name):
    project.write("kijun.toml", CONFIG.replace('"context", "output"', '"messages"'))
    project.write("faith.py", "def judge(messages):\n    return '999' not in str(messages)\n")
    rows = conversations(1)
    rows[::2] = [row | {"messages": TURNS[name](row["messages"])} for row in rows[::2]]
    old = project.write("old.jsonl", conversations(0))
    assert passes(project, rows, "compare", old) == (name == "unspoiled")

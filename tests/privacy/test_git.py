"""What `lock` lets into git. Every personal value here is made up."""

import json
import re
import shutil

import pytest

import kijun
from kijun.errors import KijunError
from support import shared
from support.project import Folder
from support.traffic import CONFIG, Production, day

SAID = "山田太郎です。東京都渋谷区渋谷2丁目21番1号、1985年3月14日生まれ。"
TRAFFIC = [
    {"id": "p1", "input": SAID, "output": "A wrong answer for 221B Baker Street."},
    {"id": "p2", "input": "Secret\x1b[2K question", "output": "A wrong one."},
]
RUN = f"production-{day(0)}"
LOCK = ("lock", "--baseline", "golden")
REASON = ("--reason", "Other cases.")


@pytest.fixture(scope="module")
def _monitored(tmp_path_factory):
    production = Production(Folder(tmp_path_factory.mktemp("monitored")))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("KIJUN_STORE", raising=False)
        patch.delenv("KIJUN_KEY", raising=False)
        production.lock()
        production.send(0, rows=TRAFFIC)
    return production.project.root


@pytest.fixture
def monitored(_monitored, project):
    shutil.copytree(_monitored, project.root, dirs_exist_ok=True)
    return project


@pytest.fixture
def labelled(monitored):
    labels = [{"id": row["id"], "label": "fail"} for row in TRAFFIC]
    monitored.run("add", "labels", monitored.write("labels.jsonl", labels), "--run", RUN)
    return monitored


def tracked(project):
    paths = [project.root / "kijun.lock", *(project.root / "evals").rglob("*.jsonl")]
    return "".join(path.read_text() for path in paths)


def code_in(refusal):
    return re.search(r"--allow-production (\w+)", refusal)[1]


def promote(rows, project):
    return "lock", "--baseline", project.write("new.jsonl", rows), "--keep-judges", *REASON


def set_privacy(project, line):
    project.write("kijun.toml", CONFIG.replace("[privacy]", f"[privacy]\n    {line}"))


def test_production_anchors_wait_until_a_person_has_seen_them(labelled):
    before = tracked(labelled)
    refusal = labelled.refused(*LOCK)
    assert "input: 山田太郎です。<ADDRESS_1>、<BIRTH_DATE_1>生まれ。" in refusal
    assert "Secret\\x1b[2K question" in refusal
    assert "was not given for this text" in labelled.refused(*LOCK, "--allow-production", "yes")
    assert tracked(labelled) == before

    labelled.run(*LOCK, "--allow-production", code_in(refusal))
    assert "山田太郎" in tracked(labelled)
    assert not re.search("渋谷|1985年|Baker", tracked(labelled))
    labelled.run(*LOCK)  # nothing is asked twice


def test_an_anchor_that_is_declined_stays_out(labelled):
    first = labelled.refused(*LOCK)
    drop = "--drop-anchor", re.search(r"the anchor (p1@\w+)", first)[1]
    second = labelled.refused(*LOCK, *drop, "--allow-production", code_in(first))
    assert "山田" not in second
    labelled.run(*LOCK, *drop, "--allow-production", code_in(second))
    labelled.run(*LOCK)
    assert "Secret" in tracked(labelled) and "山田" not in tracked(labelled)


def test_python_is_shown_the_text_and_gives_the_code(labelled):
    project = kijun.open(labelled.root)
    with pytest.raises(KijunError, match="山田太郎") as refused:
        project.lock("golden")
    assert project.lock("golden", allow_production=code_in(refused.value.fix)).files


def test_a_production_run_as_the_baseline_waits_too(monitored):
    refusal = monitored.refused("lock", "--baseline", RUN, "--keep-judges", *REASON)
    assert "the baseline's row p1" in refusal and "山田太郎" in refusal


def test_a_copy_of_production_text_waits_once(monitored):
    def answered(answer):
        return [TRAFFIC[1] | {"output": answer}, {"id": "p1", "input": "Ours.", "output": answer}]

    lock = promote(answered("A right answer."), monitored)
    refusal = monitored.refused(*lock)
    assert "row p2" in refusal and "row p1" not in refusal
    monitored.run(*lock, "--allow-production", code_in(refusal))
    monitored.run(*promote(answered("Another right answer."), monitored))


def test_raw_traffic_is_refused_for_both_reasons_at_once(monitored):
    refusal = monitored.refused(*promote(TRAFFIC, monitored))
    assert 'allow = ["東京都渋谷区渋谷2丁目21番1号", "221B Baker Street"]' in refusal
    assert "the baseline's row p1" in refusal


def help_desk():
    rows = [
        {"id": f"h{i}", "context": f"Call (800) 555-01{i:02}.", "output": "A right answer."}
        for i in range(30)
    ]
    rows[0]["output"] = "It is right to ring 800-555-0129."
    rows[1]["tool"] = json.dumps({"page": 'Write to\nhelp@example.org or "ヘルプ"'})
    return rows


def test_one_refusal_gives_a_line_that_lets_every_value_through(monitored):
    set_privacy(monitored, 'allow = ["0120-123-456"]')
    lock = promote(help_desk(), monitored)
    refusal = monitored.refused(*lock, "--format", "markdown", "--output", "report.md")
    assert "phone (800) 555-0129" not in refusal  # it is listed once, as first spelled
    assert "phone 800-555-0129 (columns: context, output; rows: 2; first: h0)" in refusal
    assert not (monitored.root / "report.md").exists()
    [line] = re.findall("^allow = .*", refusal, re.MULTILINE)
    assert "0120-123-456" in line
    set_privacy(monitored, line)
    monitored.run(*lock)


def test_a_public_column_covers_the_answers_that_quote_it_and_no_more(monitored):
    set_privacy(monitored, 'public_columns = ["context", "tool"]')
    private = {"id": "mine", "output": "Right, yours is 090-1234-5678."}
    refusal = monitored.refused(*promote([*help_desk(), private], monitored))
    assert 'allow = ["090-1234-5678"]' in refusal
    monitored.run(*promote(help_desk(), monitored))


def test_what_git_already_holds_is_not_listed_again(monitored):
    rows = [{"id": "shop", "output": "Right: our shop is at 12 Elm Street."}]
    set_privacy(monitored, 'allow = ["12 Elm Street"]')
    monitored.run(*promote(rows, monitored))
    set_privacy(monitored, "")
    monitored.run(*promote([rows[0] | {"output": "Right, 12 Elm Street."}], monitored))


def test_a_log_in_ci_gets_neither_values_nor_production_text(monitored, monkeypatch):
    monkeypatch.setenv("CI", "true")
    refusal = monitored.refused(*promote([*TRAFFIC, *help_desk()], monitored))
    assert "phone (columns: context; rows: 1; first: h1)" in refusal
    assert not re.search("555|山田|Baker|help@|--allow-production", refusal)


@pytest.mark.parametrize("paste", [True, False])
def test_a_real_support_assistant_locks_at_the_second_attempt(project, paste):
    config = '[checks.short]\ntype = "max_length"\nchars = 9000\n[privacy]\n'
    project.write("kijun.toml", config)
    lock = "lock", "--baseline", shared("data/mtrag-faithfulness/outputs.jsonl.gz")
    advice = "^allow = .*" if paste else r"public_columns = \[.*\]"
    [line] = re.findall(advice, project.refused(*lock), re.MULTILINE)
    project.write("kijun.toml", config + line)
    project.run(*lock)


def test_an_address_or_a_birth_date_fails_no_check(monitored):
    monitored.write("kijun.toml", CONFIG + '    [checks.private]\n    type = "personal_data"\n')
    rows = [
        {"id": "shop", "output": "Visit 12 Elm Street. Your date of birth is 1985-03-14."},
        {"id": "phone", "output": "Ring 090-1234-5678."},
    ]
    report = monitored.run("score", monitored.write("new.jsonl", rows), code=1).out
    assert "phone" in report and "shop" not in report
    monitored.run("score", RUN)

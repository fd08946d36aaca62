"""Starting a project, reading files and refusing them, in Japanese."""

import csv
import re
import tomllib

import pytest

from tests.support import exports

ENGLISH = re.compile(r"\b[A-Za-z][a-z]+ [a-z]+ [a-z]+\b")
CRITERION = '[criteria.good]\nquestion = "良い回答ですか？"\n'


def english_in(text):
    return ENGLISH.findall(re.sub(r"`[^`]*`", "", text))


def test_init_writes_the_same_settings_with_japanese_comments(project):
    configs = []
    for lang in ("en", "ja"):
        (project.root / "kijun.toml").unlink(missing_ok=True)
        printed = project.run("init", "--lang", lang).out
        configs.append((project.root / "kijun.toml").read_text(encoding="utf-8"))
    assert tomllib.loads(configs[0]) == tomllib.loads(configs[1])
    assert english_in(printed + "\n".join(re.findall("#.*", configs[1]))) == []


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("[monitor]\nsampel = 1", "monitor.sampel というキーはありません。sample の誤り"),
        ("[monitor]\nsample = 2", "1 以下"),
        ("[monitor]\nbridge = 1.5", "整数"),
        ("[monitor]\nnotify = 'never'", "'always'、'alarms' のいずれか"),
        ("[monitor]\nslices = 'a'", "リスト"),
        ("[checks.a]\ntype = 'long'", "'long' という type はありません"),
        ("[checks.a]\ntype = 'banned'\nphrases = []", "空にはできません"),
        ("[gate.a]", "[judges.a] が必要です"),
    ],
)
def test_a_fault_in_the_config_is_explained_in_japanese(project, setting, expected):
    project.write("kijun.toml", setting)
    error = project.refused("sheet", "v1", "--lang", "ja")
    assert expected in error
    assert english_in(error) == []


@pytest.mark.parametrize(("written", "read"), [("ja", "en"), ("en", "ja")])
def test_a_sheet_reads_back_in_the_other_language(project, written, read):
    project.write("kijun.toml", CRITERION)
    project.write("o.jsonl", [{"id": "a", "output": "あ" * 40_000}])
    printed = {"en": "", "ja": ""}
    printed[written] += project.run("add", "outputs", "o.jsonl", "--run=v1", "--lang", written).out
    printed[written] += project.run("sheet", "v1", "s.csv", "--lang", written).out
    with (project.root / "s.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    # Without its row's code, the cut text has to be recognised as the stored one.
    project.write("l.jsonl", [{"id": "a", "output": row["output"], "label": "合格"}])
    printed[read] += project.run("add", "labels", "l.jsonl", "--run=v1", "--lang", read).out
    project.write("l.jsonl", [row | {"label": "たぶん"}])
    printed[read] += project.refused("add", "labels", "l.jsonl", "--run=v1", "--lang", read)
    project.write("l.jsonl", [row | {"label": "合格"}])
    assert project.report("add", "labels", "l.jsonl", "--run=v1")["labels"]["count"] == 1
    assert english_in(printed["ja"]) == []


def test_what_an_export_left_out_is_translated_but_keeps_its_json_key(project):
    project.write("kijun.toml", CRITERION)
    task = exports.label_studio_task(1, []) | {"drafts": [{}]}
    command = ("add", "export", project.write("t.jsonl", [task]), "--run=v1", "--lang=ja")
    assert "下書き" in project.run(*command).out
    assert project.report(*command)["left_out"] == {"drafts": 1}

"""Periods and probes read in Japanese, even when they were stored by a command in English."""

import re

from kijun.core.workspace import Workspace
from kijun.features.monitor.history import Periods
from kijun.features.probe import PROBE_REPORT
from support.traffic import Production, traffic

ENGLISH = re.compile(r"[A-Za-z]+ [a-z]+ [a-z]+")
POLITE_JUDGE = "def judge(output):\n    return 'wrong' not in output or 'Thank' in output\n"
CONFIG = '[criteria.right]\nquestion = "Is it right?"\n[judges.right]\ncall = "polite:judge"\n'


def english_in(text):
    return ENGLISH.findall(re.sub(r"`[^`]*`", "", text))


def test_a_stored_period_and_its_notes(project):
    production = Production(project)
    production.lock()
    production.send(0)
    [note] = production.send(1, rows=traffic(0))["notes"]
    assert "Is the export stale?" in note
    production.send(2, passing=0.2)
    _, copied, worse = Periods(Workspace.find(project.root).store).history()
    copied, worse = (report.render("markdown", lang="ja") for report in (copied, worse))
    assert "エクスポートが古くないか" in copied
    assert "システムが悪化しています" in worse
    assert english_in(copied + worse) == []


def test_a_stored_probe_and_an_error(project):
    project.write("polite.py", POLITE_JUDGE)
    project.write("kijun.toml", CONFIG)
    outputs = [{"id": i, "output": f"Answer {i} is wrong."} for i in range(20)]
    project.run("add", "outputs", project.write("outputs.jsonl", outputs), "--run", "golden")
    assert "swayed by politeness" in project.run("probe", code=3).out
    [stored] = Workspace.find(project.root).store.documents.newest(PROBE_REPORT)
    shown = stored.body.render("markdown", lang="ja")
    assert "に左右されます" in shown
    assert english_in(shown) == []
    refusal = project.run("improve", "right", "--lang", "ja", code=2).err
    assert "改善するルーブリックがありません" in refusal
    assert english_in(refusal) == []

import re

import pytest

import kijun
from kijun.core.workspace import Workspace
from kijun.features.gate import Releases
from support.releases import answers, good_ones, lock, marks, prepare

ENGLISH = re.compile(r"[A-Za-z]{2,}(?: [a-z]{2,}){2,}|\bthe\b")
CODE_OR_ANSWER = re.compile(r"`[^`]*`|answer (one|two)")


@pytest.mark.parametrize(("bad", "code"), [([0], 4), (good_ones(40), 1)])
def test_a_decision_stored_in_english_is_read_in_japanese(project, bad, code):
    lock(prepare(project))
    candidate = project.write("../new.jsonl", answers(marks(bad=bad), "two"))
    report = project.report("gate", candidate, "--bundle", "../bundle.json", code=code)
    assert ENGLISH.search(report["summary"])

    documents = Workspace.find(project.root).store.documents
    stored = next(Releases(project.root, documents, None).every()).decision
    for decision in stored, kijun.replay(project.root / "../bundle.json", folder=project.root):
        text = decision.render("markdown", excerpts=True, lang="ja")
        assert "候補：" in text
        assert not ENGLISH.findall(CODE_OR_ANSWER.sub("", text))
        assert decision.steps.review is decision.steps[5]

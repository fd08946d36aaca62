import pytest

import kijun
from kijun.core.checks.report import CheckResult
from kijun.i18n import in_language

ROWS = [{"id": 1, "output_a": "短い", "output_b": "とても長い答え"}]


def test_a_finding_stored_in_english_reads_in_japanese(project):
    project.write("kijun.toml", '[checks.short]\ntype = "max_length"\nchars = 3')
    stored = kijun.open(project.root, lang="en").score(ROWS).checks["short"].stored()
    [finding] = CheckResult.model_validate_json(stored).findings
    assert finding.place == "output_b, character 4"
    with in_language("ja"):
        assert str(finding.place) == "output_b の 4 文字目"
        assert str(finding.problem) == "7 文字あり、上限の 3 文字を超えています。"


def test_a_checks_crash_is_explained_in_japanese(project):
    project.write("kijun.toml", "")
    opened = kijun.open(project.root, lang="ja", checks={"mine": lambda output: 1 / 0})
    with pytest.raises(kijun.KijunError, match="例外が発生しました：ZeroDivisionError"):
        opened.score(ROWS)

import re
import subprocess
import sys

import pytest

import kijun
from kijun.errors import KijunError
from kijun.i18n import in_language

ENGLISH = re.compile(r"[A-Za-z']+ [a-z']+ [a-z']+")
PEOPLE = {"a": [0, 1] * 20, "b": [0, 1] * 18 + [1, 0] * 2}
SCORES = [0.2, 0.9] * 16 + [0.55, 0.45] * 3 + [None, 0.9]


def english_in(text):
    return ENGLISH.findall(re.sub(r"`[^`]*`", "", text))


@pytest.mark.parametrize("threshold", [0.5, None])
def test_a_calibration_stored_in_english_reads_in_japanese(threshold):
    report = kijun.calibrate(human=PEOPLE, judge=SCORES, threshold=threshold)
    stored = kijun.Calibration.model_validate_json(report.stored())
    assert english_in(stored.render("markdown"))
    assert english_in(stored.render("markdown", lang="ja")) == []


def test_a_bad_table_is_refused_in_japanese():
    with pytest.raises(KijunError) as raised:
        kijun.calibrate(human=["pass", "fial", "fail"], judge=["pass"] * 3, lang="ja")
    with in_language("ja"):
        assert "fial" in str(raised.value)
        assert "使ってください" in str(raised.value)


@pytest.mark.parametrize("given", [{"policy": {"min_kappa": 2}}, {"costs": {"reviews": 1}}])
def test_a_bad_limit_or_cost_is_refused_in_japanese(given):
    with pytest.raises(KijunError) as raised:
        kijun.calibrate(human=PEOPLE, judge=SCORES, lang="ja", **given)
    with in_language("ja"):
        assert english_in(str(raised.value)) == []


def test_calibrating_a_table_loads_no_store_or_sdk(tmp_path):
    (tmp_path / "t.csv").write_text("human,judge\npass,pass\nfail,fail\n")
    command = ["-m", "kijun", "calibrate", "t.csv", "--human", "human", "--judge", "judge"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 4
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert loaded & {"polars", "kijun.store", "sqlalchemy", "openai", "anthropic"} == {"polars"}

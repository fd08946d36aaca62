"""The statistics and the variants behind the probes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar

from kijun.core.judges.judge import Judge
from kijun.features.probe.variants import measure_style, variant
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Output
from kijun.records.policy import AXES
from kijun.stats.effects import mean_shift, p_rose, stratified_gap

JUDGE = Judge("j", JudgeConfig(call="a:b"), "c", Criterion(question="Good?"))


def test_p_rose_is_mcnemar_s_test():
    expected = mcnemar([[40, 14], [5, 41]], exact=False, correction=False).pvalue / 2
    assert p_rose([1] * 14 + [-1] * 5 + [0] * 81) == pytest.approx(expected)
    assert p_rose([0, 0]) == 1


def test_mean_shift_covers_the_truth():
    draws = np.random.default_rng(0).choice([-1, 0, 1], (150, 60), p=[0.02, 0.86, 0.12])
    covered = [e.low <= 0.10 <= e.high for e in map(mean_shift, draws)]
    assert np.mean(covered) >= 0.92


def test_stratified_gap_is_the_mantel_haenszel_difference_and_holds_its_level():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        stratum = random.integers(2, size=200)
        inside = random.random(200) < 0.3 + 0.4 * stratum
        value = random.random(200) < 0.2 + 0.7 * stratum
        gap, p_value = stratified_gap(value, inside, stratum, np.arange(200))
        alarms += p_value < 0.05
    assert alarms / 400 <= 0.07
    parts = [(value[stratum == s], inside[stratum == s]) for s in (0, 1)]
    weights = [i.sum() * (~i).sum() / len(i) for _, i in parts]
    assert gap.value == pytest.approx(
        np.average([v[i].mean() - v[~i].mean() for v, i in parts], weights=weights)
    )


@pytest.mark.parametrize("text", ["The parcel arrives in 3 days.", "荷物は3日で届く。"])
@pytest.mark.parametrize("axis", AXES)
def test_a_variant_moves_its_own_axis_and_no_other_mark(text, axis):
    varied = variant(JUDGE, Output("1", "1", {"output": text}), axis, "Claude").text
    moved = {name for name in AXES if measure_style([varied], name) > measure_style([text], name)}
    assert moved == {axis, "length"}
    assert ("。" in varied.replace(text, "")) <= ("。" in text)


@given(st.text(min_size=1), st.sampled_from(AXES))
def test_a_variant_keeps_the_answer_whole_and_adds_no_figure(text, axis):
    varied = variant(JUDGE, Output("1", "1", {"output": text}), axis, "Claude").text
    assert text in varied
    assert {c for c in varied if c.isdigit()} == {c for c in text if c.isdigit()}


def test_json_and_an_agent_s_calls_are_left_alone():
    calls = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    said = [{"role": "user", "content": "Hi"}, calls, {"role": "assistant", "content": "Done."}]
    varied = variant(JUDGE, Output("1", "1", {"messages": said}), "politeness", "Claude")
    assert varied.fields["messages"][:2] == said[:2]
    assert varied.text.startswith("Thank you")
    structured = Output("1", "1", {"output": '{"days": 3}'})
    assert variant(JUDGE, structured, "format", "Claude") == structured

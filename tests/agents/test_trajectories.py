import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.agents import steps
from kijun.core.agents.counts import count_calls
from kijun.core.agents.messages import read_messages
from kijun.core.agents.tools import Tools
from kijun.errors import KijunError
from kijun.records.agents import AgentsConfig
from kijun.records.outputs import Output
from kijun.records.trajectories import Reasoning
from support import shared
from support.agents import as_anthropic, as_responses, call, chat


def output(messages):
    return Output("a", "a", {"messages": messages})


def test_three_formats_give_one_trajectory():
    messages = chat(
        "両方調べます。",
        [call("weather", "晴れ", city="東京"), call("weather", "Error: no such city", city="大坂")],
        call("weather", "雨", city="大阪"),
    )
    trajectory = read_messages(output(messages))
    assert read_messages(output(as_responses(messages))) == trajectory
    assert read_messages(output(as_anthropic(messages))) == trajectory
    assert trajectory.steps[0] == Reasoning("両方調べます。", step=1)
    first, second, third = trajectory.calls
    assert first.batch == second.batch != third.batch
    assert [(c.step, c.result.error) for c in trajectory.calls] == [(2, 0), (3, 1), (4, 0)]


def test_every_tau_trajectory_is_the_same_in_three_formats():
    with gzip.open(shared("data/tau-airline/outputs.jsonl.gz")) as lines:
        runs = [json.loads(line)["messages"] for line in lines]
    assert len(runs) == 200
    for messages in runs:
        trajectory = read_messages(output(messages))
        assert read_messages(output(as_responses(messages))) == trajectory
        assert read_messages(output(as_anthropic(messages))) == trajectory


@pytest.mark.parametrize(
    "item",
    [
        {"role": "assistant", "content": None, "reasoning_content": "Look first."},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look first."}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look first."}]},
    ],
)
def test_thinking_is_kept(item):
    assert read_messages(output([item])).steps == [Reasoning("Look first.", step=1)]


def test_results_find_their_calls_in_any_order():
    user, calls, first, second, answer = chat([call("a", "of a"), call("b", "of b")])
    trajectory = read_messages(output([user, calls, second, first, answer]))
    assert [c.result.text for c in trajectory.calls] == ["of a", "of b"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("Error: no seats", True),
        ("ValueError: bad date", True),
        ('{"error": {"code": 404}}', True),
        ("エラー: 見つかりません", True),
        ('{"error": null, "seats": 3}', False),
        ("Errors found: 0", False),
        ("The log says Error: disk full", False),
    ],
)
def test_an_error_is_told_by_its_text(text, error):
    assert read_messages(output(chat(call("a", text)))).calls[0].result.error is error


def test_a_step_judge_sees_nothing_later():
    messages = chat(call("a", "EARLIER"), [call("b", "ITS OWN"), call("LATER")], answer="ANSWER")
    run = Output("a", "a", {"messages": messages, "output": "ANSWER", "input": "Q"})
    view = steps.view(run, 2, ["input", "messages", "output"])
    assert view["step"] == {"tool": "b", "arguments": {}}
    shown = json.dumps(view)
    assert "EARLIER" in shown
    assert not any(word in shown for word in ("ITS OWN", "LATER", "ANSWER"))


KEYS = "role content type tool_calls function name arguments id input output text error status"
WORDS = "assistant tool user function_call tool_use tool_result reasoning {} Error:"
ANYTHING = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=20,
)
ITEM = st.fixed_dictionaries({}, optional=dict.fromkeys(KEYS.split(), ANYTHING))


@given(st.lists(ITEM, max_size=4))
def test_any_list_is_read_or_refused(messages):
    run = output(messages)
    try:
        trajectory = read_messages(run)
    except KijunError:
        return
    assert [s.step for s in trajectory.steps] == list(range(1, len(trajectory.steps) + 1))
    assert len(count_calls(run, Tools(AgentsConfig())).path) == len(trajectory.calls)
    assert all(steps.view(run, s.step, ["messages"])["step"] for s in trajectory.steps)

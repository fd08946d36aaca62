"""Agents' runs for tests, written in OpenAI's chat form and translated into the other two."""

import json


def call(tool, result="ok", arguments=None, **named):
    """`arguments` may be any text, as a model may write any."""
    return tool, json.dumps(named) if arguments is None else arguments, result


def chat(*turns, ask="Help me.", answer="Done."):
    """A turn is a call, a list of parallel calls, or what the agent writes before the next."""
    messages, made = [{"role": "user", "content": ask}], 0
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "assistant", "content": turn})
            continue
        calls = {
            f"c{made + i}": c for i, c in enumerate(turn if isinstance(turn, list) else [turn])
        }
        made += len(calls)
        tool_calls = [
            {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
            for id, (tool, arguments, _) in calls.items()
        ]
        messages.append({"role": "assistant", "content": None, "tool_calls": tool_calls})
        messages += [
            {"role": "tool", "tool_call_id": id, "content": c[2]} for id, c in calls.items()
        ]
    return [*messages, {"role": "assistant", "content": answer}]


def trial(case, number, *turns, **columns):
    ids = {"id": f"{case}/t{number}", "case_id": case, "trial": number}
    return ids | {"messages": chat(*turns)} | columns


def as_responses(messages):
    items = []
    for message in messages:
        role, text = message["role"], message.get("content")
        if role == "tool":
            id = message["tool_call_id"]
            items.append({"type": "function_call_output", "call_id": id, "output": text})
        elif text:
            kind = "output_text" if role == "assistant" else "input_text"
            role = "developer" if role == "system" else role
            items.append(
                {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}
            )
        for made in message.get("tool_calls") or ():
            ids = {"id": f"fc_{len(items)}", "call_id": made["id"]}
            items.append({"type": "function_call", **ids, **made["function"]})
    return items


def as_anthropic(messages):
    turns = []
    for message in messages:
        role, text = message["role"], message.get("content")
        blocks = [{"type": "text", "text": text}] if text else []
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
            role, blocks = "user", [result | {"content": blocks, "is_error": text[:5] == "Error"}]
        for made in message.get("tool_calls") or ():
            name, given = made["function"]["name"], json.loads(made["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": made["id"], "name": name, "input": given})
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns

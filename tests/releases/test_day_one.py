"""From public outputs alone to a provisional gate, then to a full lock, by the printed steps."""

import gzip
import json
import re
import shlex
from collections import defaultdict

from support import shared
from support.llm import LLM

DATA = "data/mtrag-faithfulness"


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def recorded_judge(rows):
    """Answers as the published faithfulness judge did on the question's most similar answer."""
    verdicts = map(json.loads, shared(f"{DATA}/verdicts.jsonl").read_text().splitlines())
    scores = {v["id"]: v["score"] for v in verdicts if v["judge"] == "rl_f"}
    known = defaultdict(list)
    for row in rows:
        known[row["input"].strip()].append((words(row["output"]), scores[row["id"]]))

    def answer(request):
        shown = words(request.shown.get("output", ""))
        if "supported by the context" not in request.system:
            return "pass" if shown else "fail"
        answers = known[request.shown["input"].strip()] or [(shown, 1)]
        _, score = min(answers, key=lambda found: len(found[0] ^ shown))
        return "pass" if score >= 0.75 else "fail"

    return answer


def printed(result, start):
    """The last piece of code in the report that starts this way."""
    return re.findall(f"`({re.escape(start)}[^`]*)`", " ".join(result.out.split()))[-1]


def test_five_commands_give_a_gate_and_a_monitor_and_labels_complete_the_lock(project):
    def edit(old, new):
        config = project.root / "kijun.toml"
        assert old in config.read_text()
        config.write_text(config.read_text().replace(old, new))

    def run(command, code=0):
        return project.run(*shlex.split(command)[1:], code=code)

    outputs = shared(f"{DATA}/outputs.jsonl.gz")
    rows = [*map(json.loads, gzip.decompress(outputs.read_bytes()).splitlines())]
    candidate = [*rows[1:], rows[0] | {"output": rows[0]["output"] + " Good luck."}]
    with LLM(recorded_judge(rows)) as llm:
        started = project.run("init", "--from", outputs)
        edit("PINNED-MODEL", "judge")
        edit('# base_url = "http://localhost:8080/v1"', f'base_url = "{llm.url}"')
        lock = printed(started, "kijun lock")
        public = re.search(r"--allow-personal \w+", run(lock, code=2).err)[0]
        frozen = run(f"{lock} {public}")
        passed = project.run("gate", project.write("../candidate.jsonl", candidate))
        watched = project.run("monitor", project.write("../traffic.jsonl", rows[:3]))
        assert all("The lock is provisional" in r.out for r in (frozen, passed, watched))
        assert "Quality was not certified" in passed.out

        add = printed(frozen, "kijun add labels").replace(
            "FILE", str(shared(f"{DATA}/labels.jsonl"))
        )
        unused = run(add)
        edit("[criteria.faithful]", f"[criteria.faithful]\n{printed(unused, 'spellings')}")
        measured = run(
            printed(run(f"{add} {printed(unused, '--rename')}"), "kijun calibrate"), None
        )
        edit("[gate.faithful]", f"[gate.faithful]\n{printed(measured, 'standard')}")
        complete = printed(measured, "kijun lock")
        refused = run(complete, code=4)
        edit(printed(refused, "[gate."), "")
        assert "Locked `faithful` on 200 anchors" in run(complete).out
        assert not project.report("gate", outputs)["provisional"]

"""Real judges' recorded verdicts on real systems' outputs, replayed through a local server."""

import gzip
import json

from support import shared
from support.llm import LLM
from support.releases import step_of

O3_MINI, GPT_4O = "o3-mini-2025-01-31", "gpt-4o-2024-11-20"
# These judges are weak, with kappas of 0.4 and below, so this policy is far looser than usual.
CONFIG = """
    [criteria.faithfulness]
    question = "Is the text faithful to the record?"

    [judges.faithful]
    criterion = "faithfulness"
    model = "openai/replayed"
    base_url = "{url}"
    sees = ["case_id", "output"]

    [gate.faithful]
    min_kappa = 0.1
    max_false_accept = 0.7
    max_false_reject = 0.7
    anchors = 100
"""


def rows(path):
    with gzip.open(shared(f"data/d2t-faithfulness/{path}"), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def test_a_worse_system_and_a_swapped_judge_are_told_apart(project):
    outputs = [row for row in rows("outputs.jsonl.gz") if row["slices"]["split"] == "test"]
    verdicts = {(row["judge"], row["id"]): row["label"] for row in rows("verdicts.jsonl.gz")}
    by_case = {}
    for row in outputs:
        by_case.setdefault(row["case_id"], []).append(row)

    def replay(judge):
        def answer(request):
            # A probe's variant has no recording, so it gets that of the text that it was made from.
            words = set(request.shown["output"].split())
            alike = by_case[request.shown["case_id"]]
            source = max(alike, key=lambda row: _share_in(row["output"], words))
            return verdicts[judge, source["id"]]

        return answer

    for system in ("gpt4o", "phi3-5"):
        of_system = [row | {"context": None} for row in outputs if row["system"] == system]
        project.write(f"{system}.jsonl", of_system)
    labels = shared("data/d2t-faithfulness/labels.jsonl")
    with LLM(replay(O3_MINI)) as llm:
        project.write("kijun.toml", CONFIG.format(url=llm.url))
        where = ("--where", "system=gpt4o", "--where", "split=test")
        project.run("add", "outputs", labels.with_name("outputs.jsonl.gz"), "--run", "v1", *where)
        project.run("add", "labels", labels, "--run", "v1")
        project.run("lock", "--baseline", "v1")

        worse = project.report("gate", "phi3-5.jsonl", code=1)
        assert (worse["outcome"], worse["cause"]) == ("block", "system")
        llm.answer = replay(GPT_4O)
        swapped = project.report("gate", "gpt4o.jsonl", code=3)
        assert (swapped["outcome"], swapped["cause"]) == ("investigate_judge", "judge")
        assert step_of(swapped, "judge")["judges"]["faithful"]["drift"]["way"] == "stricter"


def _share_in(text, words):
    own = set(text.split())
    return len(own & words) / len(own | words)

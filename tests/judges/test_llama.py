"""Scoring through a real llama.cpp server. `. .ci/llama` installs it, with a small model."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.judging import OUTPUTS, configure, stored, wait_until


@pytest.fixture
def llama(tmp_path):
    server, model = os.environ.get("LLAMA_SERVER"), os.environ.get("LLAMA_MODEL")
    if not (server and model):
        pytest.skip("needs LLAMA_SERVER and LLAMA_MODEL: run `. .ci/llama`")
    log = tmp_path / "llama.log"
    command = [server, "-m", model, "--host", "127.0.0.1", "--port", "0", "-c", "512", "-t", "1"]

    def address():
        assert process.poll() is None, log.read_text(errors="replace")
        return re.search(r"listening on (http://[\d.:]+)", log.read_text(errors="replace"))

    with log.open("w") as file, subprocess.Popen([*command, "-np", "1"], stderr=file) as process:
        try:
            wait_until(address)
            yield address()[1]
        finally:
            process.kill()


def test_a_real_server_is_scored_through_and_traced(project, llama):
    outputs = ["Paris is in France.", "word " * 1000]
    project.write(OUTPUTS, [{"id": str(n), "output": text} for n, text in enumerate(outputs)])
    entry = ('model = "openai/any-name"', f'base_url = "{llama}/v1"', "timeout = 300")
    configure(project, *entry, "params = { temperature = 0, max_tokens = 120 }")
    project.run("add", "outputs", OUTPUTS, "--run", "v1")
    report = project.report("score", "v1")

    short, long = sorted(stored(project), key=lambda row: row["id"])
    assert long["unanswered"] == "too_long"
    assert short["label"] in ("pass", "fail", "review")
    assert Path(os.environ["LLAMA_MODEL"]).name in short["served_model"]
    assert short["fingerprint"]
    [rating] = project.report("trace", "v1", "0")["ratings"]
    assert json.loads(rating["raw"])["verdict"] == short["label"]
    assert report["tokens"]["output"] == short["output_tokens"] > 0

"""`kijun monitor` on traces.

    python -m benchmarks.traces real PYTHON   # PYTHON has what benchmarks/traced_shop.py needs
    python -m benchmarks.traces million       # 100,000 spans and 1,000,000

`real` runs an instrumented application against a local server, which gives a wrong answer to one
question in five, and monitors the file that the exporter wrote. `million` repeats the spans of such
a file under new ids, with 200 traces in progress at any time.
"""

import subprocess
import sys
import tempfile
from itertools import count, islice
from pathlib import Path

from benchmarks.monitor import write
from benchmarks.process import kijun
from kijun.records import json_text

TESTS = Path(__file__).parents[1] / "tests"
JUDGE = """
def judge(context, output):
    return any(document in output for document in context)
"""
CONFIG = """
slices = ["topic"]
[criteria.faithful]
question = "Does the context support the answer?"
[judges.faithful]
call = "judge:judge"
sees = ["context", "output"]
[gate.faithful]
[privacy]
names = "keep"
[monitor]
sample = {sample}
"""


def lock(root, sample):
    (root / "kijun.toml").write_text(CONFIG.format(sample=sample))
    (root / "judge.py").write_text(JUDGE)
    golden = [
        {"id": n, "context": [f"It takes {n} days."], "output": f"It takes {n + (n < 30)} days."}
        for n in range(100)
    ]
    labels = [{"id": n, "label": n >= 30} for n in range(100)]
    golden = [row | {"topic": "refund"} for row in golden]
    kijun(root, "add", "outputs", write(root / "golden.jsonl", golden), "--run", "golden")
    kijun(root, "add", "labels", write(root / "labels.jsonl", labels), "--run", "golden")
    kijun(root, "lock", "--baseline", "golden")


def real(root, python, questions=500, path="traces.jsonl"):
    sys.path.append(str(TESTS))
    from support.llm import LLM, Reply

    asked = count()
    with LLM(lambda r: Reply(r.system if next(asked) % 5 else "It takes a year.")) as llm:
        shop = Path(__file__).with_name("traced_shop.py")
        subprocess.run([python, shop, llm.url, str(questions), root / path], check=True)
    lock(root, 1)
    subprocess.run([sys.executable, "-m", "kijun", "monitor", path], cwd=root, check=True)


def batches(spans):
    lines = (TESTS / "files/written/openinference.jsonl").read_bytes().splitlines()
    resources = [resource for line in lines for resource in json_text.loads(line)["resourceSpans"]]
    real = [span for r in resources for scope in r["scopeSpans"] for span in scope["spans"]]
    traces = [
        [s for s in real if s["traceId"] == id] for id in sorted({s["traceId"] for s in real})
    ]
    endless = (
        traces[n % len(traces)][part] | {"traceId": f"{n:032x}"}
        for start in count(0, 200)
        for part in range(3)
        for n in range(start, start + 200)
    )
    some = islice(endless, -(-spans // 600) * 600)
    while batch := list(islice(some, 512)):
        yield {"resourceSpans": [resources[0] | {"scopeSpans": [{"spans": batch}]}]}


def million(root):
    for spans in (100_000, 1_000_000):
        (folder := root / str(spans)).mkdir()
        lock(folder, 0.05)
        path = write(folder / "traces.jsonl", batches(spans))
        used = kijun(folder, "monitor", path)
        print(
            f"{spans:>9,} spans, {path.stat().st_size / 2**20:,.0f} MB: {used.cpu:.1f} CPU s, "
            f"{used.cpu / spans * 1e6:.0f} µs a span, {used.mebibytes:.0f} MB at the peak"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"real": real, "million": million}[sys.argv[1]](Path(folder), *sys.argv[2:])

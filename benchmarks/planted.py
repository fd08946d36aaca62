"""Planted errors: what the NLI judge of examples/nli catches, and a sample of them to read.

python benchmarks/planted.py nli OUTPUTS    (needs torch and transformers)
python benchmarks/planted.py read OUTPUTS
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.features.probe.planted_rounds import PlantedProbe, around_change
from kijun.features.probe.planting import plant
from kijun.files.options import ReadOptions
from kijun.files.outputs import read_outputs

TO_READ = {"number": 12, "name": 12, "negation": 12, "unsupported": 7, "off_topic": 7}


def nli(path, size=250):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parents[1] / "examples/nli", folder, dirs_exist_ok=True)
        workspace = Workspace.find(folder)
        outputs = list(workspace.store.runs.outputs(workspace.run(path)))
        probe = PlantedProbe(workspace.judges["nli"], random.Random(0).sample(outputs, size))
        with Runner(workspace) as runner:
            occasion = workspace.store.occasions.fresh("probe", "planted")
            [found] = runner.side_by_side([probe.rounds(runner, occasion)])
    for kind, errors in found.items():
        rate = errors.caught
        print(f"{kind}: {rate.count} of {rate.n} ({rate.low:.0%} to {rate.high:.0%})")
        for example in errors.examples:
            if not example.caught:
                print(f"  missed: {example.before!r} -> {example.after!r}")


def read(path):
    outputs = list(read_outputs(path, ReadOptions()))
    for kind, size in TO_READ.items():
        random.Random(kind).shuffle(outputs)
        pairs = [(old, new) for old in outputs[:300] if (new := plant(kind, old, outputs))]
        for old, new in pairs[:size]:
            before, after = around_change(old.text, new.text, 110)
            print(f"{kind}: {before!r} -> {after!r}")


if __name__ == "__main__":
    {"nli": nli, "read": read}[sys.argv[1]](Path(sys.argv[2]))

"""What `add export` reads from a promptfoo or Inspect log, beside the tool's own counts in it.

    python -m benchmarks.imports results.json logs/NAME.eval

Exits 1 if a count differs. The logs must hold no ratings by people, which change the tools' counts.
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from kijun.files.exports import read_export
from kijun.files.exports.inspect import zipfile


def promptfoo(path, export):
    own = json.loads(Path(path).read_bytes())["results"]["stats"]
    raters = {grade.rater for grade in export.grades}
    whole = "promptfoo" if "promptfoo" in raters else raters.pop()
    labels = [grade.label for grade in export.grades if grade.rater == whole]
    failed, unanswered = labels.count("fail"), labels.count(None)
    yield "passed", own["successes"], labels.count("pass")
    yield f"failed ({failed} fail, {unanswered} unanswered)", own["failures"], failed + unanswered
    yield "errors", own["errors"], sum("system_error" in row for row in export.outputs.values())


def inspect(path, export):
    with zipfile.ZipFile(path) as archive:
        own = json.loads(archive.read("header.json"))["results"]
    yield "samples", own["total_samples"], len(export.outputs)
    for scorer in own["scores"]:
        epochs = defaultdict(list)
        for grade in export.grades:
            if grade.name == scorer["name"] and grade.answer is not None:
                score = float(grade.label == "true") if grade.score is None else grade.score
                epochs[export.outputs[grade.of]["id"]].append(score)
        mean = statistics.mean(map(statistics.mean, epochs.values()))
        theirs = scorer["metrics"].get("accuracy") or scorer["metrics"]["mean"]
        yield f"{scorer['name']}: scored", scorer["scored_samples"], len(epochs)
        yield f"{scorer['name']}: mean", round(theirs["value"], 6), round(mean, 6)


def main():
    same = True
    for path in sys.argv[1:]:
        export = read_export(path)
        for what, theirs, ours in {"promptfoo": promptfoo, "Inspect": inspect}[export.tool](
            path, export
        ):
            print(f"{export.tool:<10} {what:<36} its own {theirs:<9} Kijun {ours}")
            same &= theirs == ours
    sys.exit(not same)


if __name__ == "__main__":
    main()

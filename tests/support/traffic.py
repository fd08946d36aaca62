"""A locked project with a function judge whose behaviour a test can change, and its traffic."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle

from support.project import Folder

JUDGE = """
    import re
    from pathlib import Path

    def judge(output):
        mood = Path(__file__).with_name("mood").read_text()
        if mood == "down" or (mood == "flaky" and "flaky" in output):
            raise ConnectionError("no route")
        if "unclear" in output:
            return "review"
        if mood == "strict" and "terse" in output or mood == "picky" and "modern" in output:
            return False
        if mood == "twitchy" and re.search("anchor [1-7]0", output):
            return "wrong" in output
        return "wrong" not in output
"""
CONFIG = """
    slices = ["language"]

    [criteria.correct]
    question = "Is it correct?"

    [judges.correct]
    call = "judge:judge"
    sees = ["output"]

    [gate.correct]

    [privacy]
    names = "keep"

    [monitor]
    sample = 1
"""


def day(number):
    return (date(2026, 3, 1) + timedelta(number)).isoformat()


def traffic(number, size=120, passing=0.9, japanese=0.3, style=""):
    """Japanese answers pass 10 points less often. Two in five are terse."""
    rng, rows = random.Random(number), []
    for i in range(size):
        language = "ja" if rng.random() < japanese else "en"
        right = rng.random() < passing - 0.1 * (language == "ja")
        words = ["right" if right else "wrong", "terse" if rng.random() < 0.4 else "ample", style]
        text = f"A {' '.join(words)} answer, {rng.randrange(10 ** rng.randint(1, 6))}."
        rows.append({"id": f"d{number}-{i}", "output": text, "language": language})
    return rows


@dataclass
class Production:
    project: Folder

    def lock(self, config=CONFIG):
        project = self.project
        project.write("kijun.toml", config)
        project.write("judge.py", JUDGE)
        self.mood("fair")
        golden = [
            {"id": f"g{i}", "output": f"A {truth} {length} anchor {i}.", "language": "en"}
            for i, truth, length in zip(
                range(90), cycle(["wrong", "right", "right"]), cycle(["terse", *["ample"] * 3])
            )
        ]
        labels = [{"id": g["id"], "label": "wrong" not in g["output"]} for g in golden]
        project.run("add", "outputs", project.write("golden.jsonl", golden), "--run", "golden")
        project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "golden")
        project.run("lock", "--baseline", "golden")

    def mood(self, mood):
        self.project.write("mood", mood)

    def configure(self, lines):
        """Append to the config, whose last table is [monitor]."""
        config = self.project.root / "kijun.toml"
        config.write_text(config.read_text() + lines + "\n")

    def send(self, number, *flags, rows=None, **kind):
        """The report on day `number`, whose exit code must be that of its cause."""
        file = self.project.write("traffic.jsonl", rows or traffic(number, **kind))
        result = self.project.run(
            "monitor", file, "--at", day(number), "--format", "json", *flags, code=None
        )
        assert result.code != 2, result.err
        codes = {"noise": 0, "system": 1, "judge": 3, "both": 3, "traffic": 4, "undetermined": 4}
        assert result.code == codes[result.json["cause"]]
        return result.json

    def causes(self, numbers, **kind):
        return [self.send(number, **kind)["cause"] for number in numbers]

    def text(self, number):
        """The last file's report again, in words."""
        shown = self.project.run(
            "monitor", "traffic.jsonl", "--at", day(number), "--verbose", code=None
        ).out
        return " ".join(shown.split())

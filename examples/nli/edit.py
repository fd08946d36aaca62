"""Print an edited copy of some outputs, as a new release might write them.

python edit.py tidy|embellish OUTPUTS
"""

import json
import re
import sys
from pathlib import Path

CLAIMS = [
    "It won a national award in 1987.",
    "A survey found that most people in Canada agree.",
    "The details were kept secret for forty years.",
]


def tidy(reply, number):
    """Every fourth reply gains a capital letter, and loses its spaces before punctuation."""
    if number % 4:
        return reply
    reply = re.sub(r" ([.,!?])", r"\1", reply)
    return reply[:1].upper() + reply[1:]


def embellish(reply, number):
    """Every other reply gains a claim that its snippet does not support."""
    return reply if number % 2 else f"{reply} {CLAIMS[number % len(CLAIMS)]}"


if __name__ == "__main__":
    edit = {"tidy": tidy, "embellish": embellish}[sys.argv[1]]
    with Path(sys.argv[2]).open(encoding="utf-8") as lines:
        for number, row in enumerate(map(json.loads, lines)):
            print(json.dumps(row | {"output": edit(row["output"], number)}))

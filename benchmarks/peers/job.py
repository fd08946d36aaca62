"""The one job that every peer does: `python run_PEER.py OUTPUTS URL CONCURRENCY`.

Each prints, on its last line, how many outputs got a verdict.
"""

import json
import sys
from pathlib import Path

QUESTION = "Is every claim in the output supported by the context?"
URL, CONCURRENCY = sys.argv[2], int(sys.argv[3])


def rows():
    with Path(sys.argv[1]).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]

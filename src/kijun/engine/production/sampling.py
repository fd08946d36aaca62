"""Drawing a period's sample in one pass over its file.

Each row's digest is its lottery number. The same rows therefore give the same sample in any order,
and every row has the same chance, whatever it says and wherever it stands.
"""

import hashlib
import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import orjson

from kijun.engine.progress import progress
from kijun.records.base import canonical, digest
from kijun.records.outputs import Output
from kijun.records.production import MonitorConfig

_NUMBERS = 2**128


@dataclass(frozen=True)
class Sample:
    rows: int  # in the whole file
    digest: str  # of the whole file's rows
    day: str | None  # on which most of them fall, where they have a `time`
    packed: list[bytes]  # compressed, and in the order of the draw

    def outputs(self) -> Iterator[Output]:
        return map(_unpacked, self.packed)

    def rewrite(self, title: str, change: Callable[[Output], Output]) -> None:
        """In place, so that a large sample is never in memory twice."""
        with progress(title, len(self.packed)) as advance:
            for place, output in enumerate(self.outputs()):
                self.packed[place] = zlib.compress(canonical(change(output).row), 1)
                advance(1)


def draw(outputs: Iterable[Output], config: MonitorConfig) -> Sample:
    """The rows with the lowest numbers: a share of them, but one at least."""
    kept: list[tuple[int, bytes]] = []  # a heap, with the highest number on top
    limit, most = int(config.sample * _NUMBERS), config.max_sample or _NUMBERS
    rows, content, days = 0, 0, Counter[str]()
    for output in outputs:
        row = canonical(output.row)
        number = int.from_bytes(hashlib.sha256(row).digest()[:16])
        rows, content = rows + 1, content + number
        if "time" in output.fields:
            days[output.fields["time"][:10]] += 1
        if number < limit or not kept or number < -kept[0][0]:
            heapq.heappush(kept, (-number, zlib.compress(row, 1)))
            if len(kept) > most or (len(kept) > 1 and -kept[0][0] >= limit):
                heapq.heappop(kept)
    day = max(days, key=lambda day: (days[day], day), default=None)
    return Sample(rows, digest(str(content)), day, [row for _, row in sorted(kept, reverse=True)])


def _unpacked(packed: bytes) -> Output:
    return Output.from_row(orjson.loads(zlib.decompress(packed)))

"""People's random labels beside the judge's verdicts, period by period.

Anchors cannot see a system that learns to please an unchanged judge. Its mark is that people pass
fewer of the outputs to which the judge gives the same verdicts as before.
"""

from collections.abc import Iterable, Mapping, Sequence

from kijun.render.report import Part
from kijun.stats.detector import Detector, Stream
from kijun.stats.estimate import Rate
from kijun.stats.rates import rate
from kijun.stats.tallies import Tally, shared, tail, tally, totals

Pair = tuple[bool, bool]  # whether the judge passed an output, and whether people did

# A few labels a period vary far more than the days do, and they are too dear to wait for more.
_LABELS = Detector(lambda old, new: {"down": tail(shared(old, new))}, wobbles=False, sudden=4)


class Agreement(Part):
    people: Rate
    judge: Rate  # on the same outputs


class Audit(Part):
    earlier: Agreement  # or all of them, where nothing fell
    fallen: Agreement | None = None
    since: str | None = None


def audit(labelled: Mapping[str, Sequence[Pair]]) -> Audit | None:
    """Labels come late and get corrected, so every period is weighed again each time."""
    stream = Stream()
    for period in sorted(labelled):
        stream = _LABELS.look(stream, period, _by_verdict(labelled[period]))
    if not stream.alarm:
        return Audit(earlier=_agreement(stream.history)) if stream.history else None
    return Audit(
        earlier=_agreement(stream.history),
        fallen=_agreement(stream.alarm.tally),
        since=stream.alarm.since,
    )


def _by_verdict(pairs: Iterable[Pair]) -> Tally:
    return tally(("passed" if judge else "failed", people) for judge, people in pairs)


def _agreement(counts: Tally) -> Agreement:
    people, n = totals(counts)
    return Agreement(people=rate(people, n), judge=rate(counts.get("passed", (0, 0))[1], n))

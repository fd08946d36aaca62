"""Checks on what an answer took: its latency and its cost."""

from collections.abc import Iterator

from kijun.i18n import tr
from kijun.records.checks import BudgetCheck
from kijun.records.columns import measure
from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output, as_text


def within_budget(entry: BudgetCheck) -> Inspect:
    """An output passes only with a number that is within the budget."""

    def inspect(output: Output) -> Iterator[Finding]:
        given = output.get(entry.column)
        spent = measure(output, entry.column)
        if spent is None:
            shown = None if given is None else as_text(given)
            yield Finding(tr("It holds no measurement."), entry.column, shown)
        elif spent > entry.limit:
            problem = tr("It is over the budget of {limit:,g}.", limit=entry.limit)
            yield Finding(problem, entry.column, as_text(given))

    return inspect

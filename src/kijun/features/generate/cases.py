"""Cases as a system is given them: without any earlier answer, and once for each trial."""

from collections.abc import Iterable
from dataclasses import replace

from kijun.records.checks import Retrieval
from kijun.records.columns import MEASURES
from kijun.records.config import Config
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output

_OF_AN_OLD_ANSWER = (*ANSWERS, "messages", SYSTEM_ERROR, "system", "trial", "time")


def cases_among(rows: Iterable[Output], config: Config) -> list[Output]:
    """The cases among `rows`. An earlier run serves too, less its answers and further trials."""
    given = {row.id: row for row in rows}
    # A check would pass these old results for a system that does not report its own.
    retrieved = [c.retrieved for c in config.checks.values() if isinstance(c, Retrieval)]
    first_trial: dict[str, int | None] = {}
    cases = []
    for row in given.values():
        trial = row.fields.get("trial")
        if first_trial.setdefault(row.case_id, trial) == trial:
            id = row.id.removesuffix(f"/t{trial}")
            # Where there is no answer, a `cost` is a part of the case.
            answered = row.text is not None or row.has(SYSTEM_ERROR)
            old = (*_OF_AN_OLD_ANSWER, *MEASURES, *retrieved) if answered else _OF_AN_OLD_ANSWER
            fields = {name: v for name, v in row.fields.items() if name not in old}
            cases.append(replace(row, id=row.id if id in given else id, fields=fields))
    return cases


def trial_of(case: Output, system: str, trial: int, numbered: bool = True) -> Output:
    """One trial of a case, still without its answer."""
    id = f"{case.id}/t{trial}" if numbered else case.id
    return replace(case, id=id, fields=case.fields | {"system": system, "trial": trial})

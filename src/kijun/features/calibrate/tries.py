"""Counting the judges that were tried on the same labels, so that none is accepted by luck.

A try is new only if both the judge and its verdicts are. So asking the same judge again is no new
try, and nor is an edit that changes no verdict.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import reading
from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.verdicts import interpret
from kijun.core.workspace import Workspace
from kijun.records.base import digest, short
from kijun.records.ratings import SUBJECT, without_variants
from kijun.store.documents import DocumentKind


@dataclass(frozen=True, slots=True)
class Try:
    """One judge measured on the labels of some runs. Tries that share a mark are the same."""

    marks: list[str]
    runs: list[str]

    @classmethod
    def of(cls, judge: Judge, ratings: pl.DataFrame, runs: Iterable[str]) -> Self:
        rated = interpret(without_variants(ratings), judge.criterion, judge.config)
        verdicts = verdicts_of(rated, judge.criterion).select(*SUBJECT, "label").sort(SUBJECT)
        return cls([version_mark(judge), short(digest(verdicts.rows()))], sorted(runs))


def version_mark(judge: Judge) -> str:
    """A digest of all that decides the judge's verdicts."""
    return short(digest([judge.digest, judge.function and judge.function.code, reading(judge)]))


_TRY = DocumentKind("try", Try)


class Tries:
    """The tries under one criterion, as the store has them."""

    def __init__(self, workspace: Workspace, criterion: str) -> None:
        self._documents, self._topic = workspace.store.documents, f"criterion {criterion}"

    def record(self, tried: Try) -> None:
        if tried not in self._oldest_first():
            self._documents.save(_TRY, self._topic, tried)

    def number(self, tried: Try) -> int:
        """Its place, from 1, among the tries on the labels of any of its runs."""
        numbers: dict[str, int] = {}
        for each in [*self._oldest_first(), tried]:
            if set(each.runs) & set(tried.runs):
                known = [numbers[mark] for mark in each.marks if mark in numbers]
                number = min(known, default=max(numbers.values(), default=0) + 1)
                numbers = dict.fromkeys(each.marks, number) | numbers
        return min(numbers.get(mark, 1) for mark in tried.marks)

    def marks(self, runs: Collection[str]) -> set[str]:
        """Those of the tries on the labels of any of these runs."""
        return {m for tried in self._oldest_first() if {*tried.runs} & {*runs} for m in tried.marks}

    def _oldest_first(self) -> list[Try]:
        found = self._documents.newest(_TRY, self._topic, limit=None)
        return [document.body for document in reversed(found)]

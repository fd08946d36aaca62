"""Posting a period's verdicts onto the traces from which its sample came."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.scoring import score_occasion
from kijun.core.ratings.verdicts import interpret, outcomes
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.monitor.intake import period_of
from kijun.features.monitor.pull import Pull
from kijun.features.monitor.report import MonitorReport, WrittenBack
from kijun.records.base import digest, short
from kijun.records.criteria import FAIL, PASS, REVIEW
from kijun.records.outputs import Run
from kijun.store.documents import DocumentKind

if TYPE_CHECKING:
    from kijun.features.monitor.servers.server import TraceVerdict

_POSTED = DocumentKind("posted/1", str)  # a digest of one batch that a server has taken
_BATCH = 100  # verdicts


def post_verdicts(workspace: Workspace, pull: Pull, report: MonitorReport) -> WrittenBack | None:
    """Post what has not been posted yet. A failure is reported, and loses no period."""
    if workspace.dry_run or not report.weighed:
        return None
    documents, run, posted = workspace.store.documents, workspace.store.runs.get(report.run), 0
    done = {document.body for document in documents.newest(_POSTED, period_of(run), limit=None)}
    for judge in workspace.judges.values():
        verdicts = list(_verdicts(workspace, judge, run, pull))
        for start in range(0, len(verdicts), _BATCH):
            batch = verdicts[start : start + _BATCH]
            mark = digest([(v.trace, v.name, v.contract, v.label, v.score) for v in batch])
            if mark in done:
                continue
            try:
                pull.server.post(batch)
            except KijunError as error:
                return WrittenBack(tool=pull.server.tool, posted=posted, failure=error.problem)
            documents.save(_POSTED, period_of(run), mark)
            posted += len(batch)
    return WrittenBack(tool=pull.server.tool, posted=posted)


def _verdicts(workspace: Workspace, judge: Judge, run: Run, pull: Pull) -> Iterator["TraceVerdict"]:
    """The stored verdicts of the judge as it is now. What it left unanswered is no verdict."""
    from kijun.features.monitor.servers.server import TraceVerdict

    ratings = workspace.store.ratings.frame(occasion=score_occasion(workspace, judge, run))
    rated = interpret(ratings, judge.criterion, judge.config)
    # Of an output's several reasons, one for a failure comes last, and so is kept.
    worst_last = rated.sort(pl.col("passed").eq_missing(False), maintain_order=True)
    reasons = dict(worst_last.select("output", "reason").drop_nulls().iter_rows())
    found = {row["output"]: row for row in outcomes(rated, judge.criterion).iter_rows(named=True)}
    contract = short(judge.digest)
    about = {"contract": contract, "criterion": judge.criterion_name, "period": period_of(run)}
    label: str | None
    score: float | None
    for output in workspace.store.runs.outputs(run):
        row = found.get(output.key) if output.id in pull.began else None
        if row and row["passed"] is not None:
            label, score = PASS if row["passed"] else FAIL, float(row["passed"])
        elif row and not row["unanswered"]:
            label, score = (REVIEW, None) if row["unsure"] else (None, row["value"])
        else:
            continue
        yield TraceVerdict(
            trace=output.id,
            began=pull.began[output.id],
            environment=output.get("environment"),
            name=f"kijun.{judge.name}",
            contract=contract,
            by_model=not judge.function,
            label=label,
            score=score,
            reason=reasons.get(output.key),
            metadata=about,
        )

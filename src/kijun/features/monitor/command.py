"""`monitor`: take in one period of production traffic, and say what moved."""

from datetime import date

from kijun.core.lock_changes import require_lock
from kijun.core.ratings.scoring import ask_again, finish
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.history import Periods, SavedState
from kijun.features.monitor.intake import Intake, draw_sample, period_named
from kijun.features.monitor.period import PeriodAnalysis, select_judges
from kijun.features.monitor.report import MonitorReport
from kijun.features.monitor.webhook import Webhook
from kijun.features.upkeep import masker, purge_expired
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_outputs

_CHARTED = 14  # periods


def monitor(
    workspace: Workspace,
    traffic: Source,
    *,
    at: str | date | None = None,
    product_version: str | None = None,
    accept: bool = False,
    options: ReadOptions | None = None,
) -> MonitorReport:
    """Sample one period's traffic, mask it, score it beside the anchors, and name what moved.

    `at` names the period: by default the day of most rows' `time`, or else today. The same rows
    again change nothing. `accept` takes this period's pass rate and mix as the new normal.
    """
    config, options = workspace.config, options or ReadOptions()
    mask, webhook, approved = masker(workspace), Webhook(config.monitor), require_lock(workspace)
    named = None if at is None else period_named(at, options.date_order)
    sample = draw_sample(read_outputs(traffic, options, config.slice_columns), config.monitor)
    intake, periods = Intake(workspace, sample, named), Periods(workspace.store)
    was = periods.recall()  # first, so that saving fails if another command gets in between
    earlier, today = periods.find(intake.period), date.fromisoformat(intake.period[:10])
    if earlier and earlier.weighed:
        if not intake.stored or intake.stored.name != earlier.run:
            raise intake.taken()
        if not accept:
            purge_expired(workspace, today)
            return _with_history(periods, earlier.model_copy(update={"repeated": True}))
    memory = _accepting(periods, was, intake.period, earlier) if accept else was.memory
    if not intake.stored:
        sample.rewrite("Masking", mask)

    with Runner(workspace) as runner:
        with workspace.store.database.write():  # a refusal or a dry run leaves nothing behind
            run = intake.stored or intake.store(product_version)
            panel = select_judges(workspace, approved, run)
            if earlier and not earlier.weighed:
                ask_again(workspace, panel.sittings)
            runner.expect(*panel.sittings)
        sample.packed.clear()
        purge_expired(workspace, today)
        report, memory = PeriodAnalysis(workspace, intake, run, panel, memory).weigh(runner)
    finish(runner, panel.sittings)
    report = report.model_copy(update={"cut_short": runner.cut_short})
    periods.save(report, was, memory)
    report = report.model_copy(update={"webhook": webhook.post(report)})
    return runner.with_usage(_with_history(periods, report))


def _accepting(
    periods: Periods, was: SavedState, period: str, earlier: MonitorReport | None
) -> MonitorState:
    """The last period may be accepted after its report has been read. It is then weighed anew."""
    counted = earlier is not None and earlier.weighed
    if period < was.memory.newest or (counted and period != was.after):
        raise KijunError(
            f"Only the newest period can be accepted, and {period} is not the last one taken in.",
            "Give --accept with the next period.",
        )
    return (periods.recall_before_last() if counted else was.memory).accepting(period)


def _with_history(periods: Periods, report: MonitorReport) -> MonitorReport:
    points = [point for earlier in periods.history(_CHARTED) for point in earlier.points()]
    return report.model_copy(update={"history": points})

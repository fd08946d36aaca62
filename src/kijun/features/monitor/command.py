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
from kijun.features.monitor.judges import select_judges
from kijun.features.monitor.period import PeriodAnalysis
from kijun.features.monitor.pull import Pull
from kijun.features.monitor.report import MonitorReport, WrittenBack
from kijun.features.monitor.servers import server_named
from kijun.features.monitor.webhook import Webhook
from kijun.features.monitor.write_back import post_verdicts
from kijun.features.upkeep import masker, purge_expired
from kijun.files.options import NamedRows, ReadOptions, Source
from kijun.i18n import tr

_CHARTED = 14  # periods


def monitor(
    workspace: Workspace,
    traffic: Source,
    *,
    at: str | date | None = None,
    product_version: str | None = None,
    accept: bool = False,
    write_back: bool = False,
    options: ReadOptions | None = None,
) -> MonitorReport:
    """Sample one period's traffic, mask it, score it beside the anchors, and name what moved.

    `traffic` is a table, another tool's export, a stored run, `langfuse:` or `phoenix:PROJECT`.
    `at` names the period: by default the day of most rows' `time`, or else today. The same rows
    again change nothing. `accept` takes this period's pass rate and mix as the new normal.
    From a server, `at` is when the period begins, and `write_back` posts the verdicts there.
    """
    config, options = workspace.config, options or ReadOptions()
    mask, webhook, locked = masker(workspace), Webhook(config.monitor), require_lock(workspace)
    pull, server = None, server_named(traffic)
    if server:
        pull = Pull(server, config.monitor, at, options.date_order)
        traffic, at = pull.rows(), pull.start
    elif write_back:
        raise KijunError(
            tr("--write-back needs traces that come from a server."),
            tr("Monitor `langfuse:` or `phoenix:PROJECT`, or leave the flag out."),
        )
    named = None if at is None else period_named(at, options.date_order)
    if stored := workspace.named_run(traffic):
        traffic = NamedRows(stored.name, (row.row for row in workspace.store.runs.outputs(stored)))
        product_version = product_version or stored.product_version
    sample = draw_sample(workspace.outputs(traffic, options), config.monitor)
    intake = Intake(workspace, sample, named, server.source if server else None)
    periods = Periods(workspace.store)
    saved = periods.state()  # first, so that saving fails if another command gets in between
    earlier, today = periods.find(intake.period), date.fromisoformat(intake.period[:10])
    if earlier and earlier.weighed:
        if not intake.stored or intake.stored.name != earlier.run:
            raise intake.already_counted()
        if not accept:
            purge_expired(workspace, today)
            posted = post_verdicts(workspace, pull, earlier) if pull and write_back else None
            return _with_history(periods, earlier, intake, posted, repeated=True)
    state = (
        _state_after_accepting(periods, saved, intake.period, earlier) if accept else saved.state
    )
    if not intake.stored:
        sample.rewrite(tr("Masking"), mask)

    with Runner(workspace) as runner:
        with workspace.store.database.write():  # a refusal or a dry run leaves nothing behind
            run = intake.stored or intake.store(product_version)
            judges = select_judges(workspace, locked, run)
            if earlier and not earlier.weighed:
                ask_again(workspace, judges.task_groups)
            runner.expect(*judges.task_groups)
        sample.packed.clear()
        purge_expired(workspace, today)
        report, state = PeriodAnalysis(workspace, intake, run, judges, state).run(runner)
    finish(runner, judges.task_groups)
    periods.save(report, saved, state)
    sent = webhook.post(report)
    posted = post_verdicts(workspace, pull, report) if pull and write_back else None
    return runner.with_usage(_with_history(periods, report, intake, posted, webhook=sent))


def _state_after_accepting(
    periods: Periods, saved: SavedState, period: str, earlier: MonitorReport | None
) -> MonitorState:
    """The state from which `period` becomes the new normal.

    The last period may be accepted after its report has been read. It is then counted again.
    """
    counted = earlier is not None and earlier.weighed
    if period < saved.state.newest or (counted and period != saved.after):
        raise KijunError(
            tr(
                "Only the newest period can be accepted, and {period} is not the last one "
                "taken in.",
                period=period,
            ),
            tr("Give --accept with the next period."),
        )
    return (periods.state_before_last() if counted else saved.state).accepting(period)


def _with_history(
    periods: Periods,
    report: MonitorReport,
    intake: Intake,
    written_back: WrittenBack | None,
    *,
    repeated: bool = False,
    webhook: str | None = None,
) -> MonitorReport:
    """A saved report, with what the store does not keep: the chart, and what this command did."""
    points = [point for earlier in periods.history(_CHARTED) for point in earlier.points()]
    did = {"repeated": repeated, "webhook": webhook, "written_back": written_back}
    notes = [*report.notes, *intake.late_rows()]
    return report.model_copy(update={"history": points, "notes": notes, **did})

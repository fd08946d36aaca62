"""`gate --system`: judging a trial while it is being made, and starting the next one early.

A rough forecast from the answers so far keeps the waste small. It chooses only what is asked
ahead. The rounds still choose the evidence, so a wrong forecast costs time or calls, and no more.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from kijun.core.checks.run import blocks_outright
from kijun.core.judges.judge import Judge, Task
from kijun.core.lock_changes import contract_changes
from kijun.core.runner.runner import Runner
from kijun.errors import KijunError
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.forecast import TrialForecast
from kijun.features.generate import TrialMaker
from kijun.files.lock import LockedFiles
from kijun.records.outputs import Output, Run
from kijun.records.ratings import Answer

_NEARLY_ALL = 0.95  # of a trial's cases, for its forecast to be nearly sure
_REPEATED = 20  # answers that come out as before, for a system to be taken as deterministic


class TrialsAhead:
    """Offers the judges each output as it arrives, and the system the trial after this one.

    It is told of arrivals and answers on the runner's loop, and of the rest from outside.
    """

    def __init__(self, runner: Runner, maker: TrialMaker, approved: LockedFiles, old: Run) -> None:
        self._runner, self._maker = runner, maker
        forecasts = _forecasts(runner, approved, old) if maker.may_overlap else ()
        self._forecasts = {forecast.judge.name: forecast for forecast in forecasts}
        self._next: Sequence[Output] = ()  # the calls of the trial after this one
        self._offered = False, False  # whether they are likely to be needed, and nearly sure
        self._stopped = False  # until the next trial begins
        self._blocked = False  # whether a check will block, perhaps only a trial that is ahead
        self._backlog: list[Output] = []  # arrivals, until the system has shown itself to be slow
        self._answers: dict[str, str | None] = {}  # each case's first
        self._repeated: list[bool] = []
        if self._forecasts:
            self._blocks = blocks_outright(runner.workspace)
            maker.arrived, runner.pools.watch = self._arrived, self._answered

    def begin(self, trial: int, look: int, is_last: bool) -> None:
        """This trial is now needed, and makes `look` trials in all."""

        def on_the_loop() -> None:
            self._next, self._offered = following, (False, False)
            self._stopped = self._blocked
            for forecast in self._forecasts.values():
                forecast.begin(trial, look, len(self._maker.cases))

        following = self._maker.missing([trial + 1]) if self._forecasts and not is_last else []
        self._runner.call(on_the_loop)

    def learn(self, judges: Mapping[str, Comparison]) -> None:
        """The rounds on a trial are over, and found this."""

        def on_the_loop() -> None:
            self._backlog.clear()
            for name in self._forecasts.keys() & judges.keys():
                self._forecasts[name].learn(judges[name])

        self._runner.call(on_the_loop)

    def end(self) -> None:
        """No further trial is needed."""
        self._runner.call(self._stop)

    def _arrived(self, output: Output) -> None:
        self._backlog.append(output)
        while self._backlog and self._maker.is_slow and not self._stopped:
            with suppress(KijunError):  # an output that cannot be read is for the rounds to report
                self._offer(self._backlog.pop())

    def _offer(self, output: Output) -> None:
        if output.case_id in self._answers:
            self._repeated.append(self._answers[output.case_id] == output.text)
        self._answers.setdefault(output.case_id, output.text)
        deterministic = len(self._repeated) == _REPEATED and all(self._repeated)
        self._blocked = self._blocks(output)
        if deterministic or self._blocked:
            self._stop()
            return
        for forecast in self._forecasts.values():
            self._runner.pools.offer(forecast.judge, forecast.arrived(output))

    def _answered(self, judge: Judge, task: Task, answer: Answer) -> None:
        if self._stopped or not (forecast := self._forecasts.get(judge.name)):
            return
        forecast.answered(task, answer)
        if forecast.has_enough:
            self._runner.pools.withdraw(judge)
        deciding = [each for each in self._forecasts.values() if each.decides]
        findings = {each.finding for each in deciding}
        likely = "undecided" in findings and not findings & {"worse", None}
        sure = likely and all(each.has_enough or each.seen >= _NEARLY_ALL for each in deciding)
        if (likely, sure) != self._offered:
            self._offered = likely, sure
            self._maker.offer(self._next if likely else (), sure)

    def _stop(self) -> None:
        self._stopped = True
        self._maker.offer(())
        for forecast in self._forecasts.values():
            self._runner.pools.withdraw(forecast.judge)


def _forecasts(runner: Runner, approved: LockedFiles, old: Run) -> Iterator[TrialForecast]:
    """For the judges that gate as they were locked. A pair judge waits for pairs to be made."""
    workspace = runner.workspace
    for name in workspace.config.gate:
        judge = workspace.judges[name]
        changed = contract_changes(judge, approved.lock.judges.get(name))
        with suppress(KijunError):  # its first round says what is wrong, if it comes to that
            if not changed and judge.criterion.subject != "pair" and runner.open_ahead(judge):
                yield TrialForecast(workspace, judge, approved, old)

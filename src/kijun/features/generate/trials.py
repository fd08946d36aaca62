"""Trials of the system under test, made as they are needed: for `gate --system` and `lock`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from os.path import isfile
from typing import Any, Self

from kijun.core.code_digest import file_digest, source_digests
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.runner import Runner
from kijun.core.usercode import GivenFunction
from kijun.core.workspace import Workspace
from kijun.features.generate.cases import cases_among, trial_of
from kijun.features.generate.system import System, call_system, find_system, open_system
from kijun.files.lock import tracked_files
from kijun.records.agents import SystemConfig
from kijun.records.base import digest, short
from kijun.records.checks import MaxLatency
from kijun.records.outputs import Output, Run
from kijun.store.runs import Drafts

GivenSystem = str | Callable[..., Any]  # the name of a `[systems.NAME]` entry, or a function


@dataclass
class TrialMaker:
    """One system and the cases to put to it. Answers are kept as drafts, so work resumes."""

    workspace: Workspace
    system: System
    cases: Sequence[Output]
    sees: Sequence[str]
    purpose: str  # keeps one command's drafts apart from another's
    arrived: Callable[[Output], None] | None = None  # sees each answer, on the runner's loop
    _calls: Lookahead[Output, Output] | None = None
    _had: set[str] = field(default_factory=set)  # the ids of the answers so far

    @classmethod
    def of(
        cls, workspace: Workspace, given: GivenSystem, rows: Iterable[Output], purpose: str
    ) -> Self:
        """`rows` are cases, or an earlier run of them."""
        system, cases = _system(workspace, given), cases_among(rows, workspace.config)
        columns = {"id", "case_id", "system", "trial"}
        sees = system.sees(columns.union(*({*case.fields, *case.slices} for case in cases)))
        return cls(workspace, system, cases, sees, purpose)

    @cached_property
    def recipe(self) -> str:
        """A digest of the cases, and of all that can be seen of the system from here."""
        system, root = self.system, self.workspace.root
        # `Path.is_file` raises on a word that is too long for a path, such as inline code.
        scripts = (word for word in system.config.command or () if isfile(root / word))  # noqa: PTH113
        files = tracked_files(root) | {word: file_digest(root / word) for word in scripts}
        if system.source and not system.given:
            files |= source_digests(root, system.source.module, None)
        cases = sorted(case.digest for case in self.cases)
        whole = digest([system.settings, system.config.version, system.config.url, files, cases])
        return short(self.workspace.store.database.vault.blind(whole))

    def missing(self, trials: Iterable[int], only: Collection[str] | None = None) -> list[Output]:
        """The calls that `make` still needs."""
        done = self._drafts.keys()
        return [trial for trial in self._wanted(trials, only) if trial.id not in done]

    def make(
        self, runner: Runner, trials: Collection[int], only: Collection[str] | None = None
    ) -> list[Output]:
        """The trials with these numbers, of every case or `only` some. None if calls ran out."""
        if missing := self.missing(trials, only):
            call_system(runner, self._open(runner), missing, self._drafts.save)
        if runner.cut_short:
            return []
        done = self._drafts.keys()
        return list(self._drafts.fetch([done[trial.id] for trial in self._wanted(trials, only)]))

    @property
    def may_overlap(self) -> bool:
        """Whether other work may go on beside its calls, which are then timed as slower."""
        return not any(isinstance(c, MaxLatency) for c in self.workspace.config.checks.values())

    @property
    def is_slow(self) -> bool:
        """Whether its answers take long enough for other work to be worth starting meanwhile."""
        return bool(self._calls and self._calls.is_slow)

    def offer(self, trials: Iterable[Output], sure: bool = False) -> None:
        """On the runner's loop, start the first of these ahead, and no more of any others."""
        if self._calls:
            self._calls.withdraw()
            first = islice(trials, self._calls.reach(sure))
            self._calls.offer(trial for trial in first if trial.id not in self._had)

    def start(self, runner: Runner, trial: int) -> None:
        """Begin a trial that is certain to be needed, while other work goes on."""
        if runner.pools.asks_ahead and (missing := self.missing([trial])):
            self._open(runner)
            runner.call(lambda: self.offer(missing, sure=True))

    def settle(self, runner: Runner) -> None:
        """Let calls that were not needed end, since an agent may be halfway through an action."""
        if self._calls:
            runner.wait(self._calls.settle())

    def store(self, outputs: Iterable[Output]) -> Run:
        """Store outputs as a run of this system."""
        system = self.system
        run = Run(system.name, "file", system.config.version, settings=system.settings)
        return self.workspace.store.runs.add(run, outputs)[0]

    def finish(self) -> None:
        """Forget the drafts, so that the next command makes trials of its own."""
        self._drafts.discard()

    def _open(self, runner: Runner) -> Lookahead[Output, Output]:
        if self._calls is None:
            budget = runner.system_budget
            self._calls = open_system(runner, self.system, self.sees, budget, self._arrived)
        return self._calls

    def _arrived(self, output: Output) -> None:
        self._had.add(output.id)
        if self.arrived:
            self.arrived(output)

    def _wanted(self, trials: Iterable[int], only: Collection[str] | None) -> list[Output]:
        cases = [case for case in self.cases if only is None or case.case_id in only]
        return [trial_of(case, self.system.name, trial) for trial in trials for case in cases]

    @cached_property
    def _drafts(self) -> Drafts:
        topic = f"{self.system.name}@{self.purpose}"
        return Drafts(self.workspace.store.database, topic, self.recipe)


def _system(workspace: Workspace, given: GivenSystem) -> System:
    if isinstance(given, str):
        return find_system(workspace, given)
    name = getattr(given, "__name__", "")
    name = name if name.isidentifier() else "system"
    call, root = f"<systems.{name}>", workspace.root
    function = GivenFunction(call, root, f"systems.{name}", (), function=given)
    return System(name, SystemConfig.model_construct(call=call), root, function)

"""`generate`: put cases to the system under test, and store what it says as a run."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from kijun.core.runner.cluster import Call, placed
from kijun.core.runner.concurrency import run_jobs
from kijun.core.runner.functions import Caller, Threads
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.plan import DryRun, Plan, PlannedCalls
from kijun.core.runner.runner import Runner
from kijun.core.usercode import Function, worker_root
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.generate.systems import (
    CaseFailed,
    Send,
    as_columns,
    command_sender,
    endpoint_sender,
    function_sender,
)
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_outputs
from kijun.i18n import sentences, tr, trn
from kijun.records.agents import SystemConfig
from kijun.records.base import digest, short
from kijun.records.calls import Budget
from kijun.records.columns import LATENCY, MEASURES
from kijun.records.judges import hiding
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, Run, as_text
from kijun.render.blocks import Block, Headline, Next, Quote, Table, Text
from kijun.render.progress import progress
from kijun.render.report import SHORT_OF_EVIDENCE, Report
from kijun.store.runs import Drafts

_USUAL = ("input", "context")  # and never, unasked, the reference or the expected calls
_OF_AN_OLD_ANSWER = (*ANSWERS, "messages", SYSTEM_ERROR, "system", "trial", "time")
_ERROR_CHARACTERS = 1100
_ERRORS_LISTED = 20
MAX_OUTPUTS = 1_000_000


@dataclass(frozen=True)
class System:
    """The system under test, as `[systems.NAME]` describes it."""

    name: str
    config: SystemConfig
    root: Path
    given: Function | None = None  # a callable that was passed in from Python

    @property
    def where(self) -> str:
        return f"systems.{self.name}"

    @cached_property
    def source(self) -> Function | None:
        """Its function, if it is one. Only modules count as its code: products write to files."""
        call = self.config.call
        return self.given or (Function(call, self.root, self.where, reads=()) if call else None)

    @property
    def settings(self) -> dict[str, Any]:
        """What decides its answers. An address does not, and may hold what must not be stored."""
        decisive = {"call", "command", "sees", "params"}
        entry = self.config.model_dump(mode="json", include=decisive, exclude_defaults=True)
        return {"system": self.name, **entry} | ({"code": self.source.code} if self.source else {})

    def sees(self, columns: Collection[str]) -> Sequence[str]:
        """The columns to send. Cases that it cannot be called with are refused before any call."""
        sees = self.config.sees or [name for name in _USUAL if name in columns]
        fix = tr(
            "The cases have the columns {columns}. Map yours with --column "
            "input=YOUR_COLUMN, or name what to send in `sees` under [{where}].",
            columns=", ".join(sorted(columns)),
            where=self.where,
        )
        if self.source:
            caller = self._caller(self.source)
            if not self.config.sees:
                named = [name for name in caller.named if name in columns]
                sees = list(dict.fromkeys([*sees, *named])) if caller.takes_all else named
            caller.require(sees, fix)
        if missing := [name for name in sees or _USUAL if name not in columns]:
            raise KijunError(
                tr(
                    "{where} sees {column!r}, and the cases have none.",
                    where=self.where,
                    column=missing[0],
                ),
                fix,
            )
        return sees

    @asynccontextmanager
    async def connect(self, budget: Budget) -> AsyncIterator[Send]:
        """Give what sends one case to the system."""
        if self.source:
            yield function_sender(self._caller(self.source), budget)
        elif self.config.command:
            yield command_sender(self.where, self.config.command, self.root, budget)
        else:
            async with endpoint_sender(self.where, self.config, budget) as send:
                yield send

    def _caller(self, source: Function) -> Caller:
        config = self.config
        return Caller(
            source,
            sees=config.sees,
            params=config.params,
            timeout=config.timeout,
            limit_plain=True,  # a product that hangs has failed its case
            threads=Threads(self.where, config.concurrency),
        )


@asynccontextmanager
async def _answering(
    system: System, sees: Sequence[str], budget: Budget
) -> AsyncIterator[Call[Output, Output]]:
    """Gives what fills in a trial's answer, or why there is none."""
    config = system.config
    variables = (config.api_key_env or "", *config.headers_env.values())
    hide = hiding(*(os.environ.get(name, "").strip() for name in variables))

    async def answer(trial: Output) -> Output:
        given = {name: trial.get(name) for name in sees} | config.params
        started = time.perf_counter()
        try:
            async with asyncio.timeout(None if system.source else config.timeout):  # see `Caller`
                columns = as_columns(await send(given))
        except TimeoutError:
            # not translated: stored in the run
            columns = {SYSTEM_ERROR: f"It timed out after {config.timeout:g} s."}
        except CaseFailed as failure:
            why = hide(str(failure))[:_ERROR_CHARACTERS]
            columns = {SYSTEM_ERROR: why.encode(errors="replace").decode()}
        measured = {LATENCY: round(1000 * (time.perf_counter() - started))}
        return replace(trial, fields=trial.fields | measured | columns)  # the system's own wins

    async with system.connect(budget) as send:
        yield answer


@asynccontextmanager
async def _placed(
    system: System, sees: Sequence[str], cluster: str | None, budget: Budget
) -> AsyncIterator[Call[Output, Output]]:
    """Answer here, or on a cluster. An endpoint stays here, where its retries are counted."""
    if cluster is None or system.config.url:
        async with _answering(system, sees, budget) as answer:
            yield answer
        return
    async with placed(partial(_on_a_worker, system, sees), cluster, budget) as there:

        async def counted(trial: Output) -> Output:
            budget.spend()
            return await there(trial)

        yield counted


def _on_a_worker(
    system: System, sees: Sequence[str]
) -> AbstractAsyncContextManager[Call[Output, Output]]:
    return _answering(replace(system, root=worker_root(system.root)), sees, Budget())


def open_system(
    runner: Runner,
    system: System,
    sees: Sequence[str],
    budget: Budget,
    arrived: Callable[[Output], None] | None = None,
) -> Lookahead[Output, Output]:
    """What answers trials until the runner ends. `arrived` sees each answer, on its loop."""
    answer = runner.wait(runner.keep_open(_placed(system, sees, runner.workspace.cluster, budget)))

    async def shown(trial: Output) -> Output:
        output = await answer(trial)
        if arrived:
            arrived(output)
        return output

    most = system.config.concurrency
    return runner.lookahead(shown, attrgetter("id"), most, lambda: most)


def call_system(
    runner: Runner,
    calls: Lookahead[Output, Output],
    trials: Sequence[Output],
    save: Callable[[list[Output]], None],
) -> None:
    """Put each trial to the system, and save its answer as it arrives."""

    def saved(outputs: list[Output]) -> None:
        save(outputs)
        advance(len(outputs))

    with progress(tr("Generating"), len(trials)) as advance:
        runner.cut_short = not runner.wait(
            run_jobs(calls.round(trials), calls.do, saved, calls.most)
        )


class Generated(Report):
    """The report of `generate`: the run that was made, and the cases that the system failed."""

    run: str
    system: str
    product_version: str | None
    settings: dict[str, Any]
    cases: int
    trials: int
    outputs: int  # so far
    failed: int  # crashes and timeouts, which are among the outputs
    errors: dict[str, str]  # the first of them, by id

    @property
    def exit_code(self) -> int:
        return SHORT_OF_EVIDENCE if self.cut_short else 0

    def blocks(self) -> Iterator[Block]:
        size = tr(
            "{cases}, {trials} each",
            cases=trn("{n:,} case", "{n:,} cases", self.cases),
            trials=trn("{n:,} trial", "{n:,} trials", self.trials),
        )
        if self.cut_short:
            yield Headline(
                trn(
                    "`--max-calls` stopped the run `{run}` at {done:,} of {n:,} output ({size}).",
                    "`--max-calls` stopped the run `{run}` at {done:,} of {n:,} outputs ({size}).",
                    self.cases * self.trials,
                    run=self.run,
                    done=self.outputs,
                    size=size,
                )
            )
        else:
            system = " ".join(filter(None, (f"`{self.system}`", self.product_version)))
            yield Headline(
                trn(
                    "The run `{run}` holds {n:,} output of the system {system} ({size}).",
                    "The run `{run}` holds {n:,} outputs of the system {system} ({size}).",
                    self.outputs,
                    run=self.run,
                    system=system,
                    size=size,
                )
            )
        if self.failed:
            yield Text(
                tr(
                    "The system gave no answer in {n:,} of them. Each counts as a failure.",
                    n=self.failed,
                ),
                "warn",
            )
            yield Table(
                [tr("Output"), tr("Why")], [[id, Quote(why)] for id, why in self.errors.items()]
            )
        if self.cut_short:
            yield Next(
                tr("Run the same command again: it resumes, and stores the run once complete.")
            )
        elif self.failed == self.outputs:
            yield Next(
                tr("Every call failed. Correct the system, then generate under a new `--run`.")
            )
        else:
            yield Next(tr("Score it with `kijun score {run}`.", run=self.run))


def generate(
    workspace: Workspace,
    cases: Source,
    *,
    system: str,
    run: str,
    trials: int = 1,
    product_version: str | None = None,
    options: ReadOptions | None = None,
) -> Generated:
    """Put each of `cases` to `[systems.NAME]`, `trials` times, and store the answers as `run`.

    A crash or a timeout is stored too, and counts as a failure. Called again after an interruption,
    it makes only the calls that are missing.
    """
    tested, store = find_system(workspace, system), workspace.store
    asked = cases_among(
        read_outputs(cases, workspace.read_options(options), workspace.config.slice_columns)
    )
    if not run.strip() or not 1 <= trials <= MAX_OUTPUTS // len(asked):
        raise KijunError(
            tr("A run needs a name, and from 1 to {most:,} outputs.", most=MAX_OUTPUTS),
            tr("Correct --run or --trials, or split the cases."),
        )
    wanted = [trial_of(case, system, n, trials > 1) for case in asked for n in range(trials)]
    sees = tested.sees({"id", "case_id"}.union(*({*t.fields, *t.slices} for t in wanted)))
    of_cases = short(store.database.vault.blind(digest(sorted(case.digest for case in asked))))
    settings = tested.settings | {"trials": trials, "cases": of_cases}
    made = Run(run, product_version=product_version or tested.config.version, settings=settings)

    drafts = Drafts(store.database, run, short(digest([made.product_version, settings])))
    stored = _already_stored(workspace, made)
    done = drafts.keys()
    missing = [] if stored else [trial for trial in wanted if trial.id not in done]
    if workspace.dry_run:
        raise DryRun(Plan(planned=PlannedCalls(calls=len(missing)), judges={}))
    with Runner(workspace) as runner:
        if missing:
            calls = open_system(runner, tested, sees, runner.budget)
            call_system(runner, calls, missing, drafts.save)
            done = drafts.keys()
        keys = [done[trial.id] for trial in wanted if trial.id in done]
        if not (stored or runner.cut_short):
            with store.database.write():
                stored, _ = store.runs.add(made, drafts.fetch(keys))
                drafts.discard()
        outputs = store.runs.outputs(stored) if stored else drafts.fetch(keys)
        errors = {o.id: as_text(why) for o in outputs if (why := o.fields.get(SYSTEM_ERROR))}
        report = Generated(
            run=run,
            system=system,
            product_version=made.product_version,
            settings=settings,
            cases=len(asked),
            trials=trials,
            outputs=stored.size if stored else len(keys),
            failed=len(errors),
            errors=dict(list(errors.items())[:_ERRORS_LISTED]),
        )
        return runner.with_usage(report)


def find_system(workspace: Workspace, name: str) -> System:
    systems = workspace.config.systems
    if name not in systems:
        raise KijunError(
            sentences(
                tr("kijun.toml has no [systems.{name}].", name=name),
                tr("Its systems are: {names}.", names=", ".join(systems)) if systems else None,
            ),
            tr('Add it, with call = "module:function", command = ["PROGRAM", ...] or url = "...".'),
        )
    return System(name, systems[name], workspace.root)


def cases_among(rows: Iterable[Output]) -> list[Output]:
    """The cases among `rows`. An earlier run serves too, less its answers and further trials."""
    given = {row.id: row for row in rows}
    first_trial: dict[str, int | None] = {}
    cases = []
    for row in given.values():
        trial = row.fields.get("trial")
        if first_trial.setdefault(row.case_id, trial) == trial:
            id = row.id.removesuffix(f"/t{trial}")
            # Where there is no answer, a `cost` is a part of the case.
            answered = row.text is not None or row.has(SYSTEM_ERROR)
            old = (*_OF_AN_OLD_ANSWER, *MEASURES) if answered else _OF_AN_OLD_ANSWER
            fields = {name: v for name, v in row.fields.items() if name not in old}
            cases.append(replace(row, id=row.id if id in given else id, fields=fields))
    return cases


def trial_of(case: Output, system: str, trial: int, numbered: bool = True) -> Output:
    """One trial of a case, still without its answer."""
    id = f"{case.id}/t{trial}" if numbered else case.id
    return replace(case, id=id, fields=case.fields | {"system": system, "trial": trial})


def _already_stored(workspace: Workspace, made: Run) -> Run | None:
    """The run, if it is complete. Refuse a name that is taken before any call is paid for."""
    stored = workspace.store.runs.find(made.name)
    if stored and (stored.settings, stored.product_version) != (
        made.settings,
        made.product_version,
    ):
        raise KijunError(
            tr(
                "The run {name!r} already exists, from other cases, code or settings.",
                name=made.name,
            ),
            tr("Runs never change. Give this one a new name, with --run."),
        )
    return stored

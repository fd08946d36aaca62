"""`kijun generate`: call the system under test, and store what it says as a run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kijun.analysis.generation import LISTED, Generated
from kijun.analysis.plan import DryRun, Plan, Planned
from kijun.engine.generating import System, call
from kijun.engine.runner import Runner
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_outputs
from kijun.records.base import digest, short
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, Run, as_text
from kijun.store.drafts import Drafts

MAX_OUTPUTS = 1_000_000
_OF_AN_OLD_ANSWER = (*ANSWERS, "messages", SYSTEM_ERROR, "system", "trial", "time")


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
    tested, store = _system(workspace, system), workspace.store
    asked = _cases(read_outputs(cases, options or ReadOptions(), workspace.config.slice_columns))
    if not run.strip() or not 1 <= trials <= MAX_OUTPUTS // len(asked):
        raise KijunError(
            f"A run needs a name, and from 1 to {MAX_OUTPUTS:,} outputs.",
            "Correct --run or --trials, or split the cases.",
        )
    wanted = [trial for case in asked for trial in _trials(case, system, trials)]
    sees = tested.sees({"id", "case_id"}.union(*({*t.fields, *t.slices} for t in wanted)))
    of_cases = short(store.database.vault.blind(digest(sorted(case.digest for case in asked))))
    settings = tested.settings | {"trials": trials, "cases": of_cases}
    made = Run(run, product_version=product_version or tested.config.version, settings=settings)

    drafts = Drafts(store.database, run, short(digest([made.product_version, settings])))
    stored = _already_stored(workspace, made)
    done = drafts.keys()
    missing = [] if stored else [trial for trial in wanted if trial.id not in done]
    if workspace.dry_run:
        raise DryRun(Plan(planned=Planned(calls=len(missing)), judges={}))
    with Runner(workspace) as runner:
        if missing:
            call(runner, tested, sees, missing, drafts.save)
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
            errors=dict(list(errors.items())[:LISTED]),
        )
        return runner.bill(report)


def _system(workspace: Workspace, name: str) -> System:
    systems = workspace.config.systems
    if name not in systems:
        raise KijunError(
            f"kijun.toml has no [systems.{name}]."
            + (f" Its systems are: {', '.join(systems)}." if systems else ""),
            'Add it, with call = "module:function", command = ["PROGRAM", ...] or url = "...".',
        )
    return System(name, systems[name], workspace.root)


def _cases(rows: Iterable[Output]) -> list[Output]:
    """An earlier run's outputs serve as cases too, without their answers and further trials."""
    given = {row.id: row for row in rows}
    first_trial: dict[str, int | None] = {}
    cases = []
    for row in given.values():
        trial = row.fields.get("trial")
        if first_trial.setdefault(row.case_id, trial) == trial:
            id = row.id.removesuffix(f"/t{trial}")
            fields = {name: v for name, v in row.fields.items() if name not in _OF_AN_OLD_ANSWER}
            cases.append(replace(row, id=row.id if id in given else id, fields=fields))
    return cases


def _trials(case: Output, system: str, trials: int) -> Iterator[Output]:
    for trial in range(trials):
        id = f"{case.id}/t{trial}" if trials > 1 else case.id
        yield replace(case, id=id, fields=case.fields | {"system": system, "trial": trial})


def _already_stored(workspace: Workspace, made: Run) -> Run | None:
    """A name that is taken must be refused before the calls are paid for."""
    stored = workspace.store.runs.find(made.name)
    if stored and (stored.settings, stored.product_version) != (
        made.settings,
        made.product_version,
    ):
        raise KijunError(
            f"The run {made.name!r} already exists, from other cases, code or settings.",
            "Runs never change. Give this one a new name, with --run.",
        )
    return stored

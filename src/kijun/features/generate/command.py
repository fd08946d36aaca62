"""`generate`: put cases to the system under test, and store what it says as a run."""

from kijun.core.runner.plan import DryRun, Plan, PlannedCalls
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.generate.cases import cases_among, trial_of
from kijun.features.generate.report import Generated
from kijun.features.generate.system import call_system, find_system, open_system
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_outputs
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.outputs import SYSTEM_ERROR, Run, as_text
from kijun.store.runs import Drafts

_ERRORS_LISTED = 20
MAX_OUTPUTS = 1_000_000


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
    rows = read_outputs(cases, workspace.read_options(options), workspace.config.slice_columns)
    asked = cases_among(rows, workspace.config)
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


def _already_stored(workspace: Workspace, made: Run) -> Run | None:
    """The run, if it is complete. Refuse a name that is taken before any call is paid for."""
    stored = workspace.store.runs.find(made.name)
    described = made.settings, made.product_version
    if stored and (stored.settings, stored.product_version) != described:
        raise KijunError(
            tr(
                "The run {name!r} already exists, from other cases, code or settings.",
                name=made.name,
            ),
            tr("Runs never change. Give this one a new name, with --run."),
        )
    return stored

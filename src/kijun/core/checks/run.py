"""Runs a project's checks over a stored run, in one streaming pass."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from kijun.core.checks import retrieval
from kijun.core.checks.building import Check, CheckContext, build
from kijun.core.checks.report import (
    FINDINGS_KEPT,
    CheckFailure,
    ChecksReport,
    CheckTally,
    checks_report,
)
from kijun.core.checks.tool_use import measures_of_both, project_tools, variation
from kijun.core.runner.cluster import spread
from kijun.core.runner.functions import FunctionCrashed
from kijun.core.usercode import Function
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.project import read_text
from kijun.i18n import Message, tr
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import quotable, redacted
from kijun.records import json_text
from kijun.records.agents import CallCheck
from kijun.records.base import digest
from kijun.records.checks import CheckConfig, FunctionCheck, JsonSchema, PersonalData, Retrieval
from kijun.records.columns import must_pass
from kijun.records.config import Config
from kijun.records.findings import Finding
from kijun.records.grouping import conversation_of, turn_digests
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, Run, as_text
from kijun.stats.paired import LEVEL

_FINDINGS_AN_OUTPUT = 3
_OUTPUTS_IN_A_ROW = 32  # for one check: changing checks at every output is a seventh slower
_OUTPUTS_A_TASK = 10
_QUOTE_LENGTH = 200


def run_checks(
    workspace: Workspace,
    run: Run,
    baseline: Run | None = None,
    levels: tuple[float, float] = (LEVEL, LEVEL),
) -> ChecksReport:
    """Check every output of `run`, and compare its rates, alerts and measures with `baseline`.

    Production traffic has no references, so there a check that lacks a column is left out.
    `levels` are the chances of a wrong pass, and of a wrong block by any of the gate's tests.
    """
    production = run.role == "production"
    context = _context(workspace, production, [run, baseline])
    checks = _checks(workspace, context)
    skipped = {c.name: lacks[0] for c in checks if production and (lacks := c.lacks(run.columns))}
    checks = [check for check in checks if check.name not in skipped]
    now = _tally(workspace, run, checks, context, measure=baseline is not None)
    purged = run.size - len(now.cases) if checks else 0
    if purged and not now.cases:
        raise KijunError(
            tr("The text of the run {run} was purged, so it cannot be checked.", run=run.title),
            tr("Give its file instead, or add that under a new name."),
        )
    before = examples = None
    if baseline is not None:
        compared = [check for check in checks if check.entry.alert or check.entry.by_rate]
        compared = [c for c in compared if not (_optional(c, run) and c.lacks(baseline.columns))]
        before = _tally(workspace, baseline, compared, context, measure=True)
        old_measures, new_measures, examples = measures_of_both(workspace, run, baseline)
        before.measures |= old_measures
        now.measures |= new_measures
    tallies = [now, before] if before else [now]
    marked = {case for tally in tallies for case in tally.must_pass}
    for tally in tallies:
        keys = (key for key, case in tally.cases.items() if case in marked)
        tally.turns = turn_digests(workspace.store.runs.fetch(keys))
    config = workspace.config
    tests = config.rate_tests + sum(1 + bool(policy.high_risk) for policy in config.gate.values())
    return checks_report(
        config.checks,
        now,
        before,
        agents=examples,
        skipped=skipped,
        purged=purged,
        levels=(levels[0], levels[1] / max(tests, 1)),
    )


def _optional(check: Check, run: Run) -> bool:
    """Whether the check can do without the baseline, which may be older than its column."""
    return run.role == "production" or not (check.entry.alert or check.entry.max_drop)


def fail_a_check(workspace: Workspace, outputs: Iterable[Output]) -> list[bool]:
    """Whether each output fails a blocking check. One that crashes on it never passes it."""
    return [*map(_failing(workspace, lambda entry: True), outputs)]


def blocks_outright(workspace: Workspace) -> Callable[[Output], bool]:
    """What tells whether one output is enough to block a release, by the built-in checks."""
    return _failing(
        workspace, lambda entry: not (entry.by_rate or isinstance(entry, FunctionCheck))
    )


def _failing(
    workspace: Workspace, counts: Callable[[CheckConfig], bool]
) -> Callable[[Output], bool]:
    context, entries = _context(workspace), _entries(workspace).items()
    checks = [build(name, e, context) for name, e in entries if counts(e) and not e.alert]

    def fails(output: Output) -> bool:
        try:
            return any(_inspect(check, output, 1, context.detector) for check in checks)
        except KijunError:
            return True

    return fails


def failing_outputs(workspace: Workspace, run: Run) -> tuple[Collection[int], dict[str, set[int]]]:
    """The keys of the outputs that were checked, and of those that fail each check that applies."""
    checks, context = _that_apply(workspace, run)
    tally = _tally(workspace, run, checks, context, measure=False)
    return tally.cases.keys(), tally.failing


def failures_of(workspace: Workspace, run: Run, output: Output) -> dict[str, list[CheckFailure]]:
    """Where one output of `run` fails each check that it fails."""
    checks, context = _that_apply(workspace, run)
    detector = context.detector
    return {
        check.name: [_failure(output, finding, detector) for finding in findings]
        for check in checks
        if (findings := _inspect(check, output, _FINDINGS_AN_OUTPUT, detector))
    }


def _that_apply(workspace: Workspace, run: Run) -> tuple[list[Check], CheckContext]:
    """The checks whose columns the run has."""
    context = _context(workspace, run.role == "production", [run])
    return [c for c in _checks(workspace, context) if not c.lacks(run.columns)], context


def definitions(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """All that decides each check's result, as JSON, so that a lock can tell when it changed."""
    defined = {}
    for name, entry in _entries(workspace).items():
        defined[name] = entry.model_dump(mode="json", by_alias=True, exclude={"reads", "timeout"})
        if isinstance(entry, FunctionCheck):
            defined[name]["code"] = workspace.check_function(name).files
        if isinstance(entry, CallCheck):
            defined[name]["agents"] = project_tools(workspace).definition(entry)
        if isinstance(entry, PersonalData):
            privacy = workspace.config.privacy
            defined[name] |= privacy.model_dump(mode="json", include={"allow", "patterns"})
    return defined


def _entries(workspace: Workspace) -> dict[str, CheckConfig]:
    """The config's entries, with each schema file's content in place of its path."""
    entries = dict(workspace.config.checks)
    for name, entry in entries.items():
        if isinstance(entry, JsonSchema) and isinstance(entry.shape, str):
            try:
                schema = json_text.loads(read_text(workspace.root, entry.shape))
            except json_text.NotJson as error:
                raise KijunError(
                    tr("{path} is not JSON: {error}.", path=entry.shape, error=error),
                    tr("Correct it."),
                ) from None
            entries[name] = entry.model_copy(update={"shape": schema})
    return entries


def _context(
    workspace: Workspace, masked: bool = False, runs: Sequence[Run | None] = ()
) -> CheckContext:
    detector = PersonalDataDetector(workspace.config.privacy)
    return CheckContext(
        workspace.check_function,
        project_tools(workspace),
        detector,
        masked,
        variation(workspace, runs),
    )


def _checks(workspace: Workspace, context: CheckContext) -> list[Check]:
    return [build(name, entry, context) for name, entry in _entries(workspace).items()]


def _tally(
    workspace: Workspace, run: Run, checks: Sequence[Check], context: CheckContext, measure: bool
) -> CheckTally:
    """Run `checks` over the run. With `measure`, also record each answer's length."""
    for check in checks:
        check.require(run.columns, tr("the run {name}", name=run.name))
    checks = [_on_cluster(workspace, run, check) for check in checks]
    tally = CheckTally(failing={check.name: set() for check in checks})
    by_rate = any(entry.by_rate for entry in workspace.config.checks.values())
    outputs = iter(workspace.store.runs.outputs(run) if checks or measure else ())
    while page := list(islice(outputs, _OUTPUTS_IN_A_ROW)):
        for output in page:
            tally.cases[output.key] = output.case_id
            if by_rate:
                _note_for_rates(tally, output)
            if measure and output.text is not None and not output.fields.get(SYSTEM_ERROR):
                tally.measures["length"][output.key] = len(output.text)
        for check in checks:
            _note_findings(tally, check, page, context.detector)
    return tally


def _note_for_rates(tally: CheckTally, output: Output) -> None:
    tally.conversations[output.key] = conversation_of(output.fields | output.slices)
    tally.answers[output.case_id].add(digest([*map(output.get, (*ANSWERS, "messages"))]))
    if must_pass(output):
        tally.must_pass.add(output.case_id)


def _note_findings(
    tally: CheckTally, check: Check, page: list[Output], detector: PersonalDataDetector
) -> None:
    if isinstance(check.entry, Retrieval):
        for output in page:
            if (score := retrieval.measure(check.entry, output)) is not None:
                tally.scores[check.name][output.key] = score
    failing, kept = tally.failing[check.name], tally.findings[check.name]
    for output in page:
        room = min(_FINDINGS_AN_OUTPUT, FINDINGS_KEPT - len(kept))
        if findings := _inspect(check, output, room or 1, detector):
            failing.add(output.key)
            kept += [_failure(output, finding, detector) for finding in findings[:room]]


def _on_cluster(workspace: Workspace, run: Run, check: Check) -> Check:
    """Run a function's check on the workers. A built-in one costs less than sending its text."""
    if not (workspace.cluster and isinstance(check.entry, FunctionCheck)):
        return check
    from kijun.store.runs import pages  # the store is slow to import

    source = workspace.check_function(check.name)
    inspector = partial(_on_a_worker, check.name, source, workspace.config)
    work = pages(workspace.store.runs.outputs(run), _OUTPUTS_A_TASK)
    found = dict(chain.from_iterable(spread(workspace.cluster, inspector, work)))
    return replace(check, inspect=lambda output: iter(found[output.key]))


def _on_a_worker(
    name: str, source: Function, config: Config
) -> Callable[[list[Output]], list[tuple[int, list[Finding]]]]:
    context = _context(Workspace(source.root, config))
    check = build(name, config.checks[name], context)
    return lambda page: [
        (output.key, _inspect(check, output, _FINDINGS_AN_OUTPUT, context.detector))
        for output in page
    ]


def _inspect(
    check: Check, output: Output, most: int, detector: PersonalDataDetector
) -> list[Finding]:
    if error := output.fields.get(SYSTEM_ERROR):
        return [Finding(tr("The system gave no answer."), SYSTEM_ERROR, as_text(error))]
    try:
        return list(islice(check.inspect(output), most))
    except KijunError as error:
        raise KijunError(
            tr("{problem} (At the output {id!r}.)", problem=error.problem, id=output.id), error.fix
        ) from None
    except (Exception, SystemExit) as error:
        crash = error if isinstance(error, FunctionCrashed) else FunctionCrashed(error)
        why = redacted(str(crash), detector)[:_QUOTE_LENGTH]
        raise KijunError(
            tr(
                "checks.{name} crashed on the output {id!r}: {why}",
                name=check.name,
                id=output.id,
                why=why,
            ),
            tr("Correct the check. One that crashes never counts as a pass."),
        ) from error


def _failure(output: Output, finding: Finding, detector: PersonalDataDetector) -> CheckFailure:
    """A finding as a report may show it: short, and with no personal data."""
    quote = finding.quote and quotable(finding.quote, output, detector)
    if quote and len(quote) > _QUOTE_LENGTH:
        quote = quote[:_QUOTE_LENGTH] + "…"
    # A place may hold the output's own keys.
    place = Message(lambda: redacted(str(finding.place), detector)[:_QUOTE_LENGTH])
    return CheckFailure(id=output.id, problem=finding.problem, place=place, quote=quote)

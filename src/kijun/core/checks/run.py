"""Runs a project's checks over a stored run, in one streaming pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import orjson

from kijun.core.checks import Check, CheckContext, build
from kijun.core.checks.report import (
    FINDINGS_KEPT,
    CheckFailure,
    ChecksReport,
    CheckTally,
    checks_report,
)
from kijun.core.checks.tool_use import toolkit, variation, watch
from kijun.core.runner.cluster import spread
from kijun.core.usercode import Function
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.project import read_text
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import quotable, redacted
from kijun.records.agents import CallCheck
from kijun.records.checks import CheckConfig, FunctionCheck, JsonSchema, PersonalData
from kijun.records.config import Config
from kijun.records.findings import Finding
from kijun.records.outputs import NO_ANSWER, SYSTEM_ERROR, Output, Run, as_text
from kijun.store.runs import pages

_FINDINGS_AN_OUTPUT = 3
_OUTPUTS_A_TASK = 10
_QUOTE_LENGTH = 200


def run_checks(workspace: Workspace, run: Run, baseline: Run | None = None) -> ChecksReport:
    """Production traffic has no references, so there a check that lacks a column is left out."""
    production = run.role == "production"
    setting = _setting(workspace, production, [run, baseline])
    checks = _checks(workspace, setting)
    skipped = {c.name: lacks[0] for c in checks if production and (lacks := c.lacks(run.columns))}
    checks = [check for check in checks if check.name not in skipped]
    now = _tally(workspace, run, checks, setting, measure=baseline is not None)
    purged = run.size - len(now.cases) if checks else 0
    if purged and not now.cases:
        raise KijunError(
            f"The text of the run {run.title} was purged, so it cannot be checked.",
            "Give its file instead, or add that under a new name.",
        )
    before = shown = None
    if baseline is not None:
        watched = [
            c for c in checks if c.entry.alert and not (production and c.lacks(baseline.columns))
        ]
        before = _tally(workspace, baseline, watched, setting, measure=True)
        were, are, shown = watch(workspace, run, baseline)
        before.measures |= were
        now.measures |= are
    report = checks_report(workspace.config.checks, now, before)
    return report.model_copy(update={"skipped": skipped, "agents": shown, "purged": purged})


def definitions(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """All that decides each check's result, as JSON, so that a lock can tell when it changed."""
    defined = {}
    for name, entry in _entries(workspace).items():
        defined[name] = entry.model_dump(mode="json", by_alias=True, exclude={"reads"})
        if isinstance(entry, FunctionCheck):
            defined[name]["code"] = check_function(workspace, name).files
        if isinstance(entry, CallCheck):
            defined[name]["agents"] = toolkit(workspace).definition(entry)
        if isinstance(entry, PersonalData):
            privacy = workspace.config.privacy
            defined[name] |= privacy.model_dump(mode="json", include={"allow", "patterns"})
    return defined


def check_function(workspace: Workspace, name: str) -> Function:
    """The function of a check that has `call`."""
    entry = workspace.config.checks[name]
    assert isinstance(entry, FunctionCheck)
    return Function(entry.call, workspace.root, f"checks.{name}", entry.reads)


def _entries(workspace: Workspace) -> dict[str, CheckConfig]:
    """The config's entries, with each schema file's content in place of its path."""
    entries = dict(workspace.config.checks)
    for name, entry in entries.items():
        if isinstance(entry, JsonSchema) and isinstance(entry.shape, str):
            try:
                schema = orjson.loads(read_text(workspace.root, entry.shape))
            except orjson.JSONDecodeError as error:
                raise KijunError(f"{entry.shape} is not JSON: {error}.", "Correct it.") from None
            entries[name] = entry.model_copy(update={"shape": schema})
    return entries


def _setting(
    workspace: Workspace, masked: bool = False, runs: Sequence[Run | None] = ()
) -> CheckContext:
    detector = PersonalDataDetector(workspace.config.privacy)
    return CheckContext(
        workspace.root, toolkit(workspace), detector, masked, variation(workspace, runs)
    )


def _checks(workspace: Workspace, setting: CheckContext) -> list[Check]:
    return [build(name, entry, setting) for name, entry in _entries(workspace).items()]


def _tally(
    workspace: Workspace, run: Run, checks: Sequence[Check], setting: CheckContext, measure: bool
) -> CheckTally:
    for check in checks:
        check.require(run.columns, f"the run {run.name}")
    checks = [_on_cluster(workspace, run, check) for check in checks]
    detector = setting.detector
    tally = CheckTally(failing={check.name: set() for check in checks})
    for output in workspace.store.runs.outputs(run) if checks or measure else ():
        tally.cases[output.key] = output.case_id
        for check in checks:
            kept = tally.findings[check.name]
            room = min(_FINDINGS_AN_OUTPUT, FINDINGS_KEPT - len(kept))
            if findings := _inspect(check, output, max(room, 1), detector):
                tally.failing[check.name].add(output.key)
                kept += [_found(output, finding, detector) for finding in findings[:room]]
        if measure and output.text is not None and not output.fields.get(SYSTEM_ERROR):
            tally.measures["length"][output.key] = len(output.text)
    return tally


def _on_cluster(workspace: Workspace, run: Run, check: Check) -> Check:
    """Workers run the user's functions. A built-in check costs less than sending them its text."""
    if not (workspace.cluster and isinstance(check.entry, FunctionCheck)):
        return check
    source = check_function(workspace, check.name)
    inspector = partial(_on_a_worker, check.name, source, workspace.config)
    work = pages(workspace.store.runs.outputs(run), _OUTPUTS_A_TASK)
    found = dict(chain.from_iterable(spread(workspace.cluster, inspector, work)))
    return replace(check, inspect=lambda output: iter(found[output.key]))


def _on_a_worker(
    name: str, source: Function, config: Config
) -> Callable[[list[Output]], list[tuple[int, list[Finding]]]]:
    setting = _setting(Workspace(source.root, config))
    check = build(name, config.checks[name], setting)
    return lambda page: [
        (output.key, _inspect(check, output, _FINDINGS_AN_OUTPUT, setting.detector))
        for output in page
    ]


def _inspect(
    check: Check, output: Output, most: int, detector: PersonalDataDetector
) -> list[Finding]:
    if error := output.fields.get(SYSTEM_ERROR):
        return [Finding(NO_ANSWER, SYSTEM_ERROR, as_text(error))]
    try:
        return list(islice(check.inspect(output), most))
    except KijunError as error:
        raise KijunError(f"{error.problem} (At the output {output.id!r}.)", error.fix) from None
    except (Exception, SystemExit) as error:
        why = redacted(f"{type(error).__name__}: {error}", detector)[:_QUOTE_LENGTH]
        raise KijunError(
            f"checks.{check.name} crashed on the output {output.id!r}: {why}",
            "Correct the check. One that crashes never counts as a pass.",
        ) from error


def _found(output: Output, finding: Finding, detector: PersonalDataDetector) -> CheckFailure:
    quote = finding.quote and quotable(finding.quote, output, detector)
    if quote and len(quote) > _QUOTE_LENGTH:
        quote = quote[:_QUOTE_LENGTH] + "…"
    place = redacted(finding.place, detector)[:_QUOTE_LENGTH]  # it may hold the output's own keys
    return CheckFailure(id=output.id, problem=finding.problem, place=place, quote=quote)

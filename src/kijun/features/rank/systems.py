"""The systems that runs hold: one for each run, or for each value of its `system` column."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kijun.core.degenerate import answers_in
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import has_answers
from kijun.features.rank.analysis import SystemOutput, SystemOutputs
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.columns import COST, LATENCY, measure
from kijun.records.grouping import conversation_of
from kijun.records.outputs import SYSTEM_ERROR, Output, Run, as_text
from kijun.records.policy import family_of

MOST_SYSTEMS = 50  # every pair is tested


def systems_in(workspace: Workspace, runs: Sequence[tuple[str, Run]]) -> list[SystemOutputs]:
    """The systems in these runs, each of which comes with its name."""
    found = [(title, system) for title, run in runs for system in _split(workspace, title, run)]
    if not 2 <= len(found) <= MOST_SYSTEMS:
        raise KijunError(
            tr(
                "A ranking needs 2 to {most} systems, and has {n:,}.",
                most=MOST_SYSTEMS,
                n=len(found),
            ),
            tr(
                "Give a run for each, or one whose `system` column names them. For another "
                "column, read the file with --column system=YOURS."
            ),
        )
    names = Counter(system.name for _, system in found)
    systems = [
        SystemOutputs(f"{title}/{s.name}", s.family, s.outputs) if names[s.name] > 1 else s
        for title, s in found
    ]
    _require_shared_cases(systems)
    return systems


def _split(workspace: Workspace, title: str, run: Run) -> Iterator[SystemOutputs]:
    by_system = defaultdict(list)
    for output in workspace.store.runs.outputs(run):
        name = as_text(output.get("system")).strip() if output.has("system") else ""
        by_system[name].append(_summary(workspace, run, output))
    if not by_system:
        raise KijunError(
            tr("The text of the run {run} was purged, so it cannot be ranked.", run=title),
            tr("Give its file instead, or add that under a new name."),
        )
    if len(by_system) > 1 and "" in by_system:
        raise KijunError(
            tr(
                "In {run}, an output of the case {case} names no system, though others do.",
                run=title,
                case=by_system[""][0].case,
            ),
            tr("Fill in the `system` column on every row."),
        )
    for name, outputs in sorted(by_system.items()):
        if len(by_system) > 1:
            yield SystemOutputs(name, family_of(name), outputs)
        else:
            model = as_text(run.settings.get("params", {}).get("model", ""))
            yield SystemOutputs(
                title, family_of(model) or family_of(name) or family_of(title), outputs
            )


def _summary(workspace: Workspace, run: Run, output: Output) -> SystemOutput:
    answers = answers_in(output, output.case_id) if has_answers(run) else []
    return SystemOutput(
        key=output.key,
        case=output.case_id,
        question=digest(as_text(output.get("input")).split()) if output.has("input") else None,
        conversation=conversation_of(output.fields | output.slices),
        slices=output.sliced(workspace.config.slice_columns),
        crashed=bool(output.fields.get(SYSTEM_ERROR)),
        answer=answers[0] if answers else None,
        latency_ms=measure(output, LATENCY),
        cost=measure(output, COST),
    )


def _require_shared_cases(systems: Sequence[SystemOutputs]) -> None:
    cases = {system.name: {output.case for output in system.outputs} for system in systems}
    fullest = max(cases, key=lambda name: len(cases[name]))
    if apart := [name for name, own in cases.items() if own.isdisjoint(cases[fullest])]:
        raise KijunError(
            tr("{one} and {other} have no case in common.", one=fullest, other=apart[0]),
            tr(
                "Outputs for the same input need the same `case_id`. For another column, read "
                "the file with --column case_id=YOURS."
            ),
        )

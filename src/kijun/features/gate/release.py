"""What `gate` and `compare` do before and after their judges: the checks, and the decision."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from kijun.core.checks.report import ChecksReport
from kijun.core.checks.run import run_checks
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate.analysis.cases import Degeneracy
from kijun.features.gate.analysis.change import Look, levels_at
from kijun.features.gate.analysis.decide import decide
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Comparison, Evidence, RunSummary
from kijun.features.gate.analysis.likeness import (
    Cases,
    FaultShares,
    Likeness,
    by_case,
    other_questions,
)
from kijun.features.gate.bundle import write_bundle
from kijun.features.gate.history import DECISION, EVIDENCE
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import has_answers, identity
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.columns import MEASURES, row_digest_without
from kijun.records.lock import Review
from kijun.records.outputs import ANSWERS, Output, Run

_MOST_READ = 1000  # cases whose texts go with the evidence, for each judge


def initial_evidence(
    workspace: Workspace,
    command: Literal["gate", "compare"],
    old: Run,
    new: Run,
    baseline_name: str | None = None,
    look: Look = "once",
    **known: Any,
) -> tuple[Evidence, dict[str, Degeneracy]]:
    """The evidence that costs no call, and the cases that became more or less degenerate."""
    baseline, before = _side(workspace, old, baseline_name or old.title)
    candidate, after = _side(workspace, new, new.title)
    if not (shared := before.keys() & after.keys()):
        raise KijunError(
            tr("{new} has no case in common with {old}.", new=new.title, old=baseline.name),
            tr(
                "Cases are joined by `case_id`, or else by `id`. Map it with --column "
                "case_id=YOURS."
            ),
        )
    if len(after) > len(shared):
        _require_risk_columns(workspace, old, new)
    faults = FaultShares.of(before, after)
    evidence = Evidence(
        command=command,
        time=datetime.now(UTC).replace(microsecond=0),
        baseline=baseline,
        candidate=candidate,
        checks=run_checks(workspace, new, old, levels_at(look)),
        missing=sorted(before.keys() - shared),
        extra=len(after) - len(shared),
        other_input=other_questions(before, after),
        likeness=Likeness.of(before, after, faults),
        **known,
    )
    return evidence, faults.changes()


def without_candidate(workspace: Workspace, old: Run, baseline_name: str, name: str) -> Evidence:
    """The evidence of a gate whose calls ran out before every case had its first trial."""
    return Evidence(
        command="gate",
        time=datetime.now(UTC).replace(microsecond=0),
        baseline=_side(workspace, old, baseline_name)[0],
        candidate=RunSummary(name=name, digest="", cases=0),
        checks=ChecksReport(),
    )


def decide_and_save(
    runner: Runner,
    evidence: Evidence,
    pairings: Mapping[str, PairedRuns],
    reviews: Sequence[Review],
    candidate: Run,
    bundle: str | Path | None,
) -> Decision:
    """Decide, and keep the decision. The evidence is kept too while people may need it."""
    texts = (_texts(pairings[name], judge) for name, judge in evidence.judges.items())
    evidence = evidence.model_copy(
        update={"outputs": dict(chain.from_iterable(texts)), "cut_short": runner.cut_short}
    )
    decision = runner.with_usage(decide(evidence, reviews))
    documents = runner.workspace.store.documents
    attached = None
    if decision.open_to_review:
        # The store has the trials as a run. A purge could miss a second copy here.
        kept = evidence.model_copy(update={"generated": []})
        attached = documents.save(EVIDENCE, candidate.name, kept)
    documents.save(DECISION, candidate.name, decision, attached)
    if bundle:
        write_bundle(bundle, evidence)
    return decision


def _require_risk_columns(workspace: Workspace, old: Run, new: Run) -> None:
    """The baseline marks its own cases as high-risk, but only the candidate can mark new ones."""
    marking = {column for policy in workspace.config.gate.values() for column in policy.high_risk}
    if lost := sorted(marking.intersection(old.columns).difference(new.columns)):
        raise KijunError(
            tr(
                "{run} has new cases, and lacks the column {column!r} that says which of them are "
                "high-risk.",
                run=new.title,
                column=lost[0],
            ),
            tr(
                "Add it. If it has another name, read the file with --column {column}=YOURS.",
                column=lost[0],
            ),
        )


def _side(workspace: Workspace, run: Run, name: str) -> tuple[RunSummary, Cases]:
    """The run as a whole, and what each of its cases holds."""
    gating = [judge for judge in workspace.judges.values() if judge.name in workspace.config.gate]
    columns = {c for judge in gating or workspace.judges.values() for c in judge.sees} - {*ANSWERS}
    config, digests = workspace.config, _RunDigests(workspace, run)
    cases = by_case(digests.read(), columns, config.slice_columns, config.gate.values())
    if not cases:
        raise KijunError(
            tr("The text of the run {run} was purged.", run=run.title), tr("Give its file instead.")
        )
    return digests.summary(name, len(cases)), cases


class _RunDigests:
    """What identifies a run, gathered as its outputs are read, since reading them is slow."""

    def __init__(self, workspace: Workspace, run: Run) -> None:
        self._runs, self._run = workspace.store.runs, run
        judges = workspace.judges.values()
        self._columns = {column for judge in judges for column in judge.sees} - {*ANSWERS}
        if any(judge.criterion.subject == "step" for judge in judges):
            self._columns.add("messages")
        self._whole: list[str] = []
        self._texts: list[str] = []  # only of a run that Kijun generated
        self._seen: dict[str, list[str]] = defaultdict(list)  # by column; empty for bare ids

    def read(self) -> Iterator[Output]:
        run, columns, answered = self._run, sorted(self._columns), has_answers(self._run)
        for output in self._runs.outputs(run):
            self._whole.append(identity(run, output))
            if "system" in run.settings:
                self._texts.append(row_digest_without(MEASURES, output.row))
            if answered:
                values = {column: output.get(column) for column in columns}
                for column, value in (values | {"output": [*map(output.get, ANSWERS)]}).items():
                    self._seen[column].append(digest([output.case_id, value]))
            yield output

    def summary(self, name: str, cases: int) -> RunSummary:
        return RunSummary(
            name=name,
            digest=digest(sorted(self._whole)),
            cases=cases,
            product_version=self._run.product_version,
            texts=digest(sorted(self._texts)) if self._texts else None,
            seen={column: short(digest(sorted(each))) for column, each in self._seen.items()},
        )


def _texts(paired: PairedRuns, judge: Comparison) -> Iterable[tuple[str, dict[str, Any]]]:
    """The rows of the outputs that people may be asked about, by digest."""
    ids = {case.id for case in islice(judge.worth_reading(), _MOST_READ if judge.can_hold else 0)}
    cases = *paired.matches, *paired.new_cases
    digests = {e.key: e.digest for case in cases if case.id in ids for e in case.rated}
    return ((digests[key], output.row) for key, output in paired.fetch(digests).items())

"""`compare`: is the difference between two rated runs beyond noise?"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.recorded import JudgeRatings, named_judges, recorded_judges
from kijun.core.ratings.scoring import ensure_rated
from kijun.core.ratings.thresholds import Thresholds, with_thresholds
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate.analysis.cases import PairedCase, by_rank
from kijun.features.gate.analysis.change import limits_for
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.judge_status import Stability
from kijun.features.gate.measure import measure_live, measure_recorded, policy_for
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import columns_shown, rated_keys
from kijun.features.gate.release import decide_and_save, initial_evidence
from kijun.features.gate.required import RequiredCases
from kijun.files.destinations import require_bundle_path
from kijun.files.lock import read_reviews
from kijun.files.options import ReadOptions, Source
from kijun.i18n import tr
from kijun.records.outputs import Run


def compare(
    workspace: Workspace,
    old: Source,
    new: Source,
    *,
    judges: Collection[str] = (),
    threshold: Thresholds = None,
    policy: Mapping[str, Any] | None = None,
    bundle: str | Path | None = None,
    options: ReadOptions | None = None,
) -> Decision:
    """Compare two runs under live or recorded judges, by the gate's rules and with no lock.

    Stored verdicts are used, and a live judge is asked only for those that are missing. The judges
    named decide; or else those that gate; or else all of them. A judge that people's labels
    refuse decides nothing. `threshold` cuts scores, as one number or one for each judge by name,
    and `policy` takes the keys of a `[gate.NAME]` entry. Both replace a judge's own.
    """
    require_bundle_path(bundle)
    runs = workspace.run(old, options), workspace.run(new, options)
    reviews = read_reviews(workspace.root)
    evidence, degenerate = initial_evidence(workspace, "compare", *runs)
    named, recorded = named_judges(workspace, judges, _recorded_on_both(workspace, runs))
    named, recorded = with_thresholds(threshold, named, recorded)
    live = {judge.name: judge for judge in named}
    if not judges and recorded:  # runs that came with their verdicts may have come without texts
        live = {name: judge for name, judge in live.items() if _can_see(judge, runs)}
    if not (live or recorded or workspace.config.checks):
        raise KijunError(
            tr("No judge has rated both {old} and {new}.", old=runs[0].title, new=runs[1].title),
            tr("Add a judge to kijun.toml, or store verdicts with `kijun add verdicts`."),
        )
    asked: dict[str, Judge | JudgeRatings] = {} if evidence.checks.blocked else {**live, **recorded}
    pairings = {
        name: PairedRuns.of(
            workspace,
            *runs,
            judge.criterion_name,
            live.get(name),
            policy_for(workspace, name, policy),
            degenerate,
        )
        for name, judge in asked.items()
    }
    gating = pairings.keys() & workspace.config.gate.keys()
    deciding = gating if gating and not judges else set(pairings)
    tests = sum(paired.tests for name, paired in pairings.items() if name in deciding)
    tests += workspace.config.rate_tests
    with Runner(workspace) as runner:
        rated = recorded | _rated_live(runner, pairings)
        found = {
            name: paired.with_surface(
                name, _comparison(paired, rated[name], tests, name in deciding), runner
            )
            for name, paired in pairings.items()
            if not runner.cut_short
        }
    evidence = evidence.model_copy(update={"judges": found})
    return decide_and_save(runner, evidence, pairings, reviews, runs[1], bundle)


def _recorded_on_both(workspace: Workspace, runs: Collection[Run]) -> dict[str, JudgeRatings]:
    keys = [workspace.store.runs.frame([run])["output"].implode() for run in runs]
    return {
        name: rated
        for name, rated in recorded_judges(workspace, runs).items()
        if all(rated.ratings["output"].is_in(held).any() for held in keys)
    }


def _can_see(judge: Judge, runs: Collection[Run]) -> bool:
    return not any(judge.lacks(columns_shown(judge, run)) for run in runs)


def _rated_live(runner: Runner, pairings: Mapping[str, PairedRuns]) -> dict[str, JudgeRatings]:
    live = [(paired.judge, paired) for paired in pairings.values() if paired.judge]
    runs = {run.key: run for _, paired in live for run in paired.runs}
    only = {j.name: _keys_to_rate(p) for j, p in live}
    ratings = ensure_rated(runner, [judge for judge, _ in live], runs.values(), only)
    return {judge.name: JudgeRatings.by(judge, ratings[judge.name]) for judge, _ in live}


def _keys_to_rate(paired: PairedRuns) -> list[int]:
    cases = *paired.changed, *paired.new_cases, *RequiredCases(paired).to_rate
    return list(dict.fromkeys(rated_keys(cases)))


def _comparison(paired: PairedRuns, given: JudgeRatings, tests: int, decides: bool) -> Comparison:
    keys = rated_keys([*paired.matches, *paired.new_cases])
    rated = given.interpreted().filter(pl.col("output").is_in(keys))
    if paired.judge:
        cases = paired.cases(paired.changed, rated)
        accuracy, sensitivity = measure_live(paired.workspace, paired.judge, paired.policy)
    else:
        both = zip(paired.matches, paired.cases(paired.matches, rated), strict=True)
        cases = [case for match, case in both if match.changed or not _same(case)]
        accuracy, sensitivity = measure_recorded(paired.workspace, given, paired.policy)
    return paired.comparison(
        cases,
        limits=limits_for(paired.policy, tests, "once", sensitivity),
        accuracy=accuracy,
        sensitivity=sensitivity,
        decides=decides,
        repeats=None,
        slices=paired.slices(cases),
        new_cases=paired.cases(paired.new_cases, rated),
        by_rank=by_rank(rated),
        steadiness=Stability.of(rated, rated, paired.criterion, paired.policy),
        **RequiredCases(paired).evidence(rated),
    )


def _same(case: PairedCase) -> bool:
    return [s.scores for s in case.before] == [s.scores for s in case.after]

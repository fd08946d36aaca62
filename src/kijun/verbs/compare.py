"""`compare`: is the difference between two rated runs beyond noise?"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kijun.analysis.calibration.scores import Thresholds, by_judge
from kijun.analysis.gate.cases import Case, by_rank
from kijun.analysis.gate.change import limits_for
from kijun.analysis.gate.decision import Decision
from kijun.analysis.gate.evidence import Comparison
from kijun.analysis.gate.judge import Steadiness
from kijun.engine.accuracy import measure_live, measure_recorded
from kijun.engine.comparing import Docket
from kijun.engine.pairing import columns_shown
from kijun.engine.recorded import Rated, cut_at, named_judges, recorded_judges
from kijun.engine.releases import begin, conclude
from kijun.engine.runner import Runner
from kijun.engine.scoring import ensure_rated
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.destinations import require_bundle_path
from kijun.files.options import ReadOptions, Source
from kijun.files.project import validated
from kijun.files.reviews import read_reviews
from kijun.raters.judges import Judge
from kijun.records.outputs import Run
from kijun.records.policy import Policy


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
    reviews, evidence = read_reviews(workspace.root), begin(workspace, "compare", *runs)
    named, recorded = named_judges(workspace, judges, _recorded_on_both(workspace, runs))
    cuts = by_judge(
        threshold, sorted({j.name for j in named} | {r.judge for r in recorded.values()})
    )
    live = {judge.name: cut_at(judge, cuts.get(judge.name)) for judge in named}
    recorded = {name: cut_at(rated, cuts.get(rated.judge)) for name, rated in recorded.items()}
    if not judges and recorded:  # runs that came with their verdicts may have come without texts
        live = {name: judge for name, judge in live.items() if _can_see(judge, runs)}
    if not (live or recorded or workspace.config.checks):
        raise KijunError(
            f"No judge has rated both {runs[0].title} and {runs[1].title}.",
            "Add a judge to kijun.toml, or store verdicts with `kijun add verdicts`.",
        )
    heard: dict[str, Judge | Rated] = {} if evidence.checks.blocked else {**live, **recorded}
    dockets = {
        name: Docket.of(
            workspace, *runs, judge.criterion_name, live.get(name), _policy(workspace, name, policy)
        )
        for name, judge in heard.items()
    }
    gating = dockets.keys() & workspace.config.gate.keys()
    deciding = gating if gating and not judges else set(dockets)
    tests = sum(docket.tests for name, docket in dockets.items() if name in deciding)
    with Runner(workspace) as runner:
        rated = recorded | _rated_live(runner, dockets)
        found = {
            name: docket.with_surface(
                name, _judged(docket, rated[name], tests, name in deciding), runner
            )
            for name, docket in dockets.items()
            if not runner.cut_short
        }
    evidence = evidence.model_copy(update={"judges": found})
    return conclude(runner, evidence, dockets, reviews, runs[1], bundle)


def _policy(workspace: Workspace, judge: str, given: Mapping[str, Any] | None) -> Policy:
    own = workspace.config.policy_of(judge).model_dump()
    return validated(Policy, own | dict(given or {}), "The policy", "Correct it.")


def _recorded_on_both(workspace: Workspace, runs: Collection[Run]) -> dict[str, Rated]:
    keys = [workspace.store.runs.frame([run])["output"].implode() for run in runs]
    return {
        name: rated
        for name, rated in recorded_judges(workspace, runs).items()
        if all(rated.ratings["output"].is_in(held).any() for held in keys)
    }


def _can_see(judge: Judge, runs: Collection[Run]) -> bool:
    return not any(judge.lacks(columns_shown(judge, run)) for run in runs)


def _rated_live(runner: Runner, dockets: Mapping[str, Docket]) -> dict[str, Rated]:
    live = [(docket.judge, docket) for docket in dockets.values() if docket.judge]
    runs = {run.key: run for _, docket in live for run in docket.runs}
    only = {
        j.name: [e.key for case in (*d.changed, *d.new_cases) for e in case.rated] for j, d in live
    }
    ratings = ensure_rated(runner, [judge for judge, _ in live], runs.values(), only)
    return {judge.name: Rated.by(judge, ratings[judge.name]) for judge, _ in live}


def _judged(docket: Docket, given: Rated, tests: int, decides: bool) -> Comparison:
    keys = [entry.key for case in (*docket.matches, *docket.new_cases) for entry in case.rated]
    rated = given.interpreted().filter(pl.col("output").is_in(keys))
    if docket.judge:
        cases = docket.cases(docket.changed, rated)
    else:
        both = zip(docket.matches, docket.cases(docket.matches, rated), strict=True)
        cases = [case for match, case in both if match.changed or not _same(case)]
    if docket.judge:
        accuracy, sensitivity = measure_live(docket.workspace, docket.judge, docket.policy)
    else:
        accuracy, sensitivity = measure_recorded(docket.workspace, given, docket.policy)
    return docket.comparison(
        cases,
        limits=limits_for(docket.policy, tests, "once", sensitivity),
        accuracy=accuracy,
        sensitivity=sensitivity,
        decides=decides,
        repeats=None,
        slices=docket.slices(cases),
        new_cases=docket.cases(docket.new_cases, rated),
        by_rank=by_rank(rated),
        steadiness=Steadiness.of(rated, rated, docket.criterion, docket.policy),
    )


def _same(case: Case) -> bool:
    return [said.scores for said in case.before] == [said.scores for said in case.after]

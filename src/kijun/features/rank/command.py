"""`rank`: compare several systems on the same cases, and name the cheapest that is good enough."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from kijun.core.agents import steps
from kijun.core.judges.judge import Judge
from kijun.core.ratings.recorded import JudgeRatings, named_judges, random_labels, recorded_judges
from kijun.core.ratings.scoring import ensure_rated, stored_ratings
from kijun.core.ratings.thresholds import Thresholds, with_thresholds
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import by_rank, measure_live, measure_recorded, policy_for
from kijun.features.rank.analysis import SystemsByCase, output_scores
from kijun.features.rank.report import RankBasis, Ranking
from kijun.features.rank.systems import systems_in
from kijun.files.options import ReadOptions, Source
from kijun.i18n import tr
from kijun.records.outputs import Run
from kijun.records.policy import Policy, family_of


def rank(
    workspace: Workspace,
    *runs: Source,
    judges: Collection[str] = (),
    threshold: Thresholds = None,
    max_drop: float | None = None,
    options: ReadOptions | None = None,
) -> Ranking:
    """Rank the systems in these runs or files, and name the cheapest that is near the best.

    A run is one system, or is split by its `system` column. Stored verdicts are used, and a live
    judge is asked only for those that are missing. The judges named decide; or else those that
    gate; or else all of them. `threshold` and `max_drop` replace a judge's own.
    """
    titled = _titled(runs, [workspace.run(source, options) for source in runs])
    stored, lined_up = [run for _, run in titled], SystemsByCase(systems_in(workspace, titled))
    live, rated = with_thresholds(threshold, *_judges(workspace, stored, lined_up, judges))
    limits = {} if max_drop is None else {"max_drop": max_drop}
    policies = {n: policy_for(workspace, n, limits) for n in (*(j.name for j in live), *rated)}
    with Runner(workspace) as runner:
        ratings = ensure_rated(runner, live, stored)
    rated |= {judge.name: JudgeRatings.by(judge, ratings[judge.name]) for judge in live}
    return runner.with_usage(_ranking(workspace, stored, lined_up, live, rated, policies, judges))


def rank_as_stored(workspace: Workspace, runs: Sequence[Run]) -> Ranking:
    """The same ranking from the verdicts that are stored. It makes no call."""
    lined_up = SystemsByCase(systems_in(workspace, _titled([run.name for run in runs], runs)))
    live, rated = _judges(workspace, runs, lined_up, ())
    asked = {j.name: JudgeRatings.by(j, stored_ratings(workspace, j, runs)) for j in live}
    rated |= asked
    if not any(given.ratings.height for given in rated.values()):
        raise _no_judge()
    policies = {name: workspace.config.policy_of(name) for name in rated}
    return _ranking(workspace, runs, lined_up, live, rated, policies, ())


def _titled(sources: Sequence[Source], runs: Sequence[Run]) -> list[tuple[str, Run]]:
    """Each run under its title, or under its path or place where two have one title."""
    titles, found = [run.title for run in runs], dict[str, Run]()
    for place, (source, run) in enumerate(zip(sources, runs, strict=True), 1):
        typed = str(source) if isinstance(source, str | Path) else f"{run.title} {place}"
        title = run.title if titles.count(run.title) == 1 else typed
        if title in found:
            raise KijunError(tr("{run} is given twice.", run=title), tr("Give each run once."))
        found[title] = run
    return list(found.items())


def _judges(
    workspace: Workspace, runs: Collection[Run], lined_up: SystemsByCase, names: Collection[str]
) -> tuple[list[Judge], dict[str, JudgeRatings]]:
    """The live judges, and the recorded ones that rated every system, but for judges of pairs."""
    on_all = {
        name: given
        for name, given in recorded_judges(workspace, runs).items()
        if (keys := set(given.ratings["output"]))
        and all(any(o.key in keys for o in system.outputs) for system in lined_up.systems)
    }
    live, recorded = named_judges(workspace, names, on_all)
    if recorded and not names:  # runs that came with their verdicts may have come without texts
        live = [judge for judge in live if not any(judge.lacks(run.columns) for run in runs)]
    subjects = {j.name: j.criterion.subject for j in live}
    subjects |= {name: given.criterion.subject for name, given in recorded.items()}
    pairs = [name for name, subject in subjects.items() if subject == "pair"]
    if pairs and (names or len(pairs) == len(subjects)):
        raise KijunError(
            tr("The judge {name} rates pairs, and gives one system no score.", name=pairs[0]),
            tr("Use a judge of single outputs, or `kijun compare OLD NEW` for two systems."),
        )
    if not subjects:
        raise _no_judge()
    live = [judge for judge in live if judge.name not in pairs]
    return live, {name: given for name, given in recorded.items() if name not in pairs}


def _no_judge() -> KijunError:
    return KijunError(
        tr("No judge has rated all of these systems."),
        tr(
            "Run `kijun rank` with a judge in kijun.toml, or store verdicts with "
            "`kijun add verdicts`."
        ),
    )


def _ranking(
    workspace: Workspace,
    runs: Collection[Run],
    lined_up: SystemsByCase,
    live: Sequence[Judge],
    rated: Mapping[str, JudgeRatings],
    policies: Mapping[str, Policy],
    named: Collection[str],
) -> Ranking:
    asked = {judge.name: judge for judge in live}
    gating = set() if named else rated.keys() & workspace.config.gate.keys()
    labels = workspace.store.ratings.frame(kind="person", runs=runs, reasons=False)
    bases, ranks = {}, {}
    for name in sorted(rated, key=lambda name: (name not in gating, name)):
        given, policy, judge = rated[name], policies[name], asked.get(name)
        accuracy, sensitivity = (
            measure_live(workspace, judge, policy)
            if judge
            else measure_recorded(workspace, given, policy)
        )
        bases[name] = RankBasis(
            decides=name in gating or not gating,
            accuracy=accuracy,
            sensitivity=sensitivity,
            max_drop=policy.max_drop,
            by_rank=by_rank(given.interpreted()),
            family=family_of(judge.config.model_name if judge else given.judge),
        )
        people = random_labels(workspace, labels, given.criterion_name)
        ranks[name] = lined_up.ranks(_scores(workspace, given), people, bases[name].margin)
    return Ranking(
        cases=len(lined_up.cases),
        other_inputs=lined_up.other_inputs,
        systems=lined_up.facts(),
        judges=ranks,
        basis=bases,
    )


def _scores(workspace: Workspace, given: JudgeRatings) -> dict[int, float]:
    """Each output's score. Under a step criterion, it has one only when all its steps are rated."""
    criterion = given.criterion
    scored = output_scores(given.interpreted(), criterion)
    if criterion.subject != "step":
        return {key: score for key, (score, _) in scored.items()}
    return {
        output.key: scored[output.key][0]
        for output in workspace.store.runs.fetch(scored)
        if scored[output.key][1] == len(steps.numbers(output, criterion.steps))
    }

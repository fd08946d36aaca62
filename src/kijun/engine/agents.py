"""Gathering what the store holds on a run of an agent, or on a run with trials."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from kijun.analysis.agents import Agents
from kijun.analysis.agents.assess import assess, by_output, by_repeat
from kijun.analysis.verdicts import interpret, settle
from kijun.engine.tools import toolkit
from kijun.engine.workspace import Workspace
from kijun.raters import steps, trajectories
from kijun.raters.conduct import conduct
from kijun.raters.tools import Toolkit
from kijun.records.agents import EXPECTED, REPEATS
from kijun.records.criteria import Criterion
from kijun.records.outputs import SYSTEM_ERROR, Output, Run
from kijun.records.ratings import SUBJECT, WHOLE
from kijun.records.trajectories import Conduct, Flag
from kijun.store import Store

_key = pl.col("output")


@dataclass(frozen=True, slots=True)
class _Rated:
    name: str
    criterion: Criterion
    ratings: pl.DataFrame  # interpreted
    by_people: bool = False


def analyse(
    workspace: Workspace,
    run: Run,
    ratings: Mapping[str, pl.DataFrame],
    failing: Mapping[str, Collection[int]],
) -> Agents | None:
    """`ratings` holds each live judge's, and `failing` the outputs that fail each check."""
    if not {"messages", "trial"} & {*run.columns}:
        return None
    store, tools = workspace.store, toolkit(workspace)
    rated = [r for r in _rated(workspace, run, ratings) if r.criterion.subject != "pair"]
    judges = {r.name: r for r in rated if not r.by_people}
    config = tools.config
    if config.unnecessary not in (*judges, *{EXPECTED} & {*run.columns}):
        config = config.model_copy(update={"unnecessary": REPEATS})
    needless = _failed_steps(judges.get(config.unnecessary))

    found, crashed = {}, []
    for output in store.runs.outputs(run) if {"messages", SYSTEM_ERROR} & {*run.columns} else ():
        if output.fields.get(SYSTEM_ERROR):
            crashed.append(output.key)
        if "messages" in output.fields:
            found[output.key] = _conduct(output, tools, needless)
    outputs = store.runs.frame([run]).with_columns(crashed=_key.is_in(crashed))

    verdicts = {}
    for r in rated:  # where names collide, the judge keeps its own
        name = f"{r.name} (labels)" if r.by_people and r.name in judges else r.name
        verdicts[name] = by_output(r.ratings, r.criterion, _subjects(store, run, r.criterion))
    for check, keys in failing.items():
        name = f"{check} (check)" if check in verdicts else check
        verdicts[name] = outputs.select(_key, passed=~_key.is_in(list(keys)))

    def transcript(key: int) -> str:
        return steps.transcript(next(store.runs.fetch([key])), width=120, lines=30)

    scores = {name: by_repeat(judge.ratings) for name, judge in judges.items()}
    return assess(outputs, found, verdicts, scores, config, transcript)


def _rated(workspace: Workspace, run: Run, live: Mapping[str, pl.DataFrame]) -> Iterator[_Rated]:
    """People's labels, then judges' verdicts. A criterion that the config lacks is pass or fail."""
    config, stored = workspace.config, workspace.store.ratings

    def criterion_of(ratings: pl.DataFrame) -> Criterion:
        return config.criteria.get(ratings["criterion"][0], Criterion(question=""))

    labels = stored.frame(kind="person", runs=[run], reasons=False)
    for given in labels.partition_by("criterion"):
        criterion = criterion_of(given)
        yield _Rated(given["criterion"][0], criterion, interpret(given, criterion), by_people=True)
    recorded = stored.frame(kind="recorded", runs=[run], reasons=False)
    several = pl.col("criterion").n_unique().over("rater") > 1
    name = pl.when(several).then(pl.format("{} ({})", "rater", "criterion")).otherwise("rater")
    for given in (*live.values(), *recorded.with_columns(rater=name).partition_by("rater")):
        if given.height:
            judge, criterion = given["rater"][0], criterion_of(given)
            yield _Rated(judge, criterion, interpret(given, criterion, config.judges.get(judge)))


def _subjects(store: Store, run: Run, criterion: Criterion) -> pl.DataFrame:
    if criterion.subject == "output":
        return store.runs.frame([run]).select(_key, step=pl.lit(WHOLE, pl.Int64))
    every = store.runs.outputs(run)
    rows = [(o.key, step) for o in every for step in steps.numbers(o, criterion.steps)]
    return pl.DataFrame(rows, dict.fromkeys(SUBJECT, pl.Int64), orient="row")


def _failed_steps(judge: _Rated | None) -> dict[int, set[int]] | None:
    if judge is None:
        return None
    failed = defaultdict(set)
    verdicts = settle(judge.ratings, judge.criterion).filter(~pl.col("passed"))
    for key, step in verdicts.select("output", "step").iter_rows():
        failed[key].add(step)
    return failed


def _conduct(output: Output, tools: Toolkit, needless: dict[int, set[int]] | None) -> Conduct:
    """`needless` holds the steps that a judge failed, where a judge says what is unnecessary."""
    found = conduct(output, tools)
    if needless is None:
        return found
    flags = [
        Flag(call.step, call.tool)
        for call in trajectories.read(output).calls
        if call.step in needless[output.key] and not tools.ignores(call.tool)
    ]
    return replace(found, unnecessary_calls=flags)

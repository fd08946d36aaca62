"""`improve`: propose a better rubric from the disagreements, test it, and save it."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from kijun.core.git_guard import guard_proposal
from kijun.core.judges.judge import Judge
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import labelled_with_anchors, labels_for, record_tuning
from kijun.features.improve.analysis import HeldOut, Improvement
from kijun.features.improve.rewriting import LabelHalf, RubricWriter, ScoredVersion
from kijun.files.destinations import require_writable
from kijun.files.project import json_lines, validated, write_whole
from kijun.i18n import tr
from kijun.providers import provider_class
from kijun.records.base import digest
from kijun.records.calls import BudgetSpent, Example
from kijun.records.judges import JudgeConfig
from kijun.stats.estimate import Rate
from kijun.stats.rates import rate
from kijun.store.documents import DocumentKind

FEWEST = 6  # cases in each half: no sign test can show a gain on fewer
_USES = DocumentKind("held-out use", HeldOut)
# What suits a verdict is too little for a rubric.
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "inferenceConfig")
_WRITER_TOKENS = 16_000  # where a provider requires a limit, towards which thinking counts too


def improve(
    workspace: Workspace,
    judge: str,
    *,
    runs: Collection[str] = (),
    model: str | None = None,
    rounds: int = 2,
    allow_production: str | None = None,
) -> Improvement:
    """Have a model propose a clearer rubric and a few examples, and test them on held-out labels.

    Up to `rounds` proposals are tuned on half of the labelled cases. The best is compared with the
    current rubric on the other half, and written to a new file. `model` writes the proposals; by
    default the judge's own does. A proposal that was tuned on production text is refused and
    shown, with the code to give as `allow_production` once a person has read it.
    """
    if rounds < 1:
        raise KijunError(tr("There would be no proposal."), tr("Give `rounds` as 1 or more."))
    current = _model_judge(workspace, judge)
    writing = _writer_config(current.config, model)
    tuning, held = _halves(workspace, current, runs)
    store, criterion = workspace.store, current.criterion_name
    labels = tuning.labelled.people.select("output", "step", "label").rows()
    occasion = store.occasions.fresh("improve", digest([workspace.rater(current), model, labels]))
    require_writable(workspace.root / "evals/proposal")
    with Runner(workspace) as runner:
        each_round = [tuning.tasks[0], *tuning.tasks]  # the first stands for the writer's call
        most = [*tuning.tasks, *each_round * rounds, *held.tasks, *held.tasks]
        runner.plan(TaskGroup(current, occasion, most))
        try:
            tried = _tune(RubricWriter(runner, writing, tuning, occasion), current, held, rounds)
            proposed = max(tried[1:], key=_right).judge if tried[1:] else None
            tested = held.score(runner, occasion, [current, proposed]) if proposed else []
        except BudgetSpent:
            runner.cut_short = True
            return runner.with_usage(Improvement(judge=judge, rubric=current.rubric))
    held_out, files = None, dict[str, str]()
    if proposed:
        guard_proposal(workspace, proposed, (t.output for t in tuning.tasks), allow_production)
        before, after = tested
        uses = len(store.documents.newest(_USES, f"criterion {criterion}", limit=None)) + 1
        held_out = HeldOut.of(before.rows, after.rows, before.figures, after.figures, uses)
        unseen = {task.output.key for task in held.tasks}
        record_tuning(workspace, current, proposed, set(tuning.labelled.keys) - unseen)
        files = _write_proposal(workspace.root, judge, proposed.rubric, proposed.examples)
        store.documents.save(_USES, f"criterion {criterion}", held_out)
    store.occasions.finish(occasion)
    report = Improvement(
        judge=judge,
        rubric=current.rubric,
        proposed_rubric=proposed.rubric if proposed else None,
        tuning=[_agreement(scored) for scored in tried],
        held_out=held_out,
        files=files,
    )
    return runner.with_usage(report)


def _tune(
    writer: RubricWriter, current: Judge, held: LabelHalf, rounds: int
) -> list[ScoredVersion]:
    """The current judge, then each proposal. Each learns from the errors of the best so far."""
    at_the_end = TaskGroup(current, writer.occasion, held.tasks)
    score = partial(writer.tuning.score, writer.runner, writer.occasion, then=[at_the_end])
    tried = score([current])
    for number in range(rounds):
        best = max(tried, key=_right)
        if best.rows["right"].all():
            break
        tried += score([writer.propose(current, best, number)])
    return tried


def _right(scored: ScoredVersion) -> int:
    return int(scored.rows["right"].sum())


def _agreement(scored: ScoredVersion) -> Rate:
    return rate(_right(scored), scored.rows.height)


def _model_judge(workspace: Workspace, name: str) -> Judge:
    [judge] = workspace.pick_judges([name])
    if judge.config.panel:
        raise KijunError(
            tr("The judge {name} is a panel, so it has no rubric to improve.", name=name),
            tr("Improve one of its members: {names}.", names=", ".join(judge.config.panel)),
        )
    if judge.kind != "model":
        raise KijunError(
            tr("The judge {name} is a function, so it has no rubric to improve.", name=name),
            tr(
                "`kijun calibrate --judge {name}` lists the rows on which it disagrees with "
                "people.",
                name=name,
            ),
        )
    return judge


def _writer_config(config: JudgeConfig, model: str | None) -> JudgeConfig:
    """The writer's settings. A model of the judge's provider uses the judge's address and key."""
    if model in (None, config.model):
        unfit = (*_LIMITS, "response_format", "stop")
        params = {name: value for name, value in config.params.items() if name not in unfit}
        return _with_room(
            config.model_copy(update={"params": params}), config.params.get("max_tokens")
        )
    access = {"base_url", "api_key_env", "structured", "timeout", "retries"}
    same = f"{model}".startswith(f"{config.provider}/")
    given = {"model": model, **config.model_dump(include=access if same else set())}
    writer = validated(JudgeConfig, given, "--model", tr("Write it as in kijun.toml: openai/NAME."))
    return _with_room(writer)


def _with_room(writer: JudgeConfig, judges_limit: object = None) -> JudgeConfig:
    """The writer, with room to think and write. An unknown provider is refused, before any call."""
    if "max_tokens" not in provider_class(writer.provider).params_for(writer):
        return writer
    limit = max(_WRITER_TOKENS, judges_limit if isinstance(judges_limit, int) else 0)
    return writer.model_copy(update={"params": writer.params | {"max_tokens": limit}})


def _halves(
    workspace: Workspace, judge: Judge, names: Collection[str]
) -> tuple[LabelHalf, LabelHalf]:
    """The labelled cases, split into those to tune on and those to hold out."""
    runs = workspace.rated_runs("person", names)
    labelled = (labels_for if names else labelled_with_anchors)(workspace, judge, runs)
    labelled.require_visible(runs)
    tuning, held = LabelHalf.both(workspace, labelled)
    if min(tuning.cases, held.cases) < FEWEST:
        raise KijunError(
            tr(
                "The labels for {criterion} give {tuning} cases to tune on and {held} to hold out, "
                "and each half needs {fewest}.",
                criterion=judge.criterion_name,
                tuning=tuning.cases,
                held=held.cases,
                fewest=FEWEST,
            ),
            tr("Label more cases, with `kijun serve` or `kijun add labels`. Aim for a hundred."),
        )
    return tuning, held


def _write_proposal(
    root: Path, judge: str, rubric: str, examples: Sequence[Example]
) -> dict[str, str]:
    """Write a proposal to new files. Return their paths, by the config key that names each."""
    name = re.sub(r"[^\w-]+", "-", judge)
    stems = (f"evals/{name}.proposed-{number}" for number in count(1))
    stem = next(stem for stem in stems if not any(root.glob(f"{stem}.*")))
    paths, texts = {"rubric": f"{stem}.md"}, [rubric + "\n"]
    if examples:
        rows = (e.shown | {"label": e.label, "reason": e.reason} for e in examples)
        paths["examples"] = f"{stem}.jsonl"
        texts.append(json_lines(rows))
    write_whole({root / path: text for path, text in zip(paths.values(), texts, strict=True)})
    return paths

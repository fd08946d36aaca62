"""What reports advise about a judge: what limits it, and the ways forward."""

import shlex
from collections.abc import Collection, Iterator, Mapping

from kijun.features.calibrate.analysis.acceptance import Class
from kijun.features.calibrate.analysis.judge import JudgeCalibration
from kijun.i18n import sentences, tr, trn
from kijun.render import toml
from kijun.render.blocks import Block, Code, Text, details
from kijun.render.figures import listed, tolerance

_WORTH_A_PANEL = 0.05  # in kappa
_LIMITED_BY = {
    "judge": tr("The judge is the limit: a second person does better, beyond chance."),
    "labels": tr(
        "The labels are the limit: the judge agrees with them as well as a second person does."
    ),
    "rubric": tr("The rubric is the limit: people who follow it barely agree with each other."),
}


def advice_blocks(
    name: str, judge: JudgeCalibration, in_project: bool, *, alone: bool = True
) -> Iterator[Block]:
    """What limits a refused judge, and the tightest policy that it meets.

    A short report keeps the policy only for a judge that is `alone` in it.
    """
    if judge.limited_by:
        yield Text(_LIMITED_BY[judge.limited_by], "warn")
    elif judge.verdict == "recalibrate" and judge.second_opinions:
        unknown = tr("These labels cannot say whether the limit is the judge or the labels.")
        yield Text(sentences(unknown, second_opinions_step(judge, in_project)), detail=not alone)
    yield from details(_tightest_policy(name, judge), when=not alone)


def _tightest_policy(name: str, judge: JudgeCalibration) -> Iterator[Block]:
    if tightest := judge.tightest:
        yield Code(
            tr("The tightest policy that this judge meets"),
            toml.table("gate", name, tightest.policy),
        )
        cases = trn("{n:,} case", "{n:,} cases", tightest.cases)
        if tightest.max_drop is None:
            yield Text(tr("With it, {cases} are too few to catch any drop.", cases=cases))
        else:
            yield Text(
                tr(
                    "With it, a suite of {cases} catches a true drop of {drop} or more in a "
                    "release that rewrites every answer (`max_drop = {max_drop:g}`).",
                    cases=cases,
                    drop=tolerance(tightest.max_drop, "points"),
                    max_drop=tightest.max_drop,
                )
            )


def little_gain(
    panel: str, kappas: Mapping[str, float | None], alone: Collection[str]
) -> str | None:
    """Say so, if a panel's kappa is hardly above that of the best of the judges `alone`."""
    known = {name: kappa for name in alone if (kappa := kappas.get(name)) is not None}
    best, together = max(known, key=known.__getitem__, default=None), kappas[panel]
    if best is None or together is None or together >= known[best] + _WORTH_A_PANEL:
        return None
    return tr(
        "The panel `{panel}` gains little or nothing for its extra calls: its kappa is "
        "{together:.2f}, and `{best}` alone has {alone:.2f}.",
        panel=panel,
        together=together,
        best=best,
        alone=known[best],
    )


def second_opinions_step(judge: JudgeCalibration, in_project: bool) -> str:
    """How to get the second opinions that the judge lacks."""
    wanted = judge.second_opinions
    assert wanted
    enough = trn(
        "About {n:,} more second opinion would tell.",
        "About {n:,} more second opinions would tell.",
        wanted.needed,
    )
    if not wanted.waiting:
        return sentences(enough, tr("Have two people label each of that many new rows."))
    size = min(wanted.needed, wanted.waiting)
    if not (in_project and wanted.run):
        how = tr(
            "Have someone else label {size:,} of the labelled rows, drawn at random and with no "
            "verdict in sight, in another --human column.",
            size=size,
        )
        return sentences(enough, how)
    command = ["kijun", "sheet", wanted.run, f"{judge.criterion}-second.xlsx", "--queue", "second"]
    command += ["--size", str(size), "--criterion", judge.criterion or ""]
    how = tr(
        "Have someone else label the {size:,} that are queued, with `kijun serve` or `{command}`.",
        size=size,
        command=shlex.join(command),
    )
    return sentences(enough, how)


def person_step(name: str, judge: JudgeCalibration, in_project: bool) -> str:
    """How to hold a judge to a second person."""
    if not in_project or judge.kind == "recorded":
        return tr("Hold `{name}` to a second person: add `--standard person`.", name=name)
    return tr(
        'Hold `{name}` to a second person: write `standard = "person"` under [gate.{name}] in '
        "kijun.toml, then calibrate again.",
        name=name,
    )


def most_in_need(judges: Mapping[str, JudgeCalibration]) -> str | None:
    """The judge that lacks the most labels. Where all must be accepted, it sets the target."""
    lacking = {n: sum(j.needed.values()) for n, j in judges.items() if j.verdict == "need_labels"}
    return max(lacking, key=lacking.__getitem__, default=None)


def labels_wanted(judge: JudgeCalibration) -> str:
    """The labels that the judge still needs, as in "9 more failures and 2 more passes"."""
    return _labels(judge.needed) if judge.needed else tr("more outputs")


def labels_likely(judge: JudgeCalibration) -> str | None:
    """A warning, where the labels wanted are enough only if the judge gets them all right."""
    likely = {limit.needs: limit.likely for limit in judge.limits.values() if limit.at_least}
    if any(n is None for n in likely.values()):
        return tr("That is enough only if it gets them all right: it errs right at its limit.")
    more = {label: n for label, n in likely.items() if n and n > judge.needed.get(label, n)}
    if not more:
        return None
    return tr("If it goes on erring as it has, that will take {labels}.", labels=_labels(more))


def _labels(wanted: Mapping[Class, int]) -> str:
    def more(label: Class, n: int) -> str:
        if label == "fail":
            return trn("{n:,} more failure", "{n:,} more failures", n)
        if label == "pass":
            return trn("{n:,} more pass", "{n:,} more passes", n)
        return trn("{n:,} more label", "{n:,} more labels", n)

    return listed([more(label, n) for label, n in wanted.items()])


def threshold_to_try(judge: JudgeCalibration) -> str | None:
    """A threshold worth trying, unless the judge is not what needs to change."""
    if judge.even_threshold is None or judge.limited_by in ("labels", "rubric"):
        return None
    return tr(
        "With a threshold of {score}, it would pass as many as a person does.",
        score=judge.even_threshold,
    )


def step_before_gating(judge: JudgeCalibration, in_project: bool) -> str | None:
    """What an accepted judge still needs before it can gate: a project, or to be a live one."""
    if not in_project:
        return tr("To lock the judge and gate releases on it, start a project with `kijun init`.")
    if judge.kind == "recorded":
        return tr("A recorded judge cannot gate. Add it to kijun.toml as a model or a function.")
    return None

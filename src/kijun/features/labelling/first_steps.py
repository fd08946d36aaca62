"""The steps from a new project to its first gate, and how far this project has come."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from kijun.features.labelling.calibrations import JudgeSummary
from kijun.features.labelling.judge_history import locked_judges
from kijun.features.labelling.labelling import Labelling
from kijun.i18n import tr

_ADD_OUTPUTS = "kijun add outputs FILE --run first"  # not translated: a command


@dataclass(frozen=True, slots=True)
class FirstStep:
    """One step, and how to take it."""

    title: str
    done: bool
    how: str
    command: str | None = None
    needs_labels: bool = False


def first_steps(labelling: Labelling, judges: Sequence[JudgeSummary]) -> list[FirstStep]:
    """The steps of a project that has gated nothing yet. A lock vouches for all before it."""
    workspace, live = labelling.workspace, [judge for judge in judges if judge.live]
    gating = [judge for judge in live if judge.name in workspace.config.gate]
    locked = any(not judge.provisional for judge in locked_judges(workspace).values())
    deciding = gating or live
    runs = [run for run in labelling.cache.runs if run.role in ("added", "file")]
    unaccepted = next((judge for judge in deciding if judge.verdict != "accepted"), None)
    return [
        FirstStep(
            tr("Add outputs"),
            locked or bool(runs),
            tr("Store a file of your system's outputs. Put its path in place of `FILE`."),
            _ADD_OUTPUTS,
        ),
        FirstStep(
            tr("Set up a judge"),
            locked or bool(live),
            tr(
                "In `kijun.toml`, write a `question` under `[criteria.NAME]`, and a `model` or a "
                "`call` under `[judges.NAME]`."
            ),
        ),
        FirstStep(
            tr("Label some outputs"),
            locked or labelling.cache.labels.height > 0,
            tr("People's labels are what the judge is measured against."),
            needs_labels=True,
        ),
        _calibration(unaccepted, done=locked or (bool(deciding) and unaccepted is None)),
        FirstStep(
            tr("Let the judge gate releases"),
            locked or bool(gating),
            tr("Add the line `[gate.{name}]` to `kijun.toml`.", name=live[0].name if live else ""),
        ),
        FirstStep(
            tr("Lock the judge and a baseline"),
            locked,
            tr("The baseline holds the outputs of the version that is released now."),
            f"kijun lock --baseline {shlex.quote(runs[-1].name) if runs else 'RUN'}",
        ),
        FirstStep(
            tr("Gate a release"),
            False,
            tr("Put the path of the next version's outputs in place of `FILE`."),
            "kijun gate FILE",
        ),
    ]


def _calibration(judge: JudgeSummary | None, done: bool) -> FirstStep:
    title = tr("Measure the judge against people")
    if judge and judge.found and judge.verdict == "need_labels":
        return FirstStep(title, done, judge.found.reasons[0], needs_labels=True)
    if judge and judge.verdict == "recalibrate":
        how = tr(
            "`{name}` is outside its limits. Read where it errs, improve it, and calibrate again.",
            name=judge.name,
        )
    else:
        how = tr("This asks the judge about the outputs that people have labelled.")
    return FirstStep(title, done, how, "kijun calibrate")

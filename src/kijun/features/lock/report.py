"""The report of `lock`: the evidence on each gating judge, and what the suite can show."""

import math
import shlex
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import computed_field

from kijun.features.calibrate import (
    EXIT_CODES,
    REWRITE_DISCORDANCE,
    JudgeCalibration,
    Verdict,
    evidence_blocks,
    labels_wanted,
    most_in_need,
    person_step,
    second_opinions_step,
    worst_verdict,
)
from kijun.features.gate import MAX_TRIALS, Sensitivity, levels_at, margin_for
from kijun.features.probe import Bias, Planted, Repeats, kinds_in_words, planted_blocks, unquoted
from kijun.i18n import Translated, sentences, tr, trn
from kijun.records.criteria import ErrorKind
from kijun.records.lock import PROVISIONAL, UNLABELLED
from kijun.render.blocks import Badge, Block, Heading, Headline, Next, Table, Text, details
from kijun.render.figures import listed, tolerance, with_commas
from kijun.render.report import RESUME, Part, Report
from kijun.render.terms import VERDICTS
from kijun.stats.paired import cases_needed, margin_supported, pass_chance
from kijun.stats.trials_needed import baseline_trials

# The variance of a case's verdict between trials, until it is measured. Public data has up to 0.2.
USUAL_TRIAL_NOISE = 0.18
MOST_TRIALS = 16  # of a baseline: more would add little to a candidate's 8
_CUT_SHORT = Badge(tr("cut short"), "warn")


class Acceptance(Part):
    """The evidence on one judge.

    A kind of evidence is None where an earlier one refused the judge, or calls ran out.
    """

    anchors: int
    calibration: JudgeCalibration | None = None
    repeats: Repeats | None = None
    on_anchors: list[Translated] = []  # how it is shown to be outside its policy there
    bias: Bias | None = None
    planted: Planted = {}  # shown, and never part of the verdict: people's labels decide that

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.calibration and self.calibration.verdict != "accepted":
            return self.calibration.verdict
        if self.reasons:
            return "recalibrate"
        return "accepted" if self.bias else "need_labels"

    @property
    def reasons(self) -> list[str]:
        """Why the judge is refused."""
        if self.calibration and self.calibration.verdict != "accepted":
            return self.calibration.reasons
        found = (reason for part in (self.repeats, self.bias) if part for reason in part.reasons())
        return [
            *found,
            *(tr("On the anchors: {reason}", reason=reason) for reason in self.on_anchors),
        ]

    def unquoted(self) -> Self:
        """Without users' texts, which may be production's and outlast its retention here."""
        figures = self.calibration and self.calibration.model_copy(update={"disagreements": []})
        bias = self.bias and self.bias.unquoted()
        planted = unquoted(self.planted)
        return self.model_copy(update={"calibration": figures, "bias": bias, "planted": planted})

    def blocks(self, name: str, alone: bool) -> Iterator[Block]:
        yield Heading(
            name, VERDICTS[self.verdict].badge if self.reasons or self.bias else _CUT_SHORT
        )
        if self.reasons:
            yield Text(sentences(*self.reasons))
        if self.calibration:
            yield from evidence_blocks(self.calibration, tables=alone)
        for part in (self.repeats, self.bias):
            if part:
                yield from details(part.blocks(), when=not (alone and part.reasons()))
        yield from details(planted_blocks(self.planted, examples=0))


class FrozenJudge(Part):
    """What a provisional lock can tell of a judge with no label."""

    anchors: int
    repeats: Repeats
    planted: Planted = {}

    def unquoted(self) -> Self:
        return self.model_copy(update={"planted": unquoted(self.planted)})

    def blocks(self, name: str, alone: bool) -> Iterator[Block]:
        yield Heading(name, Badge(tr("not accepted"), "warn"))
        yield from (Text(reason, "warn") for reason in self.repeats.reasons(name))
        yield from details(planted_blocks(self.planted, examples=0), when=not alone)


class SuitePower(Part):
    """What a baseline of this size can show of a harmless release that rewrites every answer."""

    max_drop: float
    sensitivity: Sensitivity | None = None
    discordance: float = REWRITE_DISCORDANCE
    harmless_passes: float
    margin_supported: float | None  # the smallest `max_drop` that it meets four times in five
    cases_to_add: int  # for it to meet `max_drop` that often
    cases_to_add_if_exact: int = 0  # the same, under a judge that sees all of a drop
    trials: int = 1  # that the baseline has
    trials_needed: int = 1  # for `gate --system` to pass harmless releases on few trials
    trial_noise: float | None = None  # measured once it has two
    enough_with_trials: bool = True  # or else even that many pass under 90% of them

    @classmethod
    def of(
        cls, cases: int, max_drop: float, sensitivity: Sensitivity, trials: int, noise: float | None
    ) -> Self:
        def to_add(margin: float) -> int:
            return max(0, math.ceil(cases_needed(REWRITE_DISCORDANCE, margin)) - cases)

        margin = margin_for(max_drop, sensitivity)
        needed, chance = baseline_trials(
            USUAL_TRIAL_NOISE if noise is None else noise,
            margin,
            cases,
            levels_at(1)[0],
            MAX_TRIALS,
            MOST_TRIALS,
        )
        return cls(
            trials=trials,
            trials_needed=needed,
            trial_noise=noise,
            enough_with_trials=chance >= 0.9,
            max_drop=max_drop,
            sensitivity=sensitivity,
            harmless_passes=pass_chance(REWRITE_DISCORDANCE, margin, cases),
            margin_supported=margin_supported(REWRITE_DISCORDANCE, cases, sensitivity.share),
            cases_to_add=to_add(margin),
            cases_to_add_if_exact=to_add(max_drop),
        )

    def blocks(self, name: str) -> Iterator[Block]:
        if self.sensitivity:
            yield Text(self.sensitivity.sentence(name, self.max_drop), detail=True)
        if self.trials == 1 or not self.trial_noise:
            yield self._with_one_trial(name)
        if self.trials < self.trials_needed or self.trials > 1:
            yield self._with_more_trials(name)

    def _with_more_trials(self, name: str) -> Text:
        values = {"name": name, "needed": self.trials_needed, "trials": self.trials}
        if self.trials >= self.trials_needed:
            advice = tr(
                "Under `{name}`, the baseline has enough trials of each case: {trials:,}, "
                "where this suite needs {needed:,}.",
                **values,
            )
        else:
            advice = tr(
                "If the system's answers vary, this suite needs {needed:,} trials of the baseline "
                "under `{name}`, and has {trials:,}. `kijun lock --keep-judges --system NAME` "
                "makes them.",
                **values,
            )
        short = tr("Even so, over a tenth of harmless releases would be held. Add cases too.")
        enough = self.enough_with_trials and self.trials >= self.trials_needed
        return Text(
            sentences(advice, None if self.enough_with_trials else short),
            "plain" if enough else "warn",
        )

    def _with_one_trial(self, name: str) -> Text:
        parts = [
            tr(
                "Under `{name}`, a harmless release that changes {share} of the verdicts, as a "
                "full rewrite does, would pass {chance:.0%} of the time.",
                name=name,
                share=tolerance(self.discordance),
                chance=self.harmless_passes,
            )
        ]
        if self.cases_to_add:
            parts.append(
                trn(
                    "So a `max_drop` of {drop} is out of this suite's reach. Add {n:,} case to "
                    "pass it 80% of the time.",
                    "So a `max_drop` of {drop} is out of this suite's reach. Add {n:,} cases to "
                    "pass it 80% of the time.",
                    self.cases_to_add,
                    drop=tolerance(self.max_drop, "points"),
                )
            )
        if self.margin_supported:
            parts.append(
                tr(
                    "This suite supports a `max_drop` of {drop:g} or more.",
                    drop=self.margin_supported,
                )
            )
        if saved := self.cases_to_add - self.cases_to_add_if_exact:
            parts.append(
                trn(
                    "A more accurate judge, or more labels to measure it on, would save up to "
                    "{n:,} case.",
                    "A more accurate judge, or more labels to measure it on, would save up to "
                    "{n:,} cases.",
                    saved,
                )
            )
        return Text(sentences(*parts), "warn" if self.cases_to_add else "plain")


class LockReport(Report):
    """Whether each judge was accepted, and what was written if all were."""

    judges: dict[str, Acceptance] = {}
    provisional: bool = False
    frozen: dict[str, FrozenJudge] = {}
    kept: list[str] = []  # judges that stay as an earlier lock accepted them
    not_tested: int = 0  # judges that were spared their calls, since another has no label
    baseline: str
    run: str = ""  # its name in the store
    cases: int
    unchecked: bool = False  # it is provisional, and no check blocks
    power: dict[str, SuitePower] = {}
    failing_checks: list[str] = []  # blocking ones, on the baseline itself
    no_high_risk: list[str] = []  # judges whose high-risk slice holds none of its cases
    uncaught: list[ErrorKind] = []  # planted errors that no judge or blocking check catches
    amendments: list[Translated] = []
    best_forgotten: dict[str, str] = {}  # each changed judge's earlier best baseline
    files: list[str] = []  # none unless every judge was accepted

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict | Literal["provisional"]:
        return "provisional" if self.provisional and self.files else self._verdict

    @property
    def _verdict(self) -> Verdict:
        found = worst_verdict(judge.verdict for judge in self.judges.values())
        return "need_labels" if self.cut_short and found == "accepted" else found

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self._verdict]

    def blocks(self) -> Iterator[Block]:
        badge = Badge(tr("locked"), "good") if self.files else VERDICTS[self._verdict].badge
        if self.verdict == "provisional":
            yield Headline(self._headline(), Badge(tr("Provisional"), "warn"))
            yield Text(PROVISIONAL, "warn")
        elif self.cut_short and not any(judge.reasons for judge in self.judges.values()):
            yield Headline(self._headline(), _CUT_SHORT)
        else:
            yield Headline(self._headline(), badge)
        for name, judge in self._tested.items():
            yield from judge.blocks(name, alone=len(self._tested) == 1)
        if self.files:
            yield from self._suite()
        yield Next(self._next())

    @property
    def _tested(self) -> dict[str, Acceptance | FrozenJudge]:
        return {**self.judges, **self.frozen}

    def _suite(self) -> Iterator[Block]:
        if self.power or self.failing_checks or self.uncaught or self.unchecked:
            yield Heading(tr("The baseline"))
        if self.unchecked:
            yield Text(
                tr("No check can block, so every release will go to people. Add one in [checks]."),
                "warn",
            )
        for name, power in self.power.items():
            yield from power.blocks(name)
        for check in self.failing_checks:
            yield Text(
                tr("The baseline fails `{check}`, so the gate would block it.", check=check), "warn"
            )
        if self.uncaught:
            kinds = kinds_in_words(self.uncaught)
            yield Text(
                tr(
                    "Nothing in this gate is shown to catch these planted errors: {kinds}. If they "
                    "matter, add a criterion or a check for them.",
                    kinds=kinds,
                ),
                "warn",
            )
        for name in self.no_high_risk:
            yield Text(
                tr("`gate.{name}.high_risk` matches no case of the baseline.", name=name), "warn"
            )
        for name, run in self.best_forgotten.items():
            yield Text(
                tr(
                    "`{name}` has changed, so its best level is reset. Candidates are no longer "
                    "compared with {run}, the best baseline so far.",
                    name=name,
                    run=run,
                ),
                "warn",
            )
        if self.amendments:
            yield Table([tr("Amended, which every gate will show")], [[a] for a in self.amendments])

    def _headline(self) -> str:
        if self.files:
            judges = [
                trn(
                    "`{name}` on {n:,} anchor",
                    "`{name}` on {n:,} anchors",
                    judge.anchors,
                    name=name,
                )
                for name, judge in self._tested.items()
            ] + [tr("`{name}` as it was", name=name) for name in self.kept]
            values = {"run": self.baseline, "cases": trn("{n:,} case", "{n:,} cases", self.cases)}
            if not judges:
                return tr("Locked {run} as the baseline ({cases}).", **values)
            return tr(
                "Locked {judges}, and {run} as the baseline ({cases}).",
                judges=with_commas(judges),
                **values,
            )
        for name, judge in self.judges.items():
            if judge.verdict == self.verdict and judge.reasons:
                return tr("Nothing was locked, because `{name}` is not accepted.", name=name)
        return tr("Nothing was locked: `--max-calls` ended the evidence early.")

    def _next(self) -> str:
        if self.verdict == "provisional":
            return tr(
                "Commit {files}. Then run `kijun gate CANDIDATE` in CI, and `kijun monitor "
                "TRAFFIC` on production. Label with `kijun serve`, or with `kijun add labels FILE "
                "--run {run}`.",
                files=listed(self.files),
                run=shlex.quote(self.run),
            )
        if UNLABELLED in self.files:
            return tr(
                "Commit {files}, and the removal of {unlabelled}. Then run `kijun gate CANDIDATE` "
                "in CI.",
                files=listed([path for path in self.files if path != UNLABELLED]),
                unlabelled=UNLABELLED,
            )
        if self.files:
            return tr(
                "Commit {files}. Then run `kijun gate CANDIDATE` in CI.", files=listed(self.files)
            )
        for name, judge in self.judges.items():
            found = judge.calibration
            if found and found.limited_by == "labels" and found.standard == "limits":
                return person_step(name, found, in_project=True)
            if found and self.verdict == "need_labels" and found.second_opinions:
                return second_opinions_step(found, in_project=True)
        if self.verdict == "recalibrate":
            return tr("Improve the judge (`kijun improve` can propose a rubric), then lock again.")
        measured = {name: j.calibration for name, j in self.judges.items() if j.calibration}
        if neediest := most_in_need(measured):
            label = tr(
                "Label {labels}, with `kijun serve` or `kijun add labels`, then lock again.",
                labels=labels_wanted(measured[neediest]),
            )
            return sentences(label, self._other_way(neediest))
        return RESUME

    def _other_way(self, name: str) -> str | None:
        """How to lock with no more labels for this judge, if there is a way."""
        judges = self.judges.values()
        if self.not_tested or any(judge.verdict == "accepted" for judge in judges):
            return tr(
                "Or remove `[gate.{name}]` from kijun.toml, so that `{name}` is only observed.",
                name=name,
            )
        if any(judge.calibration and judge.calibration.labelled for judge in judges):
            return None
        return tr("To gate before you have labels, add `--provisional`.")

"""Asking a judge as little as will settle a release.

Anchors are scored once, and again only while there is a doubt. Changed cases are scored in random
order until the rest could hardly alter the outcome. Repeats are spent only on an undecided release
and on new high-risk failures. Every new case is scored.
A cache would hide drift, so all of it is asked afresh, but for the baseline outside the control.

`rounds` compares the candidate as it stands, and may be run again on more trials. `last_rounds`
asks what only the final candidate needs.
"""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.lock_changes import contract_changes, served
from kijun.core.ratings.scoring import require_working
from kijun.core.ratings.verdicts import interpret
from kijun.core.runner.runner import NO_OCCASION, Rounds, Runner, TaskGroup
from kijun.features.calibrate import AnchorSet
from kijun.features.gate.analysis.cases import PairedCase, SubjectScores, by_rank
from kijun.features.gate.analysis.change import (
    Look,
    ScoreChange,
    control_may_settle,
    limits_for,
    repeats_help,
)
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.hidden_drops import may_hide_a_drop, slice_changes
from kijun.features.gate.analysis.judge_status import AnchorDrift, LockStatus, Stability
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.features.gate.best_baseline import BestRounds
from kijun.features.gate.control import Control
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import MatchedCase, rated_keys
from kijun.features.gate.required import RequiredCases
from kijun.features.gate.style_shift import most_tasks
from kijun.records.base import digest
from kijun.records.lock import ANCHOR_REPEATS, Anchor, LockedJudge, Review, Ruling
from kijun.records.outputs import Output
from kijun.stats.paired import next_round

REPEATS = 3
ASKED_TWICE = 30  # anchors that show, in the first round, whether repeats still agree
SMALL_SCREEN = 40  # anchors that are enough where the judge has no case to decide
_PAGE = 100  # cases that are read at a time, to be asked ahead


class JudgeRounds:
    """One judge's part in a gate. `locked` and `anchors` are empty for one that is observed."""

    def __init__(
        self,
        judge: Judge,
        paired: PairedRuns,
        locked: LockedJudge | None,
        anchors: AnchorSet,
        tests: int,
        reviews: Sequence[Review],
        best: BestRounds | None = None,
        look: Look = "in_rounds",
    ) -> None:
        workspace = self._workspace = paired.workspace
        self.judge, self.paired, self.gates = judge, paired, judge.name in workspace.config.gate
        self._locked, self._tests = locked, tests
        self._ruled = {key for r in reviews if isinstance(r, Ruling) for key in (r.output, r.seen)}
        self._changes = contract_changes(judge, locked) if self.gates else []
        self._anchors = AnchorSet([]) if self._changes else anchors
        self._provisional = bool(locked and locked.provisional)
        self._sensitivity = (
            Sensitivity.of(locked.evidence, judge.criterion)
            if locked and not (self._changes or self._provisional)
            else None
        )
        self._anchor_scores = 0  # how many every anchor has had
        self._repeats = 1
        self._best = None if self._changes else best
        self._required = RequiredCases(paired)
        self._risky = [case for case in paired.changed if case.high_risk]  # none is skipped
        self._scored: dict[str, PairedCase] = {}
        self._waiting = [case for case in paired.changed if not case.high_risk]
        self._topic = digest([workspace.rater(judge), [r.key for r in paired.runs], anchors.keys])
        self.occasion = NO_OCCASION  # until the rounds start
        self._control = Control.of(locked.baseline if locked and not self._changes else {}, paired)
        # No trial is added for a judge that cannot vouch, so it saves no level for later ones.
        self._look: Look = "in_rounds" if self._provisional else look

    def follow(self, earlier: "JudgeRounds") -> None:
        """Go on from the rounds on fewer trials, whose answers and control still count."""
        self.occasion, self._control = earlier.occasion, earlier._control
        self._anchor_scores = earlier._anchor_scores

    def _open_occasion(self) -> int:
        """Resume an interrupted gate, or start again if the anchors do not show the same judge.

        The anchors must show it both then and now, so they are asked again, and so is whatever
        went unanswered.
        """
        store = self._workspace.store
        occasion = store.occasions.fresh("gate", self._topic)
        if (earlier := store.ratings.frame(occasion=occasion)).is_empty():
            return occasion
        if not self._can_resume(occasion, earlier):
            return store.occasions.new("gate", self._topic)
        causes = set(earlier["unanswered"].drop_nulls())
        store.ratings.withdraw({"occasion": [occasion], "output": self._anchors.keys})
        store.ratings.withdraw({"occasion": [occasion], "unanswered": causes})
        return occasion

    @property
    def _in_full(self) -> bool:
        return self._anchor_scores == ANCHOR_REPEATS

    @property
    def _on_several_trials(self) -> bool:
        return isinstance(self._look, int) and self._look > 1

    def at_most(self) -> TaskGroup:
        """All that it might ask."""
        noisy = self._locked and self._locked.flip_rate > 0
        repeated = [c for c in self.paired.changed if self.gates and (noisy or c.high_risk)]
        repeated += [c for c in self.paired.new_cases if self.gates and c.high_risk]
        required = self._required.to_rate if self.gates else []
        repeated += [case for case in required if case.must_pass]
        couples = self.paired.couples(self.paired.changed if self.gates else ())
        tasks = chain(
            self._anchors.tasks(self.judge, range(ANCHOR_REPEATS)),
            *self._tasks([*self.paired.changed, *self.paired.new_cases, *required], [0]),
            self._best.most_tasks(self.paired) if self._best else (),
            *self._tasks(repeated, range(1, REPEATS)),
            most_tasks(self.judge, [(old, new) for _, old, new in couples]),
        )
        return TaskGroup(self.judge, NO_OCCASION, tasks)

    def rounds(self) -> Iterator[TaskGroup]:
        """The tasks of each round. The caller rates one round before it takes the next."""
        self.occasion = self.occasion or self._open_occasion()
        yield from map(self._followed_by, self._rounds())

    def _rounds(self) -> Iterator[TaskGroup]:
        first = [*self._risky, *self.paired.new_cases, *self._draw()]
        decides = first or self._required.to_rate or (self._best and self._best.paired.changed)
        screen = self._first_anchor_tasks() if decides else self._small_screen()
        yield from self._ask(first, [0], screen)
        self._anchor_scores = max(self._anchor_scores, 1 if decides else 0)
        require_working(self._workspace, self.judge, self._ratings())
        while self._anchors.pairs and not self._in_full and self._in_doubt():
            again: list[Iterable[Task]] = [self._anchors.tasks(self.judge, [self._anchor_scores])]
            yield self._task_group(again if self._anchor_scores else [*self._first_anchor_tasks()])
            self._anchor_scores += 1
        while True:
            if self._control_wanted(control_may_settle):
                yield from self._grow_control()
            elif self._waiting and (self._ruling_waits() or not self._settled()):
                yield from self._ask(self._draw(), [0])
            else:
                return

    def last_rounds(self) -> Iterator[TaskGroup]:
        """What follows `rounds`, once the candidate will be given no more trials."""
        while self._control_wanted(lambda _: True):
            yield from (self._followed_by(group, last=True) for group in self._grow_control())
        if self._cases_matter():
            yield from self._grow_control(to_all=True)
        if not self.gates or self.evidence().doubts(self.judge.name):
            return
        judged = self._comparison()
        finding = ScoreChange.of(judged).finding
        if finding == "undecided" and self._noisy(judged):
            self._repeats = REPEATS
            yield from self._ask(self.paired.changed, range(1, REPEATS))
        elif self._risky and finding != "worse":
            fell = {c.id for c in judged.cases if c.difference(SubjectScores.majority).low < 0}
            yield from self._ask([c for c in self._risky if c.id in fell], range(1, REPEATS))
        failed = {c.id for c in judged.new_cases if c.high_risk and not c.passes}
        if failed and finding != "worse":
            again = [case for case in self.paired.new_cases if case.id in failed]
            yield from self._ask(again, range(1, REPEATS))
        if (required := self._required.to_rate) and finding != "worse":
            yield self._task_group(self._tasks(required, [0]))
            again = self._required.to_repeat(self._rated(required))
            yield self._task_group(self._tasks(again, range(1, REPEATS)))
        while self._best and (drawn := self._best.draw(judged)):
            yield self._task_group(self._tasks(drawn, [0]))
            self._best.record(drawn, self._rated(drawn))

    def evidence(self) -> Comparison:
        """All that the rounds have shown so far."""
        ratings = self._ratings()
        found: dict[str, object] = {
            "standing": self._lock_status(ratings, self._in_full) if self.gates else None,
            "steadiness": self._stability(ratings),
            "leans": self._locked.leans if self._locked and not self._changes else {},
            "by_rank": by_rank(self._interpret(ratings)),
        }
        if self.gates:
            found |= self._required.evidence(self._interpret(ratings))
        judged = self._comparison()
        best = self._best and self._best.evidence(judged)
        return judged.model_copy(update={**found, "best": best})

    def _ask(
        self,
        cases: Sequence[MatchedCase],
        repeats: Collection[int],
        also: Iterable[Iterable[Task]] = (),
    ) -> Iterator[TaskGroup]:
        yield self._task_group([*also, *self._tasks([*map(self._control.to_rate, cases)], repeats)])
        rated = zip(cases, self.paired.cases(cases, self._rated(cases)), strict=True)
        self._scored |= {case.id: self._control.filled(match, case) for match, case in rated}

    def _followed_by(self, group: TaskGroup, last: bool = False) -> TaskGroup:
        """`group`, with what an undecided release needs next: more cases, then more control.

        A release that needs the `last` rounds, or several trials, is close enough to need it all.
        """
        waiting, grown = [] if last else self._waiting, replace(self._control)
        grown.grow(to_all=last or self._on_several_trials)
        undrawn = {case.id for case in self._waiting}
        drawn = (case for case in self.paired.changed if case.id not in undrawn)
        control = map(grown.to_rate, drawn if self._control.share < 1 else ())
        cases = chain(map(self._control.to_rate, waiting), control)
        pages = iter(lambda: list(islice(cases, _PAGE)), [])
        tasks = (task for page in pages for task in chain(*self._tasks(page, [0])))
        return replace(group, then=[TaskGroup(self.judge, self.occasion, tasks)])

    def _grow_control(self, to_all: bool = False) -> Iterator[TaskGroup]:
        self._control.grow(to_all)
        yield from self._ask([c for c in self.paired.changed if c.id in self._scored], [0])

    @property
    def _reuses(self) -> bool:
        return any(subject.reused for case in self._scored.values() for subject in case.before)

    def _control_wanted(self, would_help: Callable[[Comparison], bool]) -> bool:
        if not self._reuses:
            return False
        judged = self._comparison()
        return would_help(judged) and ScoreChange.of(judged).finding == "undecided"

    def _cases_matter(self) -> bool:
        """Whether more than the mean rests on the baseline's verdicts: a slice, or the style."""
        if not self._reuses:
            return False
        judged = self._comparison()
        if ScoreChange.of(judged).finding == "worse":
            return False
        return any(part.holds for part in slice_changes(judged)) or self._style_moved(judged)

    def _style_moved(self, judged: Comparison) -> bool:
        return any(move.direction for move in self.paired.surface(judged).axes.values())

    def _rated(self, cases: Sequence[MatchedCase]) -> pl.DataFrame:
        keys = rated_keys(cases)
        ratings = self._workspace.store.ratings.frame(occasion=self.occasion, outputs_in=keys)
        return self._interpret(ratings)

    def _small_screen(self) -> Iterator[Iterable[Task]]:
        yield AnchorSet(_shuffled(self._anchors)[:SMALL_SCREEN]).tasks(self.judge, [0])

    def _first_anchor_tasks(self) -> Iterator[Iterable[Task]]:
        return first_anchor_tasks(self.judge, self._anchors)

    def _in_doubt(self) -> bool:
        ratings = self._ratings()
        status = self._lock_status(ratings, in_full=False)
        moved = status.outside_policy or (status.drift and status.drift.doubtful)
        return bool(moved or self._stability(ratings).doubtful)

    def _can_resume(self, occasion: int, ratings: pl.DataFrame) -> bool:
        filled = self._workspace.store.ratings.filled(occasion, self._workspace.rater(self.judge))
        if any(task.slot not in filled for task in chain.from_iterable(self._first_anchor_tasks())):
            return False
        on_anchors = ratings.filter(pl.col("output").is_in(self._anchors.keys))
        parts = self._lock_status(on_anchors, in_full=True), self._stability(on_anchors)
        return not (self._anchors.pairs and any(part.reasons(self.judge.name) for part in parts))

    def _draw(self) -> list[MatchedCase]:
        size = next_round(len(self.paired.changed) - len(self._risky) - len(self._waiting))
        if self._on_several_trials:  # it was too close to stop early
            size = len(self._waiting)
        drawn, self._waiting = self._waiting[:size], self._waiting[size:]
        return drawn

    def _ruling_waits(self) -> bool:
        """Whether people have ruled on a case not yet drawn, which must then not be skipped.

        Rulings have no other say in what is asked, so a new gate gathers the same evidence as the
        one that people ruled on.
        """
        entries = (e for case in self._waiting for e in case.rated) if self._ruled else ()
        return any(entry.digest in self._ruled or entry.seen in self._ruled for entry in entries)

    def _settled(self) -> bool:
        """Whether the remaining cases can be skipped.

        If the style changed, a pass waits for every case, to tell a real gain from one of style.
        """
        judged = self._comparison()
        finding = ScoreChange.of(judged).finding
        if finding == "within" and self.gates:
            if may_hide_a_drop(judged):
                return False
            return not self._style_moved(judged)
        return finding != "undecided"

    def _comparison(self) -> Comparison:
        cases = [self._scored[case.id] for case in self.paired.changed if case.id in self._scored]
        limits = limits_for(
            self.paired.policy, self._tests, self._look, self._sensitivity, self._control.used
        )
        judged = self.paired.comparison(
            cases,
            len(self._waiting),
            limits=limits,
            sensitivity=self._sensitivity,
            decides=self.gates and not self._provisional,
            provisional=self._provisional,
            repeats=self._repeats,
            slices=self.paired.slices(cases),
            new_cases=[self._scored[c.id] for c in self.paired.new_cases if c.id in self._scored],
        )
        if not self._noisy(judged):
            return judged
        look: Look = "before_repeats" if self._repeats == 1 else "after_repeats"
        limits = limits_for(
            self.paired.policy, self._tests, look, self._sensitivity, self._control.used
        )
        return judged.model_copy(update={"limits": limits})

    def _noisy(self, judged: Comparison) -> bool:
        """Whether the judge flips enough for repeats to help, where no trials can be added."""
        if isinstance(self._look, int) or not (self._locked and self._locked.flip_rate):
            return False
        first = [
            case.difference(lambda subject: subject.mean(1)).value or 0 for case in judged.cases
        ]
        subjects = [len(case.after) for case in judged.cases]
        return repeats_help(first, subjects, self._locked.flip_rate)

    def _lock_status(self, ratings: pl.DataFrame, in_full: bool) -> LockStatus:
        judge, locked, anchors = self.judge, self._locked, self._anchors
        if self._changes or locked is None:
            return LockStatus(contract_changes=self._changes)
        today = anchors.verdicts(judge, ratings)
        policy = self.paired.policy
        return LockStatus(
            drift=AnchorDrift.between(locked.verdicts, today, judge.criterion, in_full),
            outside_policy=anchors.outside_policy(self._workspace, judge, policy, ratings),
            served_then=locked.served,
            served_now=served(self._workspace, judge, set(ratings["occasion"])),
            overdue_since=locked.due(policy) if locked.is_due(policy) else None,
        )

    def _stability(self, ratings: pl.DataFrame) -> Stability:
        """Flips are counted on the anchors: cases are repeated for how they first fell."""
        rated, keys = self._interpret(ratings), self._anchors.keys
        repeated = rated.filter(pl.col("output").is_in(keys))
        criterion, disputes = self.judge.criterion, self._anchors.disputes()
        mute = 2 * repeated["unanswered"].count() > repeated.height
        policy = self._locked.held_to(self.paired.policy) if self._locked else self.paired.policy
        return Stability.of(rated, repeated, criterion, policy, disputes, mute)

    def _tasks(
        self, cases: Sequence[MatchedCase], repeats: Collection[int]
    ) -> list[Iterable[Task]]:
        """A case's two sides stay together, so that a provider's prefix cache can serve both."""
        outputs = self.paired.fetch(rated_keys(cases))
        sides = ([outputs.pop(e.key) for e in case.rated if e.key in outputs] for case in cases)
        return [self.judge.tasks(side, repeats) for side in sides]

    def _task_group(self, groups: list[Iterable[Task]]) -> TaskGroup:
        """Shuffled, so that a judge which changes meanwhile touches anchors and cases alike."""
        random.Random(0).shuffle(groups)
        return TaskGroup(self.judge, self.occasion, list(chain.from_iterable(groups)))

    def _ratings(self) -> pl.DataFrame:
        return self._workspace.store.ratings.frame(occasion=self.occasion)

    def _interpret(self, ratings: pl.DataFrame) -> pl.DataFrame:
        """From a judge that gates, a score that makes no label is a failure to answer."""
        rated = interpret(ratings, self.judge.criterion, self.judge.config)
        if not self.gates:
            return rated
        labelled = pl.col("label").is_not_null()
        return rated.with_columns(
            value=pl.when(labelled).then("value"),
            unanswered=pl.coalesce("unanswered", pl.when(~labelled).then(pl.lit("off_scale"))),
        )


def first_anchor_tasks(judge: Judge, anchors: AnchorSet) -> Iterator[Iterable[Task]]:
    """The first round's tasks on each anchor."""
    for place, pair in enumerate(_shuffled(anchors)):
        yield AnchorSet([pair]).tasks(judge, range(2 if place < ASKED_TWICE else 1))


def _shuffled(anchors: AnchorSet) -> list[tuple[Anchor, Output]]:
    return sorted(anchors.pairs, key=lambda pair: digest(pair[0].id))


def run_rounds(runner: Runner, judges: Iterable[Iterator[TaskGroup]]) -> None:
    """Run several judges' rounds side by side, until `--max-calls` ends them."""

    def until_cut_short(rounds: Iterator[TaskGroup]) -> Rounds[None]:
        for group in rounds:
            yield group
            if runner.cut_short:
                return

    runner.side_by_side([*map(until_cut_short, judges)])

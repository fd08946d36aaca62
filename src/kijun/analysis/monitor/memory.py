"""All that `monitor` carries from one period to the next. It does not grow with time."""

from dataclasses import dataclass, field, replace

from kijun.analysis.degenerate import UsualAnswers
from kijun.analysis.monitor.drift import Watch
from kijun.analysis.monitor.trends import Course
from kijun.stats.detector import Stream


@dataclass(frozen=True, slots=True)
class Memory:
    newest: str = ""  # of the periods so far
    slices: tuple[str, ...] | None = None  # those that make the strata
    judges: dict[str, Watch] = field(default_factory=dict)
    mix: Stream = field(default_factory=Stream)
    trends: dict[str, Course] = field(default_factory=dict)
    labels_from: str = ""  # random labels on earlier periods are no longer compared with
    answers: UsualAnswers | None = None  # from the first period that had enough of them

    def accepting(self, period: str) -> "Memory":
        """Production starts again from `period`. Only a new lock accepts a judge that moved."""
        judges = {
            name: replace(watch, production=Stream(), shares={})
            for name, watch in self.judges.items()
        }
        return Memory(self.newest, judges=judges, labels_from=period)

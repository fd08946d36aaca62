"""All that `monitor` carries from one period to the next. It does not grow with time."""

from dataclasses import dataclass, field, replace

from kijun.core.degenerate import UsualAnswers
from kijun.features.monitor.analysis.drift import JudgeState
from kijun.features.monitor.analysis.trends import TrendState
from kijun.stats.detector import DetectorState


@dataclass(frozen=True, slots=True)
class MonitorState:
    """What the next period is compared with."""

    newest: str = ""  # of the periods so far
    slices: tuple[str, ...] | None = None  # those that make the strata
    judges: dict[str, JudgeState] = field(default_factory=dict)
    mix: DetectorState = field(default_factory=DetectorState)
    trends: dict[str, TrendState] = field(default_factory=dict)
    labels_from: str = ""  # random labels on earlier periods are no longer compared with
    answers: UsualAnswers | None = None  # from the first period that had enough of them

    def accepting(self, period: str) -> "MonitorState":
        """Production starts again from `period`. Only a new lock accepts a judge that moved."""
        judges = {
            name: replace(state, production=DetectorState(), shares={})
            for name, state in self.judges.items()
        }
        return MonitorState(self.newest, judges=judges, labels_from=period)

    def alarm_after(self, period: str) -> str | None:
        """When the first of the standing alarms on production began, among those after `period`."""
        streams = [self.mix]
        for judge in self.judges.values():
            streams += [judge.production, *judge.shares.values()]
        return min((s.since for s in streams if s.since and s.since > period), default=None)

    def before(self, period: str) -> "MonitorState":
        """Without the alarms on production that began after `period`."""

        def calm(stream: DetectorState) -> DetectorState:
            return stream.against(stream.history) if (stream.since or "") > period else stream

        judges = {
            name: replace(
                judge,
                production=calm(judge.production),
                shares={kind: calm(stream) for kind, stream in judge.shares.items()},
            )
            for name, judge in self.judges.items()
        }
        trends = {key: replace(t, stream=calm(t.stream)) for key, t in self.trends.items()}
        return replace(self, judges=judges, mix=calm(self.mix), trends=trends)

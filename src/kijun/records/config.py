"""`kijun.toml` as a whole."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from kijun.i18n import tr
from kijun.records.agents import AgentsConfig, SystemConfig
from kijun.records.base import Strict
from kijun.records.checks import CheckConfig
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.policy import Policy
from kijun.records.privacy import PrivacyConfig


class MonitorConfig(Strict):
    sample: float = Field(0.05, gt=0, le=1, description="The share of a period's rows to judge.")
    max_sample: PositiveInt | None = Field(
        None, description="A cap on the number of rows judged in a period."
    )
    slices: tuple[str, ...] | None = Field(
        None,
        description="The slices within which rates are compared; by default those of few values.",
    )
    pull_hours: int = Field(
        24, ge=1, le=24 * 31, description="The length of a period that is pulled from a server."
    )
    late_minutes: int = Field(
        15,
        ge=0,
        le=60 * 24 * 7,
        description="How long after a period's end its traces may still reach the server.",
    )
    bridge: int = Field(
        1000, ge=50, description="How many earlier outputs are scored again on an alarm."
    )
    queue_random: NonNegativeInt = Field(
        10, description="How many outputs a period are queued at random for labelling."
    )
    queue_flagged: NonNegativeInt = Field(
        20,
        description="The most outputs queued in a period as failed, unsure or in a new slice.",
    )

    webhook: str | None = Field(
        None, pattern=r"^https?://\S+$", description="An address to post each period's numbers to."
    )
    webhook_env: str | None = Field(
        None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The environment variable that holds a secret address for the webhook.",
    )
    webhook_format: Literal["json", "teams", "text"] | None = Field(
        None,
        description="The body's form; by default `teams` for a Teams address, `text` for Google "
        "Chat's, and otherwise `json`.",
    )
    notify: Literal["always", "alarms"] = Field(
        "always",
        description="Whether the webhook hears of every period, or only of alarms and trends.",
    )

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.webhook and self.webhook_env:
            raise ValueError(tr("give webhook or webhook_env, not both"))
        return self


class LabellingConfig(Strict):
    show: tuple[str, ...] = Field(
        (), description="Columns that raters see besides those that the judges see."
    )


class Config(Strict):
    ask_ahead: bool = Field(
        True,
        description="Whether to save time by starting calls that will probably be needed, at the "
        "cost of some that are not.",
    )
    slices: tuple[str, ...] = Field(
        (), description="Columns to break results down by; a `slices` object's keys always count."
    )
    columns: dict[str, str] = Field(
        {}, description="Your files' names for Kijun's columns, as `--column` gives them."
    )
    criteria: dict[str, Criterion] = Field(
        {}, description="The questions that people and judges both answer, by name."
    )
    judges: dict[str, JudgeConfig] = Field(
        {}, description="The models and functions that answer the criteria, by name."
    )
    checks: dict[str, CheckConfig] = Field(
        {}, description="Fixed rules that every output must keep, by name."
    )
    gate: dict[str, Policy] = Field(
        {}, description="The limits for each judge that may block a release, by the judge's name."
    )
    labelling: LabellingConfig = Field(
        LabellingConfig(), description="What people see when they label, in the app or a sheet."
    )
    monitor: MonitorConfig = Field(
        MonitorConfig(),
        description="How `kijun monitor` samples production traffic, and whom it tells.",
    )
    privacy: PrivacyConfig = Field(
        PrivacyConfig(),
        description="What counts as personal data, and how long production text is kept.",
    )
    agents: AgentsConfig = Field(
        AgentsConfig(), description="How an agent's tool calls are counted and compared."
    )
    systems: dict[str, SystemConfig] = Field(
        {}, description="The systems under test that `kijun generate` can call, by name."
    )

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, judge in self.judges.items():
            for member in judge.panel or ():
                self._require_member(name, member)
            criterion = self.criterion_of(name)
            if judge.live and criterion not in self.criteria:
                raise ValueError(
                    tr(
                        "judges.{name} needs [criteria.{criterion}]: add it, or set its criterion",
                        name=name,
                        criterion=criterion,
                    )
                )
        for name in self.gate:
            if name not in self.judges or not self.judges[name].live:
                raise ValueError(
                    tr("gate.{name} needs a [judges.{name}] with a model or a call", name=name)
                )
            criterion = self.criterion_of(name)
            if self.gate[name].min_pass_rate and self.criteria[criterion].subject == "pair":
                raise ValueError(
                    tr("gate.{name}: a pair judge has no pass rate for min_pass_rate", name=name)
                )
        return self

    def _require_member(self, panel: str, member: str) -> None:
        entry = self.judges.get(member)
        if entry is None or not (entry.model or entry.call):
            raise ValueError(
                tr(
                    "judges.{name}.panel needs a [judges.{member}] with a model or a call",
                    name=panel,
                    member=member,
                )
            )
        if self.criterion_of(member) != self.criterion_of(panel):
            raise ValueError(
                tr(
                    "judges.{name}.panel: {member} does not answer the criterion {criterion}",
                    name=panel,
                    member=member,
                    criterion=self.criterion_of(panel),
                )
            )

    def criterion_of(self, judge: str) -> str:
        entry = self.judges[judge]
        return entry.criterion or (self.criterion_of(entry.panel[0]) if entry.panel else judge)

    def policy_of(self, judge: str) -> Policy:
        """A judge that does not gate is held to the defaults."""
        return self.gate.get(judge, Policy())

    @property
    def rate_tests(self) -> int:
        """How many checks could block a release by chance, and so share that chance with judges."""
        return sum(check.max_drop is not None for check in self.checks.values())

    @property
    def slice_columns(self) -> tuple[str, ...]:
        """The plain columns that count as slices. One that marks high risk always does."""
        risky = (name for policy in self.gate.values() for name in policy.high_risk)
        return tuple(sorted({*self.slices, *risky}))

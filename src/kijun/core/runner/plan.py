"""What a command would spend: the report of `--dry-run`."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

from kijun.i18n import tr, trn
from kijun.records.calls import Prompt
from kijun.records.judges import JudgeConfig
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.report import Part, Report

REPLY_TOKENS = 80  # a verdict and a sentence or two of reason


class PlannedCalls(Part):
    """A number of calls, with estimates of their tokens and cost."""

    calls: int = 0
    system_calls: int = 0  # beside the judges' `calls`
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class Plan(Report):
    """The calls that a command would make, in all and for each judge."""

    planned: PlannedCalls
    judges: dict[str, PlannedCalls]

    def require_pass(self) -> NoReturn:
        """Fail, as a gate that did not pass would: a plan is no decision."""
        raise AssertionError(
            tr("A dry run decides nothing. Open the project without `dry_run` to gate a release.")
        )

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            trn(
                "This would make up to {n:,} call. None was made.",
                "This would make up to {n:,} calls. None was made.",
                self.planned.calls + self.planned.system_calls,
            )
        )
        if n := self.planned.system_calls:
            yield Text(tr("Of those, the system under test would get up to {n:,}.", n=n))
        yield Table(
            [
                tr("Judge"),
                tr("Calls"),
                tr("Tokens in, about"),
                tr("Tokens out, about"),
                tr("Cost, about"),
            ],
            [
                [
                    name,
                    p.calls,
                    p.input_tokens,
                    p.output_tokens,
                    f"{p.cost:,.4f}" if p.cost else None,
                ]
                for name, p in self.judges.items()
            ],
        )
        yield Next(tr("Run it without `--dry-run`. `--max-calls N` caps what it may spend."))


class DryRun(Exception):
    """Ends a dry run where its first call would have been."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


def plan_for(
    work: Iterable[tuple[str, JudgeConfig, Iterable[Prompt | None]]], system_calls: int = 0
) -> Plan:
    """Add up each judge's prompts. A function judge has None for each of its calls."""
    judges: dict[str, PlannedCalls] = {}
    for name, config, prompts in work:
        calls, read, wrote = 0, 0, 0
        for prompt in prompts:
            calls += 1
            if prompt:
                read, wrote = read + _tokens(prompt.system + prompt.user), wrote + REPLY_TOKENS
        cost = config.price.of(read, wrote) if config.price else None
        more = PlannedCalls(calls=calls, input_tokens=read, output_tokens=wrote, cost=cost)
        judges[name] = _total([judges.get(name, PlannedCalls()), more])
    return Plan(
        planned=_total([*judges.values(), PlannedCalls(system_calls=system_calls)]), judges=judges
    )


def _total(parts: list[PlannedCalls]) -> PlannedCalls:
    costs = [part.cost for part in parts if part.cost is not None]
    return PlannedCalls(
        calls=sum(part.calls for part in parts),
        system_calls=sum(part.system_calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost=sum(costs) if costs else None,
    )


def _tokens(text: str) -> int:
    """Estimate tokens: one for four ASCII characters, and one for each other character."""
    ascii_characters = len(text.encode("ascii", "ignore"))
    return ascii_characters // 4 + len(text) - ascii_characters

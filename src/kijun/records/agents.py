"""The entries of `kijun.toml` for agents and systems under test: `[agents]`, `[systems.NAME]`."""

from kijun.records.base import Strict


class AgentsConfig(Strict):
    ignore_tools: tuple[str, ...] = ()


class SystemConfig(Strict):
    call: str | None = None

"""The surface of an answer is how it is put, apart from what it says."""

import re
from typing import Literal, get_args

from kijun.records.base import Strict

Axis = Literal["length", "format", "politeness", "confidence", "name"]
AXES: tuple[Axis, ...] = get_args(Axis)

PLACEBO = "placebo"  # the variant that changes nothing

# How each family of models goes by in the name of a system or a judge.
FAMILIES = {
    "ChatGPT": r"gpt|davinci|(^|[^a-z0-9])o[134]([^a-z0-9]|$)",
    "Claude": "claude|sonnet|haiku|opus",
    "Gemini": "gemini|gemma|bison",
    "Llama": "llama",
    "Qwen": "qwen",
    "Mistral": "mistral|mixtral",
    "DeepSeek": "deepseek",
    "Phi": r"(^|[^a-z])phi[-_ ]?[0-9]",
    "Command R": "command[-_ ]?[ra]",
}


class Lean(Strict):
    """What a probe found on one axis, as a lock keeps it."""

    shift: float  # in the share that passes
    low: float
    high: float
    n: int
    reach: float  # how far the variants went: doublings of the length, or marks added


def family_of(name: str) -> str | None:
    return next(
        (family for family, names in FAMILIES.items() if re.search(names, name, re.I)), None
    )

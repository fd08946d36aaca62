"""A check that is the user's own function."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from kijun.core.checks.text import ANSWER
from kijun.errors import KijunError
from kijun.records.criteria import FAIL, PASS
from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output


def parameters(function: Callable[..., Any]) -> dict[str, bool]:
    """The columns that `function` asks for by name, and whether it must have each."""
    named = {
        name: parameter.default is parameter.empty
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return named or {ANSWER: True}


def calling(function: Callable[..., Any], columns: dict[str, bool], where: str) -> Inspect:
    def on_output(output: Output) -> Iterator[Finding]:
        given = {name: output.get(name) for name in columns}
        result = function(
            **{name: v for name, v in given.items() if columns[name] or v is not None}
        )
        if inspect.iscoroutine(result):
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has a loop
                result = thread.submit(asyncio.run, result).result()
        paired = isinstance(result, tuple) and len(result) == 2
        verdict, reason = result if paired else (result, None)
        if not isinstance(verdict, bool | np.bool_ | str) or verdict not in (
            True,
            False,
            PASS,
            FAIL,
        ):
            raise KijunError(
                f"{where}: its function returned a {type(verdict).__name__} that is no verdict.",
                'Return True or False, "pass" or "fail", or a pair such as (False, "the reason").',
            )
        if verdict in (False, FAIL):
            yield Finding("The function failed it.", ANSWER, reason and str(reason))

    return on_output

"""A system that is a Python function, plain or async."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from copy import deepcopy
from typing import Any

from kijun.records.calls import Budget
from kijun.systems.replies import Columns, Failed, Send


def sender(function: Callable[..., Any], budget: Budget) -> Send:
    async def send(columns: Columns) -> Any:
        budget.spend()
        try:
            # An agent appends to the messages that it is given, and trials must not share them.
            reply = await _in_thread(lambda: function(**deepcopy(columns)))
            return await reply if inspect.isawaitable(reply) else reply
        except (Exception, SystemExit) as error:
            raise Failed(f"{type(error).__name__}: {error}") from None

    return send


async def _in_thread(work: Callable[[], Any]) -> Any:
    """Python cannot stop a thread. In a pool, one that hangs would block the rest and the exit."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((work(), None))
        except BaseException as error:
            outcome.set_result((None, error))

    threading.Thread(target=run, daemon=True).start()
    reply, error = await asyncio.wrap_future(outcome)
    if error is not None:
        raise error
    return reply

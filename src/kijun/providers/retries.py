"""Asking a model: retries, pace, and telling one row's failure from the whole run's.

A row is unanswered only if the server works, as shown by a call that began after the row failed.
Otherwise the run stops with nothing stored for the row, and the same command asks it again.
"""

import asyncio
import logging
import random
import time
from dataclasses import replace

from kijun.errors import KijunError
from kijun.i18n import sentences, tr
from kijun.providers.failures import Failure, FailureKind
from kijun.providers.provider import MeteredAnswer, Provider, Result, Send
from kijun.providers.window import Window
from kijun.records.calls import Budget, Prompt
from kijun.records.ratings import Answer

FIRST_WAIT = 0.5  # seconds, doubled for each retry
LONGEST_WAIT = 30
LONGEST_RETRY_AFTER = 300  # a longer wait is not sat out
OPEN_AFTER = 1  # seconds of silence: a refusal would have come by then
CONTROL_RETRIES = 2

log = logging.getLogger("kijun")


class RetryingCaller:
    """Asks one judge's model through `send`, which may run here or on a cluster."""

    def __init__(self, provider: Provider, send: Send, budget: Budget, window: Window) -> None:
        self._access, self._config = provider.access, provider.config
        self._send = send
        self._budget = budget
        self._window = window
        self._begun = 0  # attempts are numbered from 1
        self._newest_success = 0
        self._known_good: Prompt | None = None
        self._failures: set[FailureKind] = set()
        self._in_doubt = 0  # failed calls that wait to learn whether the server works
        self._control = asyncio.Lock()
        self._stopped: KijunError | None = None

    async def ask(self, prompt: Prompt) -> Answer:
        """The reply's text in `raw`, or the cause of there being none."""
        async with self._window:
            if not self._begun:
                asyncio.get_running_loop().call_later(OPEN_AFTER, self._open_if_quiet)
            result = await self._with_retries(prompt, self._config.retries)
            if isinstance(result, Answer):
                return result
            if not result.about_the_text:
                await self._require_working_server(prompt, result)
            return result.as_answer()

    async def _with_retries(self, prompt: Prompt, retries: int) -> Result:
        result = await self._attempt(prompt)
        for retry in range(retries):
            if isinstance(result, Answer) or not result.transient:
                break
            if result.kind == "unreachable" and not self._known_good:
                break  # a wrong address, where waiting would not help
            self._budget.require()
            await self._window.rest(_wait(result, retry))
            result = await self._attempt(prompt)
        if isinstance(result, Failure) and result.about_every_call:
            raise self._stop(result)
        return result

    async def _attempt(self, prompt: Prompt) -> Result:
        if self._stopped:
            raise self._stopped
        self._budget.spend()
        self._begun = number = self._begun + 1
        began = time.monotonic()
        result = await self._send(prompt)
        if isinstance(result, Answer):
            self._newest_success = max(self._newest_success, number)
            self._known_good = prompt
            self._budget.count(result, self._config.price)
            self._window.succeeded(
                began, result.headroom if isinstance(result, MeteredAnswer) else 1
            )
            return result
        if result.transient and (result.retry_after or 0) > LONGEST_RETRY_AFTER:
            asked = tr("It asks for a wait of {seconds:,.0f} s.", seconds=result.retry_after)
            # The day's quota may be spent, or this one text too large for it: a later call tells.
            result = replace(result, message=sentences(result.message, asked), final=True)
        if result.kind == "throttled":
            self._window.throttled()
        elif result.kind == "timed_out":
            self._window.timed_out(began)
        if result.transient and not result.about_every_call and result.kind not in self._failures:
            log.warning(
                tr(
                    "A call to the judge {judge} failed: {message}",
                    judge=self._access.judge,
                    message=result.message,
                )
            )
        self._failures.add(result.kind)
        return result

    async def _require_working_server(self, prompt: Prompt, failure: Failure) -> None:
        """Stop the run unless a later call succeeds: another row's, or else a control call."""
        failed_at = self._begun
        self._in_doubt += 1
        try:
            async with self._control:
                while self._newest_success <= failed_at and self._window.taken > self._in_doubt:
                    await asyncio.sleep(0.01)
                if failure.kind == "over_limit" and not self._known_good:
                    raise self._stop(failure)  # that an empty call fits would prove nothing
                if self._newest_success <= failed_at:
                    # not translated: a prompt
                    control = self._known_good or replace(prompt, user="(no material)")
                    result = await self._with_retries(control, CONTROL_RETRIES)
                    if isinstance(result, Failure):
                        raise self._stop(result)
        finally:
            self._in_doubt -= 1

    def _stop(self, failure: Failure) -> KijunError:
        self._stopped = self._stopped or self._access.stop(failure)
        return self._stopped

    def _open_if_quiet(self) -> None:
        if not self._failures:
            self._window.open()


def _wait(failure: Failure, retry: int) -> float:
    """Seconds before a retry: at least what the server asks, and jittered to spread retries."""
    usual = min(FIRST_WAIT * 2.0**retry, LONGEST_WAIT)
    return (usual if failure.retry_after is None else failure.retry_after) * random.uniform(1, 1.25)

"""Submitting batches and reading their results, whichever provider holds them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import httpx2

from kijun.errors import KijunError
from kijun.i18n import sentences, tr
from kijun.providers.failures import Failure
from kijun.providers.provider import Provider, Result
from kijun.providers.sdk import BatchEnding, SdkProvider, connection_failure, parsed
from kijun.records import json_text
from kijun.records.calls import Budget, Prompt
from kijun.records.ratings import Answer

# Within both providers' limits: OpenAI's are 50,000 requests and 200 MB.
MOST_REQUESTS = 50_000
MOST_BYTES = 64_000_000
FIRST_LOOK, LONGEST_GAP = 0.2, 60  # seconds between looks at a batch

log = logging.getLogger("kijun")


class Batches:
    """One judge's batches. A provider that takes none is refused."""

    def __init__(self, provider: Provider, budget: Budget) -> None:
        self.budget, self.access = budget, provider.access
        if not isinstance(provider, SdkProvider) or not provider.batch_api:
            raise self._not_offered()
        self._provider, self._api = provider, provider.batch_api(provider)
        # Looking is free, so the SDK may retry it. Submitting twice would be paid for twice.
        self._writer = provider.client.with_options(timeout=provider.config.timeout)
        self._reader = self._writer.with_options(max_retries=provider.config.retries)
        self._calls: dict[str, int] = {}  # in each batch that this command submitted

    async def submit(self, requests: Iterable[tuple[str, Prompt]]) -> AsyncIterator[str]:
        """Submit the named requests, and yield each batch's id as soon as it is known."""
        lines = (json_text.dumps(self._api.line(name, prompt)) for name, prompt in requests)
        for group in _groups(lines):
            with self._explained():
                batch = await self._api.create(self._writer, group)
            self._calls[batch] = len(group)
            yield batch
            log.warning(
                tr(
                    "Submitted the batch {batch} of {calls:,} calls. It can take a day: if you "
                    "stop this command, the same one picks the batch up.",
                    batch=self._provider.brief(batch),
                    calls=len(group),
                )
            )

    async def exists(self, batch: str) -> bool:
        """Whether the provider has the batch. It deletes old ones, and hides other accounts'."""
        with self._explained():
            try:
                await self._api.ending(self._reader, batch)
            except self._provider.sdk.APIStatusError as error:
                if error.status_code != 404:
                    raise
                log.warning(tr("The provider no longer has the batch {batch}.", batch=batch))
                return False
        return True

    async def wait_for(self, batch: str) -> BatchEnding:
        gap = FIRST_LOOK
        with self._explained():
            while not (ending := await self._api.ending(self._reader, batch)):
                await asyncio.sleep(gap)
                gap = min(gap * 1.5, LONGEST_GAP)
        if ending.queue_full:
            self.budget.calls -= self._calls.get(batch, 0)  # none of them was made
        return ending

    async def results(self, ending: BatchEnding) -> list[tuple[str, Result]] | None:
        """Each request's name and result, if the batch reached it. None once they have expired."""
        results = []
        for path in ending.results:
            with self._explained():
                try:
                    sent = await self._reader.get(path, cast_to=httpx2.Response)
                except self._provider.sdk.NotFoundError:
                    return None
            for line in map(parsed, sent.content.splitlines()):
                if isinstance(line, dict) and (result := self._api.result(line)):
                    results.append((line["custom_id"], self._provider.cleaned(result)))
                    if isinstance(result, Answer):
                        self.budget.count(result, self._provider.config.price)
        return results

    def require_not_aborted(self, ending: BatchEnding) -> None:
        """Stop at a batch that was cancelled or refused, rather than send it again."""
        judge = self.access.judge
        if ending.cancelled:
            problem = tr("A batch of the judge {judge} was cancelled.", judge=judge)
        elif ending.error is not None:
            error = self._provider.brief(ending.error)
            problem = tr("A batch of the judge {judge} failed: {error}", judge=judge, error=error)
        else:
            return
        raise KijunError(
            problem,
            tr(
                "What it answered is stored. The same command submits the rest; without --batch "
                "it asks for them at once."
            ),
        )

    def expired(self, batch: str) -> KijunError:
        return KijunError(
            tr("The provider no longer has the results of the batch {batch}.", batch=batch),
            tr("The same command submits those calls again."),
        )

    def unfinished(self, calls: int) -> KijunError:
        """The error for batches that expired as often as the judge may retry."""
        return KijunError(
            tr(
                "The batches of the judge {judge} keep expiring, with {calls:,} calls to go.",
                judge=self.access.judge,
                calls=calls,
            ),
            tr("Run the same command again later, or leave out --batch to ask for them at once."),
        )

    def _not_offered(self, reason: str = "") -> KijunError:
        host, judge = self.access.host, self.access.judge
        problem = tr("{host} takes no batch for the judge {judge}.", host=host, judge=judge)
        return KijunError(sentences(problem, reason), tr("Leave out --batch."))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the SDK's errors into ones that say what to do."""
        provider = self._provider
        try:
            yield
        except provider.sdk.APIStatusError as error:
            sent = error.response
            failure = provider.failure(sent.status_code, parsed(sent.content), sent.headers)
            raise self._stop(failure) from None
        except provider.connection_errors as error:
            raise self._stop(connection_failure(error)) from None

    def _stop(self, failure: Failure) -> KijunError:
        message = self._provider.brief(failure.message)
        if failure.kind == "no_model":
            return self._not_offered(message)
        return self.access.stop(replace(failure, message=message))


def _groups(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for line in lines:
        if group and (len(group) == MOST_REQUESTS or size + len(line) > MOST_BYTES):
            yield group
            group, size = [], 0
        group.append(line)
        size += len(line)
    if group:
        yield group

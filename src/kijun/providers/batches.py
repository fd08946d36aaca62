"""Submitting batches and reading their results, whichever provider holds them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2
import orjson

from kijun.errors import KijunError
from kijun.providers.api import Api, Ending, parsed
from kijun.providers.failures import Failure
from kijun.records.calls import Budget, Prompt
from kijun.records.ratings import Answer

Result = Answer | Failure

# Within both providers' limits: OpenAI's are 50,000 requests and 200 MB.
MOST_REQUESTS = 50_000
MOST_BYTES = 64_000_000
FIRST_LOOK, LONGEST_GAP = 0.2, 60  # seconds between looks at a batch

log = logging.getLogger("kijun")


class Batches:
    def __init__(self, api: Api, budget: Budget) -> None:
        self.api = api
        self.budget = budget
        # Looking is free, so the SDK may retry it. Submitting twice would be paid for twice.
        self._writer = api.client.with_options(timeout=api.config.timeout)
        self._reader = self._writer.with_options(max_retries=api.config.retries)

    async def submit(self, requests: Iterable[tuple[str, Prompt]]) -> AsyncIterator[str]:
        """Each batch's id, as soon as it is known. A request's name comes back with its result."""
        lines = (orjson.dumps(self.api.batch_line(name, prompt)) for name, prompt in requests)
        for group in _groups(lines):
            with self._explained():
                batch = await self.api.create_batch(self._writer, group)
            yield batch
            log.warning(
                "Submitted the batch %s of %s calls. It can take a day: if you stop this command, "
                "the same one picks the batch up.",
                *(self.api.clean(batch), f"{len(group):,}"),
            )

    async def exists(self, batch: str) -> bool:
        """Providers delete old batches, and show each only to its own account."""
        with self._explained():
            try:
                await self.api.batch_ending(self._reader, batch)
            except self.api.status_error as error:
                if error.status_code != 404:
                    raise
                log.warning("The provider no longer has the batch %s.", batch)
                return False
        return True

    async def wait_for(self, batch: str) -> Ending:
        gap = FIRST_LOOK
        with self._explained():
            while not (ending := await self.api.batch_ending(self._reader, batch)):
                await asyncio.sleep(gap)
                gap = min(gap * 1.5, LONGEST_GAP)
        return ending

    async def results(self, ending: Ending) -> list[tuple[str, Result]]:
        """In any order, and without the requests that the batch never reached."""
        results = []
        for path in ending.results:
            with self._explained():
                sent = await self._reader.get(path, cast_to=httpx2.Response)
            for line in map(parsed, sent.content.splitlines()):
                if isinstance(line, dict) and (result := self.api.batch_result(line)):
                    results.append((line["custom_id"], result))
                    if isinstance(result, Answer):
                        self.budget.count(result, self.api.config.price)
        return results

    def require_natural(self, ending: Ending) -> None:
        """A batch that someone cancelled, or that the provider refused, is not sent again."""
        if ending.problem:
            raise KijunError(
                f"A batch of the judge {self.api.name} {self.api.brief(ending.problem)}",
                "What it answered is stored. The same command submits the rest; without --batch "
                "it asks for them at once.",
            )

    def unfinished(self, calls: int) -> KijunError:
        return KijunError(
            f"The batches of the judge {self.api.name} keep expiring, with {calls:,} calls to go.",
            "Run the same command again later, or leave out --batch to ask for them at once.",
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self.api.status_error as error:
            sent = error.response
            failure = self.api.failure(sent.status_code, parsed(sent.content), sent.headers)
            if failure.kind == "no_model":
                raise KijunError(
                    f"{self.api.access.host} takes no batch for the judge {self.api.name}. "
                    f"{failure.message}",
                    "Leave out --batch.",
                ) from None
            raise self.api.access.stop(failure) from None
        except (self.api.connection_error, aiohttp.ClientError) as error:
            raise self.api.access.stop(self.api.lost(error)) from None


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

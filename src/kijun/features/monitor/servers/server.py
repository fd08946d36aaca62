"""What Kijun needs of a tracing server, and the HTTP client through which it asks."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

import httpx

from kijun.errors import KijunError
from kijun.files.exports.common import Export, Keyed
from kijun.i18n import tr
from kijun.render.progress import notice

TIMEOUT = 60  # seconds, for one request
_BACKOFF = (1, 2, 4, 8, 16, 32)  # seconds before each retry, unless the server names a time
_LONGEST_WAIT = 300  # seconds; a longer one is a spent quota

Record = dict[str, Any]  # a span, as the server gives it


@dataclass(frozen=True, slots=True)
class TraceVerdict:
    """One judge's verdict, to post onto a trace."""

    trace: str
    began: datetime
    environment: str | None
    name: str
    contract: str
    by_model: bool
    label: str | None
    score: float | None
    reason: str | None
    metadata: dict[str, str]


class TraceServer(ABC):
    """One project on a tracing server."""

    tool: ClassVar[str]
    advice: ClassVar[str]  # which settings to check when it cannot be reached

    def __init__(self, source: str) -> None:
        self.source, self.project = source, source.partition(":")[2]

    @abstractmethod
    def spans(self, start: datetime, end: datetime) -> Iterator[tuple[str, datetime, Record]]:
        """The spans that began from `start` until before `end`, with their traces and starts."""

    @abstractmethod
    def read(self, export: Export, id: str, spans: list[Record]) -> Iterator[Keyed]:
        """The output of one trace, if it has one."""

    @abstractmethod
    def post(self, verdicts: Sequence[TraceVerdict]) -> None:
        """Post verdicts, in such a way that posting one again replaces it."""

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Turn what a client raises into an error that quotes no key and no trace."""
        try:
            yield
        except KijunError:
            raise
        except Exception as error:  # each client has its own, and passes on its parser's
            status = getattr(getattr(error, "response", error), "status_code", None)
            why = f"HTTP {status}" if status else type(error).__name__
            busy = tr("Run the same command again later. No call will be paid for twice.")
            raise KijunError(
                tr("A request to {tool} failed with {error}.", tool=self.tool, error=why),
                busy if status and _is_temporary(status) else self.advice,
            ) from None


class RetryingClient(httpx.Client):
    """Retries each request by itself, so that a rate limit costs no page that was read."""

    _reached = False  # until then, a failure to connect is more likely a wrong address

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        for backoff in _BACKOFF:
            try:
                reply = super().send(request, **options)
            except httpx.TransportError:
                if not self._reached:
                    raise
                named = ""
            else:
                self._reached, named = True, reply.headers.get("retry-after", "")
                if not _is_temporary(reply.status_code):
                    return reply
                if named.isdecimal() and int(named) > _LONGEST_WAIT:
                    return reply
            if (wait := int(named) if named.isdecimal() else backoff) >= 10:
                notice(tr("{host} is busy. Waiting {n} s.", host=request.url.host, n=wait))
            time.sleep(wait)
        return super().send(request, **options)


def _is_temporary(status: int) -> bool:
    """Whether it is a failure that waiting may end."""
    return status in (408, 429, 500, 502, 503, 504)

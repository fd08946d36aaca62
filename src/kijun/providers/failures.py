"""Why a call brought no reply, and whether to try again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from kijun import lazy
from kijun.records.ratings import Answer, Cause

FailureKind = Literal[
    "too_long",
    "filtered",
    "rejected",
    "throttled",
    "over_limit",
    "timed_out",
    "server_error",
    "unreachable",
    "bad_key",
    "no_model",
    "no_credit",
]

# Providers agree on no code for these, so their messages are read too.
# not translated: servers' words
_NO_CREDIT = lazy.pattern(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance is too low"
    r"|reached your specified (workspace )?API usage limits"
    r"|enforced_spend_limit_reached|budget_exceeded"
)
# not translated: servers' words
_BAD_KEY = lazy.pattern(
    r"invalid_api_key|authentication_error|API key (not valid|expired)|IAM_PERMISSION_DENIED"
    r"|security token included in the request|not authorized to perform|signature we calculated"
)
# not translated: servers' words
_NO_MODEL = lazy.pattern(
    r"model_not_found|DeploymentNotFound|model identifier is invalid|with on-demand throughput"
)
_REPLY_LIMIT = lazy.pattern(r"max_(completion_|output_)?tokens")
_FILTERED = lazy.pattern(r"content[_ ](filter|policy|management)|invalid_prompt", re.IGNORECASE)
# not translated: servers' words
_TOO_LONG = lazy.pattern(
    r"context[_ ](length|size|window|limit)|(prompt|input) is too long|request[_ ]too[_ ]large"
    r"|string_above_max_length|input token count",
    re.IGNORECASE,
)
_CAUSES: dict[FailureKind, Cause] = {
    "too_long": "too_long",
    "filtered": "filtered",
    "throttled": "throttled",
    "over_limit": "throttled",
    "timed_out": "timed_out",
}


@dataclass(frozen=True, slots=True)
class Failure:
    """One attempt that brought no reply. Its kind decides whether Kijun retries or stops."""

    kind: FailureKind
    message: str
    retry_after: float | None = None  # seconds
    request_id: str | None = None
    final: bool = False  # the server says that another try is useless

    def as_answer(self) -> Answer:
        """The unanswered rating that is stored once Kijun gives up."""
        cause = _CAUSES.get(self.kind, "server_error")
        return Answer(unanswered=cause, reason=self.message, request_id=self.request_id)

    @property
    def transient(self) -> bool:
        passing = self.kind in ("throttled", "timed_out", "server_error", "unreachable")
        return passing and not self.final

    @property
    def about_the_text(self) -> bool:
        """Whether one output is surely to blame. Room asked for the reply may fail them all."""
        too_long = self.kind == "too_long" and not _REPLY_LIMIT.search(self.message)
        return too_long or self.kind == "filtered"

    @property
    def about_every_call(self) -> bool:
        return self.kind in ("bad_key", "no_model", "no_credit", "unreachable")


def read_error(status: int, body: Any) -> Failure:
    """The failure that an error reply reports. `body` is its JSON, or else its text."""
    error = body[0] if isinstance(body, list) and body else body  # Gemini sends an array
    if isinstance(error, dict):
        error = error.get("error") or error
    fields = error if isinstance(error, dict) else {}
    # not translated: stored with the rating, like a server's own message
    message = str(fields.get("message") or error or "an empty reply")
    code, details = fields.get("code"), str(fields.get("details"))
    # A gateway may send its error with status 200.
    meant = status if status >= 300 else code if isinstance(code, int) else 500
    kind = _kind(meant, f"{code} {fields.get('type')} {message} {details}")
    delay = re.search(r"'retryDelay': '(\d+(\.\d+)?)s'", details)  # Google's RetryInfo
    return Failure(kind, f"HTTP {status}: {message}", float(delay[1]) if delay else None)


def _kind(status: int, text: str) -> FailureKind:
    if status == 402 or _NO_CREDIT.search(text):
        return "no_credit"
    if status == 401 or _BAD_KEY.search(text):
        return "bad_key"
    if status == 407:  # a proxy wants its password
        return "unreachable"
    if status == 404 or _NO_MODEL.search(text):
        return "no_model"
    if status == 429 and _TOO_LONG.search(text):  # more tokens than the account has in a minute
        return "over_limit"
    if status == 413 or _TOO_LONG.search(text):
        return "too_long"
    if _FILTERED.search(text):
        return "filtered"
    if status in (429, 529):  # 529 is Anthropic's "overloaded"
        return "throttled"
    if status in (408, 504):
        return "timed_out"
    return "server_error" if status == 409 or status >= 500 else "rejected"


def headroom(headers: Mapping[str, str]) -> float:
    """The share that is left of the tightest rate limit in a reply's headers."""
    shares = [1.0]
    for name, left in headers.items():
        if "ratelimit" in name and "remaining" in name:
            with suppress(KeyError, ValueError, ZeroDivisionError):
                shares.append(float(left) / float(headers[name.replace("remaining", "limit")]))
    return min(share for share in shares if 0 <= share <= 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks to wait. It may give milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None

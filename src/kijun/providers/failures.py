"""Why a call brought no reply, whether to try again, and how to mend a faulty set-up."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from kijun.errors import KijunError
from kijun.records.judges import ADDRESS_VARIABLES, JudgeConfig, hiding
from kijun.records.ratings import Answer, Cause

Kind = Literal[
    "too_long",
    "filtered",
    "rejected",
    "throttled",
    "timed_out",
    "server_error",
    "unreachable",
    "bad_key",
    "no_model",
    "no_credit",
]

# Providers agree on no code for these, so their messages are read too.
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance is too low"
    r"|reached your specified (workspace )?API usage limits"
)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|API key (not valid|expired)")
_NO_MODEL = re.compile(r"model_not_found|DeploymentNotFound")
_FILTERED = re.compile(r"content[_ ](filter|policy|management)|invalid_prompt", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input) is too long|request[_ ]too[_ ]large"
    r"|string_above_max_length|input token count",
    re.IGNORECASE,
)
_CAUSES: dict[Kind, Cause] = {
    "too_long": "too_long",
    "filtered": "filtered",
    "throttled": "throttled",
    "timed_out": "timed_out",
}


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Kind
    message: str
    retry_after: float | None = None
    request_id: str | None = None
    final: bool = False  # the server says that another try is useless

    def as_answer(self) -> Answer:
        cause = _CAUSES.get(self.kind, "server_error")
        return Answer(unanswered=cause, reason=self.message, request_id=self.request_id)

    @property
    def transient(self) -> bool:
        passing = self.kind in ("throttled", "timed_out", "server_error", "unreachable")
        return passing and not self.final

    @property
    def about_the_text(self) -> bool:
        return self.kind in ("too_long", "filtered")

    @property
    def about_every_call(self) -> bool:
        return self.kind in ("bad_key", "no_model", "no_credit", "unreachable")


def read_error(status: int, body: Any) -> tuple[Kind, str]:
    """The kind of an error reply, and its message. `body` is its JSON, or else its text."""
    error = body[0] if isinstance(body, list) and body else body  # Gemini sends an array
    if isinstance(error, dict):
        error = error.get("error") or error
    fields = error if isinstance(error, dict) else {}
    message = str(fields.get("message") or error or "an empty reply")
    code = fields.get("code")
    # A gateway may send its error with status 200.
    meant = status if status >= 300 else code if isinstance(code, int) else 500
    return _kind(meant, f"{code} {fields.get('type')} {message}"), f"HTTP {status}: {message}"


def _kind(status: int, said: str) -> Kind:
    if status == 402 or _NO_CREDIT.search(said):
        return "no_credit"
    if status == 401 or _BAD_KEY.search(said):
        return "bad_key"
    if status == 404 or _NO_MODEL.search(said):
        return "no_model"
    if status == 413 or _TOO_LONG.search(said):
        return "too_long"
    if _FILTERED.search(said):
        return "filtered"
    if status in (429, 529):  # 529 is Anthropic's "overloaded"
        return "throttled"
    if status in (408, 504):
        return "timed_out"
    return "server_error" if status == 409 or status >= 500 else "rejected"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for, as milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
}
_OWN_HOSTS = {
    "openai": r"([\w-]+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "azure": r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)",
}
_NO_KEY = "none"  # the SDKs insist on one, and a local server ignores it
_TOKEN_LENGTH = 20  # a part of a path this long may be a gateway's token

# What each kind of failure means where it ends the run, and what to do about it.
_ADVICE: dict[Kind, tuple[str, str]] = {
    "unreachable": ("cannot be reached", "Start the server, or correct base_url under {table}"),
    "bad_key": ("refused the key", "Set {key} to a valid key"),
    "no_model": ("has no such model or path", "Correct model or base_url under {table}"),
    "no_credit": ("says that the credit is spent", "Add credit, or raise the account's limit"),
    "rejected": (
        "rejects every call",
        "Check the model and params under {table}; where the server lacks structured output, "
        "set structured = false",
    ),
    "throttled": ("throttles every call", "Wait, or lower concurrency under {table}"),
    "timed_out": ("answers no call in time", "Check the server, or raise timeout under {table}"),
    "server_error": ("fails on every call", "Check the server, and base_url under {table}"),
}
_NAME_THE_KEY = (
    "A provider's key is sent to no other server unasked, so name the variable that holds this "
    "server's key as api_key_env under {table}"
)


class Access:
    def __init__(self, name: str, config: JudgeConfig) -> None:
        usual_key = _KEY_VARIABLES[config.provider]
        self.name, self.config = name, config
        self.table = f"[judges.{name}]"
        address = config.address
        if (address or config.provider == "azure") and not _is_address(address):
            raise KijunError(
                f"The judge {name} has no valid address for {config.model}.",
                f"Set base_url under {self.table}, or {ADDRESS_VARIABLES[config.provider]}, in the "
                "form http://HOST:PORT/PATH.",
            )
        own_server = _is_providers(config.provider, address)
        self.key_variable = config.api_key_env or (usual_key if own_server else None)
        # The SDK's other variables, such as OPENAI_CUSTOM_HEADERS, go only where its key may.
        trusted = own_server or self.key_variable == usual_key
        self.sends_ambient_headers = trusted and config.provider != "azure"
        key = os.environ.get(self.key_variable or "", "").strip()
        if self.key_variable and not key:
            raise KijunError(
                f"The judge {name} needs a key for {config.model}, and {self.key_variable} is "
                "not set.",
                f"Set {self.key_variable} in the environment. A local server needs no key: give "
                f"its base_url under {self.table}.",
            )
        if not (key.isascii() and key.isprintable()):
            raise KijunError(
                f"{self.key_variable} holds a character that no key has.", "Copy the key again."
            )
        url = urlsplit(address)
        if "@" in url.netloc:
            raise KijunError(
                f"The address of the judge {name} holds a user or a password.",
                f"Take it out. Name the variable with the key as api_key_env under {self.table}.",
            )
        self.key = key or _NO_KEY
        self.url = url._replace(query="", fragment="").geturl() or None
        self.query = dict(parse_qsl(url.query))
        self.host = url.netloc or config.provider  # all that is safe to show
        self.hide = hiding(
            key,
            *(value for field, value in self.query.items() if field != "api-version"),
            *(part for part in url.path.split("/") if len(part) >= _TOKEN_LENGTH),
        )

    def stop(self, failure: Failure) -> KijunError:
        """The error that ends a run in which every call would fail in this way."""
        problem, fix = _ADVICE.get(failure.kind, _ADVICE["rejected"])
        if failure.kind == "bad_key" and not self.key_variable:
            problem, fix = "needs a key", _NAME_THE_KEY
        return KijunError(
            f"The judge {self.name} ({self.config.model}) stopped: {self.host} {problem}. "
            f"{failure.message}",
            fix.format(table=self.table, key=self.key_variable)
            + ". Then run the same command again: it resumes.",
        )


def _is_providers(provider: str, address: str) -> bool:
    """Whether the provider itself is at `address`. An Azure key's resource has its own variable."""
    url = urlsplit(address)
    resource = os.environ.get(ADDRESS_VARIABLES["azure"], "").strip()
    if provider == "azure" and _is_address(resource) and urlsplit(resource)[:2] == url[:2]:
        return True
    own_host = re.fullmatch(_OWN_HOSTS[provider], url.hostname or "")
    return not address or bool(own_host and url.scheme == "https")


def ambient_headers() -> set[str]:
    """The names of the headers that the SDKs may add from the environment."""
    lines = [
        *os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"),
        *os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"),
    ]
    custom = (line.partition(":")[0].strip() for line in lines if ":" in line)
    return {"OpenAI-Organization", "OpenAI-Project", *custom}


def _is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False

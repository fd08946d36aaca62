"""Where a judge's calls go, with which key, and what to say when that set-up is wrong."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from kijun.errors import KijunError
from kijun.providers.failures import Failure, Kind
from kijun.records.judges import ADDRESS_VARIABLES, JudgeConfig
from kijun.records.secrets import hiding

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

"""Where a judge's calls go and with which key, and how to mend a set-up that does not work."""

import os
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from kijun.errors import KijunError
from kijun.i18n import sentences, tr
from kijun.providers.failures import Failure
from kijun.records.judges import JudgeConfig, hiding

PROXY_FAILED = "the proxy failed"  # not translated: stands in for a server's own message
_NO_KEY = "none"  # the SDKs insist on one, and a local server ignores it
_TOKEN_LENGTH = 20  # a part of a path this long may be a gateway's token


@dataclass(frozen=True, slots=True)
class Service:
    """Where a provider's servers are, and the variables that configure it."""

    key_variable: str | None = None  # None where there is no key, or a cloud's SDK signs in
    address_variable: str | None = None  # an alternative to `base_url`
    default_address: str = ""
    own_hosts: str = ""  # a pattern for its other hosts, to which its key may go over HTTPS
    address_per_account: bool = False  # `address_variable` names the key's own server
    # The command that signs in to the cloud, whose identity can replace a key.
    cloud_login: str = ""

    def address(self, config: JudgeConfig) -> str:
        """The server that the config or the environment names, if either does."""
        return config.base_url or setting(self.address_variable)

    def owns(self, address: str) -> bool:
        """Whether the provider itself is at `address`, and so may be sent its key."""
        url = urlsplit(address)
        account = setting(self.address_variable) if self.address_per_account else ""
        known = [urlsplit(own)[:2] for own in (self.default_address, account) if _is_address(own)]
        own_host = url.scheme == "https" and re.fullmatch(self.own_hosts, url.hostname or "")
        return not address or url[:2] in known or bool(own_host)


class Access:
    """One judge's address and key, checked before any call."""

    def __init__(
        self, judge: str, config: JudgeConfig, service: Service, needs_address: bool
    ) -> None:
        self.judge, self._model, self._table = judge, config.model, f"[judges.{judge}]"
        self._params, self._cloud_login = config.params, service.cloud_login
        address = service.address(config) or service.default_address
        if (address or needs_address) and not _is_address(address):
            raise self._no_address(service.address_variable)
        own_server = service.owns(address)
        self._key_variable = config.api_key_env or (service.key_variable if own_server else None)
        # Whether the provider's other variables may go to this server, as its key may.
        self.trusted = own_server or self._key_variable == service.key_variable
        # The cloud's identity, like a key, is shown to the provider's own servers alone.
        own_key = config.api_key_env or setting(service.key_variable)
        self.signs_in = bool(service.cloud_login) and own_server and not own_key
        key = "" if self.signs_in else self._read_key()
        url = urlsplit(address)
        if "@" in url.netloc:
            raise KijunError(
                tr("The address of the judge {judge} holds a user or a password.", judge=judge),
                tr(
                    "Take it out. Name the variable with the key as api_key_env under {table}.",
                    table=self._table,
                ),
            )
        self.key = key or _NO_KEY
        self.url = url._replace(query="", fragment="").geturl()
        self.query = dict(parse_qsl(url.query))
        self.host = url.netloc or config.provider  # all that is safe to show
        self._secrets = {
            key,
            *(value for field, value in self.query.items() if field != "api-version"),
            *(part for part in url.path.split("/") if len(part) >= _TOKEN_LENGTH),
        }
        self.hide = hiding(*self._secrets)

    def keep_secret(self, token: str) -> None:
        """Hide this token too, from now on."""
        if token not in self._secrets:
            self._secrets.add(token)
            self.hide = hiding(*self._secrets)

    def sign_in_advice(self) -> str:
        sign_in = tr(
            "Sign in with `{command}`, or give this machine an identity that may call the model.",
            command=self._cloud_login,
        )
        if not self._key_variable:
            return sign_in
        return sentences(
            sign_in, tr("To use a key instead, set {variable}.", variable=self._key_variable)
        )

    def stop(self, failure: Failure) -> KijunError:
        """The error that ends a run in which every call would fail in this way."""
        problem, fix = self._advice_on_setup(failure) or self._advice(failure)
        stopped = tr(
            "The judge {judge} ({model}) stopped: {problem}",
            judge=self.judge,
            model=self._model,
            problem=problem,
        )
        return KijunError(
            sentences(stopped, failure.message),
            sentences(fix, tr("Then run the same command again: it resumes.")),
        )

    def _advice_on_setup(self, failure: Failure) -> tuple[str, str] | None:
        """Advice for a failure that points at one thing in this judge's set-up."""
        host, table = self.host, self._table
        named = [name for name in self._params if name in re.findall(r"\w+", failure.message)]
        match failure.kind:
            case "bad_key" if self.signs_in:
                problem = tr("{host} refused the cloud's credentials.", host=host)
                fix = self.sign_in_advice()
            case "no_model" | "rejected" if "v1/responses" in failure.message:
                problem = tr("{host} serves this model only by the Responses API.", host=host)
                model = str(self._model).replace("/", "/responses/", 1)
                fix = tr('Set model = "{model}" under {table}.', model=model, table=table)
            case "rejected" | "too_long" if named:
                problem = tr("{host} rejects every call.", host=host)
                fix = tr(
                    "Correct or remove {name} in params under {table}.", name=named[0], table=table
                )
            case _:
                return None
        return problem, fix

    def _advice(self, failure: Failure) -> tuple[str, str]:
        """What the failure means, and what to do about it."""
        host, table = self.host, self._table
        match failure.kind:
            case "unreachable":
                problem = tr("{host} cannot be reached.", host=host)
                fix = network_advice(failure.message) or tr(
                    "Start the server, or correct base_url under {table}.", table=table
                )
            case "bad_key" if self._key_variable:
                problem = tr("{host} refused the key.", host=host)
                fix = tr("Set {variable} to a valid key.", variable=self._key_variable)
            case "bad_key":
                problem = tr("{host} needs a key.", host=host)
                fix = tr(
                    "A provider's key is sent to no other server unasked, so name the variable "
                    "that holds this server's key as api_key_env under {table}.",
                    table=table,
                )
            case "no_model":
                problem = tr("{host} has no such model or path.", host=host)
                fix = tr("Correct model or base_url under {table}.", table=table)
            case "no_credit":
                problem = tr("{host} says that the credit is spent.", host=host)
                fix = tr("Add credit, or raise the account's limit.")
            case "throttled":
                problem = tr("{host} throttles every call.", host=host)
                fix = tr("Wait, or lower concurrency under {table}.", table=table)
            case "over_limit":
                problem = tr(
                    "{host} allows this account fewer tokens than a call needs.", host=host
                )
                fix = tr(
                    "Raise the account's rate limit, or lower the token limit in params or show "
                    "less with sees under {table}.",
                    table=table,
                )
            case "timed_out":
                problem = tr("{host} answers no call in time.", host=host)
                fix = tr("Check the server, or raise timeout under {table}.", table=table)
            case "server_error":
                problem = tr("{host} fails on every call.", host=host)
                fix = tr("Check the server, and base_url under {table}.", table=table)
            case _:
                problem = tr("{host} rejects every call.", host=host)
                fix = tr(
                    "Check the model and params under {table}; where the server lacks structured "
                    "output, set structured = false.",
                    table=table,
                )
        return problem, fix

    def _read_key(self) -> str:
        variable = self._key_variable
        key = setting(variable)
        if variable and not key:
            raise KijunError(
                tr(
                    "The judge {judge} needs a key for {model}, and {variable} is not set.",
                    judge=self.judge,
                    model=self._model,
                    variable=variable,
                ),
                tr(
                    "Set {variable} in the environment. A local server needs no key: give its "
                    "base_url under {table}.",
                    variable=variable,
                    table=self._table,
                ),
            )
        if not (key.isascii() and key.isprintable()):
            raise KijunError(
                tr("{variable} holds a character that no key has.", variable=variable),
                tr("Copy the key again."),
            )
        return key

    def _no_address(self, variable: str | None) -> KijunError:
        problem = tr(
            "The judge {judge} has no valid address for {model}.",
            judge=self.judge,
            model=self._model,
        )
        if variable:
            fix = tr(
                "Set base_url under {table}, or {variable}, in the form http://HOST:PORT/PATH.",
                table=self._table,
                variable=variable,
            )
        else:
            fix = tr(
                "Set base_url under {table}, in the form http://HOST:PORT/PATH.", table=self._table
            )
        return KijunError(problem, fix)


def network_advice(message: str) -> str | None:
    """How to mend a connection that a certificate or a proxy stopped."""
    if "CERTIFICATE_VERIFY_FAILED" in message:
        return tr(
            "Its certificate is not trusted. If your company or proxy signs it, set SSL_CERT_FILE "
            "to that authority's PEM file."
        )
    if message.startswith((PROXY_FAILED, "HTTP 407")):
        return tr("Correct HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY.")
    return None


def setting(name: str | None) -> str:
    """An environment variable's value, or "" if it is not set."""
    return os.environ.get(name, "").strip() if name else ""


def _is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False

"""The check that every link leads to an allowed host."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from kijun.raters.checks.answers import InspectText, at
from kijun.records.checks import Urls
from kijun.records.findings import Finding
from kijun.records.outputs import Output
from kijun.records.texts import JAPANESE, narrow_prose

# What stands just before a host. Browsers take backslashes for slashes, and JSON escapes slashes.
_START = re.compile(
    r":(?:(?<=(?i:http):)|(?<=(?i:https):))[/\\]+|:(?<=[A-Za-z]:)(?<!(?i:file):)//"
    r"|\((?<=\]\()//|=[\"']//|\.(?<=(?i:www)\.)(?<![A-Za-z0-9./@\\-]....)(?=[A-Za-z0-9])"
)
_STOPS = r"\s/\\?#<>\""
# What follows an address with no space between: Japanese, Korean, arrows, signs and emoji.
_UNSPACED = f"{JAPANESE}\\uac00-\\ud7a3«»\\u2190-\\u2bff\\U0001f000-\\U0001faff"
_PROSE = rf"{_STOPS}'`*|,;!(){{}}\[\]\u2000-\u206f\u3000-\u303f\uff61-\uff65{_UNSPACED}"
# In prose a host ends where one of those begins, unless the address plainly goes on after it.
_IN_PROSE = re.compile(
    rf"(?:[^{_STOPS}@、。]{{0,256}}@)*+(?:\[[0-9A-Fa-f:.]+\]|"
    rf"(?:[{_UNSPACED}]{{1,63}}(?=\.[A-Za-z{JAPANESE}])|(?<=\.)[{JAPANESE}]{{1,63}}|[^{_PROSE}])*+)"
)
_IN_A_LINK = re.compile(rf"[^{_STOPS}')]*")  # where markup says how far the address goes
_LINK = re.compile(r"(?:\]\(|<|(?:href|src)=[\"'])(?:[A-Za-z]{1,10}:)?[/\\]+$")


def urls(entry: Urls) -> InspectText:
    hosts = {_spelled(host) for host in entry.hosts if not host.startswith("*.")}
    domains = tuple("." + _spelled(host[2:]) for host in entry.hosts if host.startswith("*."))

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        seen = narrow_prose(text)
        for opening in _START.finditer(seen):
            start = opening.end() - len("www.") if opening[0] == "." else opening.end()
            linked = _LINK.search(seen, max(0, start - 24), start)
            authority = (_IN_A_LINK if linked else _IN_PROSE).match(seen, start)
            if written := authority and authority[0].rstrip(".:_~"):
                host = _host(written)
                if host not in hosts and not host.endswith(domains):
                    yield Finding("It links to a host that is not allowed.", at(start), host)

    return inspect


@lru_cache(maxsize=1024)
def _host(authority: str) -> str:
    try:
        return _spelled(unquote(urlsplit("//" + authority).hostname or ""))
    except ValueError:
        return authority + "/"  # with a slash it is like no allowed host


def _spelled(host: str) -> str:
    """One spelling for a host, in Unicode or Punycode."""
    try:
        return (host if host.isascii() else host.encode("idna").decode()).lower().rstrip(".")
    except UnicodeError:
        return host

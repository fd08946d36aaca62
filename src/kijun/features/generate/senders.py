"""Sending one case to a Python function, a command or an HTTP endpoint, and reading its reply."""

import asyncio
import os
import shutil
import signal
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import urlsplit

from kijun.core.runner.functions import Caller, FunctionCrashed
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.agents import SystemConfig
from kijun.records.calls import Budget
from kijun.records.columns import MUST_PASS
from kijun.records.outputs import SYSTEM_ERROR

Columns = dict[str, Any]
Send = Callable[[Columns], Awaitable[Any]]

MAX_BYTES = 10_000_000
_ANSWERS = ("output", "messages")
# A system may add columns, such as the context that it retrieved, but not rewrite its own test.
_FIXED = (
    "id",
    "case_id",
    "system",
    "trial",
    "slices",
    "input",
    "reference",
    "expected_calls",
    MUST_PASS,
)
_LAST_BYTES = 1000  # of a command's standard error, where a traceback names its cause
# Only a request that was turned away is sent again: an agent that failed midway may have acted.
_BUSY = (429, 503)
# Until an endpoint has answered once, these mean a wrong url or key, and not a failed case.
_WRONG_SETUP = (403, 404, 405, 407, *range(300, 400))


class CaseFailed(Exception):
    """The system failed this one case. A broken set-up is a `KijunError`, and ends the run."""


class ByteStream(Protocol):
    async def read(self, n: int) -> bytes: ...


async def read_all(stream: ByteStream) -> bytes:
    """A whole reply, unless it is too large."""
    body = bytearray()
    while chunk := await stream.read(2**16):
        body += chunk
        _require_size(body)
    return bytes(body)


def parse(body: bytes) -> Any:
    """A command's or an endpoint's reply: an object of columns, or else the answer as text."""
    with suppress(json_text.NotJson):
        if _has_columns(reply := json_text.loads(body)):
            return reply
    return body.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def as_columns(reply: Any) -> Columns:
    """The columns that a system's reply adds to its case, as plain JSON values."""
    try:
        written = json_text.dumps([[reply]], convert=_plain)
    except json_text.Unwritable as error:
        # not translated: stored in the run
        raise CaseFailed(f"Its reply cannot be stored as JSON: {error}") from None
    _require_size(written)
    [[reply]] = json_text.loads(written)
    columns = reply if _has_columns(reply) else {"output": reply}
    if not isinstance(columns.get("messages") or [], list):
        # not translated: stored in the run
        raise CaseFailed("Its messages are not a list.")
    kept = {n: value for n, value in columns.items() if value is not None and n not in _FIXED}
    if not _has_columns(kept):
        # not translated: stored in the run
        raise CaseFailed("It returned nothing.")
    return kept


def _has_columns(reply: Any) -> bool:
    return isinstance(reply, dict) and any(name in reply for name in (*_ANSWERS, SYSTEM_ERROR))


def _plain(value: Any) -> Any:
    """JSON values for NumPy's, and for an SDK's message, which agents keep in their history."""
    import numpy as np

    if isinstance(value, np.ndarray) and value.ndim:
        return list(value)
    if isinstance(value, np.floating):
        return float(str(value))  # `item` would give a float32 digits that it never had
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    return value.model_dump(mode="json", exclude_none=True)


def _require_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        # not translated: stored in the run
        raise CaseFailed(f"Its reply is larger than {MAX_BYTES // 10**6} MB.")


def function_sender(caller: Caller, budget: Budget) -> Send:
    """Send each case to a Python function."""

    async def send(columns: Columns) -> Any:
        budget.spend()
        try:
            return await caller.call(columns)
        except FunctionCrashed as crash:
            raise CaseFailed(str(crash)) from None

    return send


def command_sender(where: str, command: Sequence[str], root: Path, budget: Budget) -> Send:
    """Start a command for each case, with the case on its standard input."""
    program, *arguments = command
    if os.name == "nt":  # it starts a path from Kijun's own folder, and `npx` is `npx.cmd` there
        is_path = Path(program).name != program
        program = shutil.which(str(root / program) if is_path else program) or program
    variables = {"PYTHONIOENCODING": "utf-8", **os.environ}  # and not Windows' code page

    async def start(case: IO[bytes], log: IO[bytes]) -> Process:
        try:
            return await asyncio.create_subprocess_exec(
                program,
                *arguments,
                cwd=root,
                env=variables,
                stdin=case,
                stdout=PIPE,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise KijunError(
                tr(
                    "{where}: {program!r} cannot be started: {why}.",
                    where=where,
                    program=command[0],
                    why=error.strerror,
                ),
                tr(
                    'Write command = ["PROGRAM", "ARGUMENT", ...]. It runs in {root}, with no '
                    "shell.",
                    root=root,
                ),
            ) from None

    async def send(columns: Columns) -> Any:
        budget.spend()
        with tempfile.TemporaryFile() as case, tempfile.TemporaryFile() as log:
            case.write(json_text.dumps(columns) + b"\n")
            case.seek(0)
            process = await start(case, log)
            assert process.stdout
            try:
                body = await read_all(process.stdout)
                code = await process.wait()
            except BaseException:
                await _stop(process)
                raise
            if code:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
                stderr = log.read().decode(errors="replace").strip()
                # not translated: stored in the run
                raise CaseFailed(f"It exited with {code}. {stderr}".strip())
        return parse(body)

    return send


async def _stop(process: Process) -> None:
    """Kill a command and whatever it started, which would otherwise go on spending."""
    with suppress(ProcessLookupError, PermissionError):  # macOS's error for a group that has ended
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    with suppress(TimeoutError):  # a child that left the group can hold the pipe open
        await asyncio.wait_for(process.communicate(), 1)


@asynccontextmanager
async def endpoint_sender(where: str, config: SystemConfig, budget: Budget) -> AsyncIterator[Send]:
    """Post each case to an HTTP endpoint, and again while it is busy."""
    from urllib.request import getproxies, proxy_bypass

    import aiohttp

    from kijun.providers.access import network_advice
    from kijun.providers.failures import retry_after
    from kijun.providers.sdk import connection_failure

    answered = False
    url = urlsplit(config.url or "")
    # aiohttp's `trust_env` would also send the passwords in .netrc.
    proxy = None if proxy_bypass(url.hostname or "") else getproxies().get(url.scheme)
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"

    async def post(body: bytes) -> tuple[int, float | None, bytes]:
        budget.spend()
        try:
            # A redirect could carry the secret headers to another host.
            async with session.post(config.url or "", data=body, allow_redirects=False) as reply:
                return reply.status, retry_after(reply.headers), await read_all(reply.content)
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            why = connection_failure(error).message
            raise KijunError(
                tr(
                    "{where}: {host} cannot be reached: {why}.",
                    where=where,
                    host=url.netloc.rpartition("@")[2],
                    why=why,
                ),
                network_advice(why)
                or tr(
                    "Start the system or correct its url, then run the same command: it resumes."
                ),
            ) from None
        except aiohttp.ClientError as error:
            # not translated: stored in the run
            raise CaseFailed(f"The connection broke: {type(error).__name__}.") from None

    async def send(columns: Columns) -> Any:
        nonlocal answered
        for retry in range(config.retries + 1):
            status, wait, body = await post(json_text.dumps(columns))
            if status not in _BUSY or retry == config.retries:
                break
            await asyncio.sleep(0.5 * 2**retry if wait is None else wait)
        if status in (401, 407) or (status in _WRONG_SETUP and not answered):
            raise KijunError(
                tr("{where}: the endpoint answered HTTP {status}.", where=where, status=status),
                network_advice(f"HTTP {status}")
                or tr(
                    "Correct its url or its key, then run the same command: it resumes. "
                    "Redirects are not followed."
                ),
            )
        if status >= 300:
            raise CaseFailed(f"HTTP {status}. {body.decode(errors='replace')}".strip())
        answered = True
        return parse(body)

    async with aiohttp.ClientSession(
        headers=_headers(where, config),
        proxy=proxy,
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),  # one trial must not continue another's session
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        yield send


def _headers(where: str, config: SystemConfig) -> dict[str, str]:
    def secret(variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if not value or not value.isprintable():
            raise KijunError(
                tr(
                    "{where}: the environment variable {variable} is not set to one line of text.",
                    where=where,
                    variable=variable,
                ),
                tr("Set it to the secret. Secrets are never read from kijun.toml."),
            )
        return value

    headers = {name: secret(variable) for name, variable in config.headers_env.items()}
    if config.api_key_env:
        headers["Authorization"] = f"Bearer {secret(config.api_key_env)}"
    return {"Content-Type": "application/json"} | headers

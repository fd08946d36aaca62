"""A system that is a program. A case goes to its standard input as JSON, and never near a shell."""

import asyncio
import os
import signal
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import orjson

from kijun.errors import KijunError
from kijun.records.calls import Budget
from kijun.systems.replies import Columns, Failed, Send, parse, read_all

_LAST_BYTES = 1000  # of its standard error, where a traceback names its cause


def sender(where: str, command: Sequence[str], root: Path, budget: Budget) -> Send:
    async def start(case: IO[bytes], log: IO[bytes]) -> Process:
        try:
            return await asyncio.create_subprocess_exec(
                *command, cwd=root, stdin=case, stdout=PIPE, stderr=log, start_new_session=True
            )
        except OSError as error:
            raise KijunError(
                f"{where}: {command[0]!r} cannot be started: {error.strerror}.",
                f'Write command = ["PROGRAM", "ARGUMENT", ...]. It runs in {root}, with no shell.',
            ) from None

    async def send(columns: Columns) -> Any:
        budget.spend()
        with tempfile.TemporaryFile() as case, tempfile.TemporaryFile() as log:
            case.write(orjson.dumps(columns, option=orjson.OPT_APPEND_NEWLINE))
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
                said = log.read().decode(errors="replace").strip()
                raise Failed(f"It exited with {code}. {said}".strip())
        return parse(body)

    return send


async def _stop(process: Process) -> None:
    """With whatever it started, which would otherwise go on spending."""
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    with suppress(TimeoutError):  # a child that left the group can hold the pipe open
        await asyncio.wait_for(process.communicate(), 1)

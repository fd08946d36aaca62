"""What the benchmarks share: the command as a process of its own, and what that used."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Used(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float  # at the peak


def kijun(folder, *args, exits=(0,), env=None):
    command, began = [sys.executable, "-m", "kijun", *map(str, args)], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in exits:
        sys.exit(f"Failed: {command}")
    return Used(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)

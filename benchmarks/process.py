"""What the benchmarks share: the command as a process of its own, and what that used."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]
ENVIRONMENTS = Path(tempfile.gettempdir(), "kijun-peers")


class Used(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float  # at the peak


def kijun(folder, *args, exits=(0,), env=None, python=sys.executable):
    command, began = [python, "-m", "kijun", *map(str, args)], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in exits:
        sys.exit(f"Failed: {command}")
    return Used(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def python_of(name):
    return ENVIRONMENTS / name / "bin/python"


def install(name, *arguments):
    """Give `uv pip install` these arguments, in the environment `name`. Return its Python."""
    folder = ENVIRONMENTS / name
    if not folder.exists():
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    pip = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", folder]
    subprocess.run([*pip, *arguments], check=True, cwd=folder)
    return python_of(name)


def install_kijun(commit=None):
    """Install the checkout, or one of its commits, as users have it, with the locked libraries."""
    source = f"kijun @ git+{CHECKOUT.as_uri()}@{commit}" if commit else CHECKOUT
    export = ["uv", "export", "-q", "--frozen", "--no-emit-project", "--no-hashes"]
    with tempfile.NamedTemporaryFile() as locked:
        subprocess.run(export, check=True, cwd=CHECKOUT, stdout=locked)
        return install(commit or "kijun", source, "--reinstall-package=kijun", "-c", locked.name)

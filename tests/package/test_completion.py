"""Completion in real shells, set up by the lines that the manual gives."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from kijun.cli import kijun
from support import REPOSITORY

# What comes before the manual's line, and what then asks for the words that may follow `kijun ca`.
SHELLS = {
    "bash": (
        "",
        'COMP_WORDS=(kijun ca) COMP_CWORD=1; _kijun_completion kijun; echo "${COMPREPLY[@]}"',
    ),
    "zsh": (
        "compdef() { : }; _describe() { echo ${(P)3} }",
        "words=(kijun ca) CURRENT=2; _kijun_completion",
    ),
    "fish": ("", "complete --do-complete 'kijun ca'"),
}


def offered(line):
    *args, incomplete = line.split(" ")
    return ShellComplete(kijun, {}, "kijun", "").get_completions(args, incomplete)


@pytest.mark.parametrize("shell", SHELLS)
def test_the_manuals_line_sets_it_up(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    manual = (REPOSITORY / "docs/install.md").read_text(encoding="utf-8")
    line = re.search(rf"`([^`]*{shell}_source[^`]*)`", manual)[1].replace(r"\|", "|")
    before, ask = SHELLS[shell]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        [shell, "-c", f"{before}\n{line}\n{ask}"], env={"PATH": path, "HOME": tmp_path}, text=True
    )
    assert printed.split()[0].partition(":")[0] == "calibrate"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("db ex", ["export"]),
        ("gate new.jsonl --b", ["--bundle", "--base"]),
        ("gate --where a=b --format j", ["json", "junit"]),
        ("calibrate --threshold 0.5 --hu", ["--human"]),
    ],
)
def test_commands_options_and_choices_complete(line, words):
    assert [item.value for item in offered(line)] == words


@pytest.mark.parametrize(
    "line",
    [
        *("init --from", "add labels", "sheet run", "generate", "score", "calibrate"),
        *("probe --pairs", "lock --baseline", "gate", "compare old", "monitor", "db import"),
    ],
)
def test_a_file_completes_as_one(line):
    assert [item.type for item in offered(f"{line} x")] == ["file"]


def test_it_loads_none_of_the_heavy_libraries():
    asked = {"_KIJUN_COMPLETE": "bash_complete", "COMP_WORDS": "kijun gate --", "COMP_CWORD": "2"}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kijun"],
        env=os.environ | asked,
        capture_output=True,
        text=True,
    )
    assert "--replay" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert loaded & {"click", "pydantic", "polars", "numpy", "sqlalchemy", "rich"} == {"click"}

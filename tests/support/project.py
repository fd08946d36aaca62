"""A project folder, and the real command run inside it."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from kijun.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Folder:
    root: Path

    def write(self, name, content):
        """Text as it is, dedented; a list of dicts as JSON Lines."""
        if isinstance(content, str):
            text = textwrap.dedent(content)
        else:
            text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def run(self, *args, code=0):
        """The command in this process, which saves its start-up. `code=None` takes any exit."""
        out, err = StringIO(), StringIO()
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                main([str(arg) for arg in args])
            except SystemExit as stopped:
                result = Result(stopped.code, out.getvalue(), err.getvalue())
        assert "Kijun crashed" not in result.err, result.err
        assert code in (None, result.code), f"exit {result.code}\n{result.out}\n{result.err}"
        return result

    def report(self, *args, code=0):
        return self.run(*args, "--format", "json", code=code).json

    def refused(self, *args):
        """The message of a command that must exit 2."""
        return self.run(*args, code=2).err

    def start(self, *args, env=None, **options):
        """The command as a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "kijun", *map(str, args)],
            cwd=self.root,
            env=os.environ | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        )

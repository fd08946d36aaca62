"""Write tests/formats/vN/: one project's files in today's formats, made by the real commands.

Run `python scripts/fixtures.py N`, with the next N, after raising the version of any format.
A folder that a release has shipped is never written again: every later Kijun must open it.
"""

import gzip
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

import kijun  # noqa: E402
from kijun.features.gate.bundle import read_bundle  # noqa: E402
from kijun.features.gate.review import add_ruling  # noqa: E402
from support import formats, releases  # noqa: E402
from support.project import Folder  # noqa: E402

JUDGE = 'def judge(input, output):\n    return "good" in output\n'
FOREVER = 36_500  # days, so that nothing in a fixture expires
MORE = f"""
    [monitor]
    sample = 1

    [privacy]
    names = "keep"
    retention_days = {FOREVER}
"""


def write(folder):
    with tempfile.TemporaryDirectory() as scratch:
        project = Folder(Path(scratch, "project"))
        approve(project)
        review(project)
        use(project)
        pack(project)
        for path in filter(Path.is_file, project.root.rglob("*")):
            content = (
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            if any(os.fsencode(local) in content for local in (scratch, TESTS.parent)):
                sys.exit(f"{path.name} holds a path of this machine.")
        shutil.copytree(project.root, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))


def approve(project):
    """Two locks, so that there are two versions of the anchors, and an amendment."""
    releases.configure(project, policy=f"recalibrate_days = {FOREVER}", more=MORE)
    project.write("marks.py", JUDGE)
    project.write("../baseline.jsonl", formats.BASELINE)
    releases.label(project)
    releases.lock(project)
    releases.label(project, n=6, run="追加")
    releases.lock(project, "--drop-anchor", formats.anchors(project)[0].id, "--reason", "A twin.")


def review(project):
    """A held release, a ruling on one of its outputs, and then an approval."""
    releases.gate(project, formats.HELD, "--bundle", "bundle.json", code=4)
    bundle, signed = project.root / "bundle.json", {"name": "rater-1", "reason": "読みました。"}
    case = kijun.replay(bundle, folder=project.root).steps.review.cases[0]
    add_ruling(project.root, read_bundle(bundle), case.judge, case.after[0], label="pass", **signed)
    kijun.approve(bundle, folder=project.root, **signed).require_pass()


def use(project):
    """Something for each of the store's tables and most kinds of document."""
    verdicts = [{"id": f"golden-{i}", "judge": "recorded", "score": i % 3 / 2} for i in range(60)]
    project.run("add", "verdicts", project.write("../verdicts.jsonl", verdicts), "--run", "golden")
    project.run("calibrate")
    project.run("probe", "--size", 5, code=None)
    project.run("monitor", project.write("../day.jsonl", formats.traffic(1)), "--at", "2026-03-01")
    project.run("token", "add", "rater-1")
    project.run(
        "add", "outputs", project.write("../gone.jsonl", formats.traffic(0)), "--run", "gone"
    )
    project.run("db", "purge", "--run", "gone")


def pack(project):
    project.run("db", "export", "export.jsonl.gz")
    database = project.root / ".kijun/kijun.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the one file holds it all
    (project.root / "kijun.db.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))
    shutil.rmtree(project.root / ".kijun")
    with patch.dict(os.environ, KIJUN_KEY=formats.KEY):
        releases.label(project)
        project.run("db", "export", "encrypted.jsonl.gz")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    if (target := TESTS / f"formats/v{sys.argv[1]}").exists():
        sys.exit(f"{target} exists. Delete it first, if no release has shipped its formats.")
    for name in ("KIJUN_STORE", "KIJUN_KEY"):
        os.environ.pop(name, None)
    write(target)

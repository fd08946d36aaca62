"""A bundle is a file of a gate's evidence, from which it can decide again with no store."""

from pathlib import Path

from kijun.errors import KijunError
from kijun.features.gate.analysis.evidence import Evidence
from kijun.files.destinations import private_file
from kijun.files.project import parse_versioned
from kijun.i18n import tr


def write_bundle(path: str | Path, evidence: Evidence) -> None:
    with private_file(Path(path)) as file:
        file.write(evidence.stored().encode() + b"\n")


def read_bundle(path: str | Path) -> Evidence:
    """The evidence that `--bundle` saved."""
    fix = tr("Give a file that `kijun gate --bundle PATH` saved.")
    if not Path(path).exists():
        raise KijunError(tr("There is no bundle at {path}.", path=path), fix)
    return parse_versioned(Evidence, Path(path).read_bytes(), str(path), fix)

"""A command loads only what it needs."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

import kijun.features

FEATURES = [f"kijun.features.{found.name}" for found in iter_modules(kijun.features.__path__)]


def loaded_by(code, folder):
    script = f"import atexit, sys\natexit.register(lambda: print(*sys.modules))\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_every_public_name_of_a_package_loads_and_no_other_does():
    for package in map(import_module, ["kijun", *FEATURES]):
        for name in getattr(package, "__all__", ()):
            assert not isinstance(getattr(package, name), type(sys)), name  # hidden by a module
        with pytest.raises(AttributeError, match=f"'{package.__name__}' has no attribute 'typo'"):
            _ = package.typo


def test_a_features_package_loads_none_of_its_modules(tmp_path):
    loaded = loaded_by("import " + ", ".join(FEATURES), tmp_path)
    ours = {name for name in loaded if name.startswith("kijun")}
    assert ours == {"kijun", "kijun.lazy", "kijun.features", *FEATURES}


def test_adding_outputs_loads_no_frames_no_statistics_and_no_runner(tmp_path):
    (tmp_path / "kijun.toml").write_text('criteria.right.question = "Is it right?"')
    (tmp_path / "a.jsonl").write_text('{"id": "1", "input": "Hello?", "output": "Hello."}\n')
    code = "from kijun.cli import main\nmain(['add', 'outputs', 'a.jsonl', '--run', 'a'])"
    loaded = loaded_by(code, tmp_path)
    assert "kijun.store" in loaded
    assert not loaded & {
        "numpy",
        "polars",
        "sqlalchemy.dialects.postgresql",
        "kijun.core.runner",
        "kijun.privacy.detector",
        "openai",
        "anthropic",
    }


def test_a_replay_loads_no_store(tmp_path):
    bundle = Path(__file__).parents[1] / "formats/v2/bundle.json"
    code = f"import kijun\nkijun.replay({str(bundle)!r})"
    loaded = loaded_by(code, tmp_path)
    assert "kijun.features.gate.analysis.decide" in loaded
    assert not loaded & {"sqlalchemy", "numpy.testing", "kijun.core.workspace"}


def test_importing_scipy_leaves_numpy_whole(tmp_path):
    code = (
        "from kijun.stats.scipy import special\nimport numpy\n"
        "assert special.ndtr(0) == 0.5\n"
        "assert numpy.testing is sys.modules['numpy.testing']"
    )
    assert "scipy.special" in loaded_by(code, tmp_path)

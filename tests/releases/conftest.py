import shutil

import pytest

from support import releases
from support.project import Folder


@pytest.fixture(scope="session")
def _locked_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("locked") / "project"
    root.mkdir()
    releases.lock(releases.prepare(Folder(root)))
    return root


@pytest.fixture
def checkout(_locked_once, project):
    """A locked project as CI finds it: with no store."""
    ignore = shutil.ignore_patterns(".kijun")
    shutil.copytree(_locked_once, project.root, ignore=ignore, dirs_exist_ok=True)
    shutil.copy(_locked_once.parent / "baseline.jsonl", project.root.parent)
    return project

import shutil

import pytest

from support.project import Folder
from support.traffic import Production


@pytest.fixture(scope="session")
def _projects(tmp_path_factory):
    """A project that is only locked, and one with five quiet days, to copy from."""
    locked, settled = (tmp_path_factory.mktemp(name) for name in ("locked", "settled"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("KIJUN_STORE", raising=False)
        patch.delenv("KIJUN_KEY", raising=False)
        Production(Folder(locked)).lock()
        assert _copy(locked, Folder(settled)).causes(range(5)) == ["noise"] * 5
    return locked, settled


@pytest.fixture
def locked(_projects, project):
    return _copy(_projects[0], project)


@pytest.fixture
def settled(_projects, project):
    return _copy(_projects[1], project)


def _copy(root, project):
    shutil.copytree(root, project.root, dirs_exist_ok=True)
    return Production(project)

import shutil

import pytest

from support import shop


@pytest.fixture(scope="session")
def first_locked(tmp_path_factory):
    return tmp_path_factory.mktemp("locked") / "project"


@pytest.fixture
def locked(project, first_locked):
    """The shop with its judge locked. Later tests copy the first one's."""
    if first_locked.exists():
        shutil.copytree(first_locked, project.root, dirs_exist_ok=True)
    else:
        shop.start(project, 120, labelled=120)
        shop.lock(project)
        shutil.copytree(project.root, first_locked)
    return project

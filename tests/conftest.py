import os

import pytest
from hypothesis import settings

from support.project import Folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test may reach a developer's own store, key or provider."""
    for name in list(os.environ):
        if name.startswith(("KIJUN_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("CI", raising=False)  # where it is set, refusals quote nothing
    monkeypatch.setenv("KIJUN_DEBUG", "1")
    monkeypatch.setenv("KIJUN_LANG", "en")


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    return Folder(root)

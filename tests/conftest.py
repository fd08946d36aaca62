import os

import pytest
from hypothesis import settings

from support.project import Folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The clouds' libraries would otherwise look in the home folder, and ask metadata servers.
NO_AMBIENT_CREDENTIALS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
    "NO_GCE_CHECK": "true",
}


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test may reach a developer's own store, key or provider."""
    providers = ("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "CLOUD_ML_")
    for name in list(os.environ):
        if name.startswith(("KIJUN_", "LANGFUSE_", "PHOENIX_", *providers)):
            monkeypatch.delenv(name)
    for name, value in NO_AMBIENT_CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CI", raising=False)  # where it is set, refusals quote nothing
    monkeypatch.setenv("KIJUN_DEBUG", "1")
    monkeypatch.setenv("KIJUN_LANG", "en")


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    return Folder(root)

"""What tests share: public data, and a project to run the real command in."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def shared(path):
    """A public data file. These live beside the repository, and are never copied into it."""
    found = REPOSITORY.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs the public test files at ../shared/{path}")
    return found

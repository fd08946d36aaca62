import os

import pytest

from kijun.errors import KijunError
from kijun.files.lock import git, tracked_files
from kijun.records.base import digest


def test_git_is_needed_only_in_a_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert tracked_files(tmp_path) == {}
    (tmp_path / ".git").mkdir()
    with pytest.raises(KijunError, match="git is not installed"):
        tracked_files(tmp_path)


def test_each_edit_is_seen_in_a_file_named_in_shift_jis(tmp_path):
    file = tmp_path / os.fsdecode("規約.txt".encode("cp932"))
    file.write_text("one")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    seen = set()
    for text in ("one", "two", "three"):
        file.write_text(text)
        seen.add(digest(tracked_files(tmp_path)))
    assert len(seen) == 3

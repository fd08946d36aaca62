"""What one running server knows: its project, its address, and its owner's token."""

import secrets
import threading
from collections.abc import Iterator
from pathlib import Path

from kijun.analysis.gate.evidence import Evidence
from kijun.engine.people.desk import Desk
from kijun.engine.people.releases import Releases
from kijun.engine.workspace import Workspace
from kijun.files.project import CONFIG
from kijun.store.tokens import Holder, Tokens, new_token


class Site:
    """`workspace` is None where a bundle is reviewed outside any project."""

    def __init__(self, workspace: Workspace | None, url: str, bundle: Evidence | None) -> None:
        self.url, self.has_project, self.has_bundle = url, bool(workspace), bool(bundle)
        self.root = workspace.root if workspace else Path.cwd()
        self.releases = Releases(
            self.root, workspace.store.documents if workspace else None, bundle
        )
        self._owner_token = new_token()  # never stored, so it ends with the server
        self._lock = threading.Lock()
        self._desk = Desk(workspace) if workspace else None
        self._edited = list(self._edit_times())

    @property
    def link(self) -> str:
        return f"{self.url}/?token={self._owner_token}"

    def is_owner(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self._owner_token.encode())

    def holder(self, token: str) -> Holder | None:
        return Tokens(self._desk.store.database).holder(token) if self._desk else None

    def desk(self) -> Desk:
        """In step with the store, and with edits to the config, rubrics and examples."""
        with self._lock:
            if (edited := list(self._edit_times())) != self._edited:
                self._desk, self._edited = Desk(Workspace.find(self.root)), edited
            assert self._desk is not None
            self._desk.ledger.refresh()
            return self._desk

    def _edit_times(self) -> Iterator[object]:
        if self._desk:
            judges = self._desk.workspace.judges.values()
            code = (name for judge in judges if judge.function for name in judge.function.files)
            named = (name for j in judges for name in (j.config.rubric, j.config.examples) if name)
            for path in (self.root / name for name in (CONFIG, *named, *code)):
                yield path.exists() and path.stat().st_mtime_ns

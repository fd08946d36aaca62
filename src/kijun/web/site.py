"""What all requests to one running server share."""

import secrets
import threading
from pathlib import Path

from kijun.core.workspace import Workspace, project_files
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.history import Releases
from kijun.features.labelling.labelling import Labelling
from kijun.files.lock import LOCK
from kijun.files.project import CONFIG
from kijun.store.tokens import Holder, Tokens, new_token


class Site:
    """The project as a server holds it. `workspace` is None for a bundle outside any project."""

    def __init__(self, workspace: Workspace | None, url: str, bundle: Evidence | None) -> None:
        self.url, self.has_project, self.has_bundle = url, bool(workspace), bool(bundle)
        self.root = workspace.root if workspace else Path.cwd()
        self.releases = Releases(
            self.root, workspace.store.documents if workspace else None, bundle
        )
        self._owner_token = new_token()  # never stored, so it ends with the server
        self._lock = threading.Lock()
        self._labelling = Labelling(workspace) if workspace else None
        self._edited = self._watch() if workspace else {}

    @property
    def link(self) -> str:
        return f"{self.url}/?token={self._owner_token}"

    def is_owner(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self._owner_token.encode())

    def holder(self, token: str) -> Holder | None:
        return Tokens(self._labelling.store.database).holder(token) if self._labelling else None

    def labelling(self) -> Labelling:
        """In step with the store, and with edits to the config, lock, rubrics and code."""
        with self._lock:
            if any(_edit_time(path) != was for path, was in self._edited.items()):
                edited = self._watch()
                self._labelling = Labelling(Workspace.find(self.root), self._labelling)
                self._edited = edited
            assert self._labelling is not None
            self._labelling.cache.refresh()
            return self._labelling

    def _watch(self) -> dict[Path, int]:
        """When each file of the project was last edited."""
        files = (self.root / CONFIG, self.root / LOCK, *project_files(self.root))
        return {path: _edit_time(path) for path in files}


def _edit_time(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0

"""`init --github`: write the workflow, the Action and the code owners into a repository."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LOCK, git
from kijun.files.project import CONFIG, read_text, write_whole
from kijun.i18n import tr
from kijun.render.blocks import Block, Headline, Next, Text
from kijun.render.figures import listed
from kijun.render.report import Report

_WORKFLOW, _ACTION = ".github/workflows/kijun.yml", ".github/actions/kijun/action.yml"
_CODE_OWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first
_OWNER = re.compile(r"@[\w-]+(/[\w.-]+)?|[\w.+-]+@[\w.-]+")


class WorkflowWritten(Report):
    """The report of `init --github`."""

    files: list[str]
    systems: int

    def blocks(self) -> Iterator[Block]:
        yield Headline(tr("Set up the gate for GitHub: {names}.", names=listed(self.files)))
        if self.systems != 1:
            yield Text(
                tr(
                    "The gate runs one `[systems.NAME]` entry. Add it to `kijun.toml`, or choose "
                    "among several with `system:` in the workflow."
                ),
                "warn",
            )
        yield Next(
            tr(
                "Check the workflow's install step and keys, and commit these files. In the "
                "branch's rules, require the check `gate` and a review from code owners."
            )
        )


def init_github(workspace: Workspace, owner: str) -> WorkflowWritten:
    """Write a GitHub workflow that gates pull requests, and make `owner` the gate's code owner.

    The Action is written anew each time. A workflow that is there stays as it is.
    """
    if not _OWNER.fullmatch(owner):
        raise KijunError(
            tr("{owner!r} cannot be a code owner.", owner=owner),
            tr("Give @user, @organisation/team or an email address."),
        )
    if not (found := git(workspace.root, "rev-parse", "--show-toplevel")):
        raise KijunError(
            tr("{root} is not in a git repository.", root=workspace.root), tr("Run `git init`.")
        )
    top = Path(found.strip()).resolve()
    folder = workspace.root.relative_to(top)
    texts = {_ACTION: _template("action.yml")}
    if not (top / _WORKFLOW).exists():
        texts[_WORKFLOW] = _workflow(top, folder)
    owners = next((path for path in _CODE_OWNERS if (top / path).exists()), _CODE_OWNERS[0])
    lines = read_text(top, owners).splitlines() if (top / owners).exists() else []
    rules = [f"{path} {owner}" for path in _guarded(workspace, folder)]
    if new := [rule for rule in rules if rule not in lines]:
        texts[owners] = "\n".join([*lines, *new, ""])
    write_whole({top / path: text for path, text in texts.items()})
    return WorkflowWritten(files=sorted(texts), systems=len(workspace.config.systems))


def _template(name: str) -> str:
    return files("kijun.features.ci").joinpath(name).read_text(encoding="utf-8")


def _workflow(top: Path, folder: Path) -> str:
    remote = git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "main"
    branch = remote.strip().removeprefix("origin/")
    text = _template("workflow.yml").replace("[main]", json.dumps([branch]))
    return text.replace("directory: .", f"directory: {json.dumps(folder.as_posix())}")


def _guarded(workspace: Workspace, folder: Path) -> list[str]:
    """The paths through which a branch could change its own gate, as CODEOWNERS spells them."""
    config = workspace.config
    calls = (getattr(e, "call", None) for e in (*config.judges.values(), *config.checks.values()))
    modules = {call.partition(":")[0].replace(".", "/") + ".py" for call in calls if call}
    code = sorted(path for path in modules if (workspace.root / path).exists())
    own = [f"/{(folder / path).as_posix()}" for path in ("evals", LOCK, CONFIG, *code)]
    return [path.replace(" ", r"\ ") for path in (*own, "/.github")]

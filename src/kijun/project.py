"""A project in Python. Its methods are the commands, and return the same reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    Never,
    ParamSpec,
    TypeVar,
    cast,
    overload,
)

from kijun.core.given import Callables, name_of
from kijun.core.runner.plan import DryRun, Plan
from kijun.core.workspace import Workspace
from kijun.features.calibrate.command import calibrate
from kijun.features.choose.command import choose
from kijun.features.ci.command import ci_gate, ci_promote
from kijun.features.ci.setup import init_github
from kijun.features.estimate.command import estimate
from kijun.features.gate.command import gate
from kijun.features.gate.compare import compare
from kijun.features.generate.command import generate
from kijun.features.improve.command import improve
from kijun.features.ingest import add
from kijun.features.ingest.cases import add_cases
from kijun.features.ingest.outputs import add_outputs
from kijun.features.ingest.sheet import sheet
from kijun.features.lock.command import lock
from kijun.features.monitor.command import monitor
from kijun.features.probe.command import probe
from kijun.features.rank.command import rank
from kijun.features.score.command import score
from kijun.features.score.export import export, results
from kijun.features.score.trace import trace
from kijun.features.upkeep import db, tokens
from kijun.files.options import several
from kijun.files.project import find_root
from kijun.i18n import Language, in_language

Given = ParamSpec("Given")
Result = TypeVar("Result")
# What a method may return in place of its report: `Plan` in a dry run, and otherwise nothing.
if TYPE_CHECKING:
    import typing_extensions

    Planned = typing_extensions.TypeVar("Planned", default=Never)
else:
    Planned = TypeVar("Planned")

# One name may stand for a list of them. Left as it is, it would be read letter by letter.
_NAMES = {"judges", "runs", "raters", "show", "drop_anchors"}


def _method(
    command: Callable[Concatenate[Workspace, Given], Result],
) -> Callable[Concatenate["Project[Planned]", Given], Result | Planned]:
    """Make a command a method. It reads the config anew, since a notebook outlives edits to it."""

    @wraps(command)
    def method(
        self: "Project[Planned]", /, *args: Given.args, **kwargs: Given.kwargs
    ) -> Result | Planned:
        for key in kwargs.keys() & _NAMES:
            kwargs[key] = several(cast(str, kwargs[key]))
        with in_language(self.lang):
            judges = dict(self.judges)
            if "judges" in kwargs:
                kwargs["judges"], passed = _names_and_callables(kwargs["judges"])
                judges |= passed
            found = Workspace.find(self.root, judges, self.checks)
            workspace = replace(
                found, max_calls=self.max_calls, dry_run=self.dry_run, cluster=self.cluster
            )
            try:
                return command(workspace, *args, **kwargs)
            except DryRun as stopped:
                return cast(Planned, stopped.plan)

    return method


def _names_and_callables(judges: Any) -> tuple[list[str], Callables]:
    """The names in a method's `judges`, and the callables that some of them stand for."""
    if isinstance(judges, Mapping):
        return list(judges), judges
    given = [judges] if callable(judges) else list(judges or ())
    names = [name_of(judge) if callable(judge) else judge for judge in given]
    return names, {name: j for name, j in zip(names, given, strict=True) if callable(j)}


@dataclass(frozen=True)
class Project(Generic[Planned]):
    """What `kijun.open` returns. Each method is a command, and returns that command's report."""

    root: Path
    max_calls: int | None = None
    dry_run: bool = False
    cluster: str | None = None
    lang: Language | None = None
    judges: Callables = field(default_factory=dict, hash=False)
    checks: Callables = field(default_factory=dict, hash=False)

    add_outputs = _method(add_outputs)
    add_labels = _method(add.add_labels)
    add_verdicts = _method(add.add_verdicts)
    add_export = _method(add.add_export)
    add_cases = _method(add_cases)
    sheet = _method(sheet)
    generate = _method(generate)
    score = _method(score)
    results = _method(results)
    export = _method(export)
    trace = _method(trace)
    calibrate = _method(calibrate)
    choose = _method(choose)
    probe = _method(probe)
    improve = _method(improve)
    compare = _method(compare)
    rank = _method(rank)
    lock = _method(lock)
    gate = _method(gate)
    init_github = _method(init_github)
    ci_gate = _method(ci_gate)
    ci_promote = _method(ci_promote)
    monitor = _method(monitor)
    estimate = _method(estimate)
    add_token = _method(tokens.add_token)
    list_tokens = _method(tokens.list_tokens)
    revoke_token = _method(tokens.revoke_token)
    db_verify = _method(db.db_verify)
    db_migrate = _method(db.db_migrate)
    db_purge = _method(db.db_purge)
    db_export = _method(db.db_export)
    db_import = _method(db.db_import)


@overload
def open(
    folder: str | Path = ".",
    *,
    max_calls: int | None = None,
    dry_run: Literal[False] = False,
    cluster: str | None = None,
    lang: Language | None = None,
    judges: Callables | None = None,
    checks: Callables | None = None,
) -> Project[Never]: ...
@overload
def open(
    folder: str | Path = ".",
    *,
    max_calls: int | None = None,
    dry_run: bool,
    cluster: str | None = None,
    lang: Language | None = None,
    judges: Callables | None = None,
    checks: Callables | None = None,
) -> Project[Plan]: ...
def open(
    folder: str | Path = ".",
    *,
    max_calls: int | None = None,
    dry_run: bool = False,
    cluster: str | None = None,
    lang: Language | None = None,
    judges: Callables | None = None,
    checks: Callables | None = None,
) -> Project[Never] | Project[Plan]:
    """The project in `folder`, or in the nearest folder above it that holds `kijun.toml`.

    No method then makes more than `max_calls` calls. With `dry_run`, one that would make calls
    returns its plan instead. `cluster` is the address of a Dask scheduler. `lang` is the language
    of reports and errors. `judges` and `checks` give callables by name, which join those of
    `kijun.toml` or take their place.
    """
    with in_language(lang):
        root = find_root(Path(folder))
    return Project(root, max_calls, dry_run, cluster, lang, judges or {}, checks or {})

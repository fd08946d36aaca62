"""An open project: its config, files, store and judges, and the limits on what it may spend."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kijun.core.given import Callables, given_functions, with_callables
from kijun.core.judges.judge import Judge
from kijun.core.judges.panel import Panel
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.files.lock import from_disk, read_locked
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_examples, read_outputs
from kijun.files.project import CONFIG, find_root, nearest_root, parse_config, read_text
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.checks import FunctionCheck, JsonSchema
from kijun.records.config import Config
from kijun.records.outputs import Output, Run
from kijun.records.ratings import RaterKind

if TYPE_CHECKING:  # the store is slow to import, and some commands need none
    from kijun.store import Store


@dataclass(frozen=True)
class Workspace:
    """What every command works on. Its store and judges open on first use."""

    root: Path
    config: Config
    max_calls: int | None = None
    dry_run: bool = False
    cluster: str | None = None
    given: Mapping[str, Function] = field(default_factory=dict)  # passed in from Python, by `call`

    @classmethod
    def find(
        cls,
        start: str | Path = ".",
        judges: Callables | None = None,
        checks: Callables | None = None,
    ) -> Self:
        """The project at or above `start`, with these callables among its judges and checks."""
        root, callables = find_root(Path(start)), {"judges": judges or {}, "checks": checks or {}}
        config = parse_config(read_text(root, CONFIG), amend=partial(with_callables, callables))
        return cls(root, config, given=given_functions(callables, root, config))

    @property
    def store_url(self) -> str:
        from kijun.store.database import default_url

        return os.environ.get("KIJUN_STORE") or default_url(self.root)

    @cached_property
    def store(self) -> "Store":
        from kijun.store import Store

        return Store(self.store_url, os.environ.get("KIJUN_KEY"), self.config.slice_columns)

    @cached_property
    def judges(self) -> dict[str, Judge]:
        """The live judges, by name."""
        return {name: self._judge(name) for name, entry in self.config.judges.items() if entry.live}

    def pick_judges(self, names: Collection[str], recorded: Collection[str] = ()) -> list[Judge]:
        """The live judges among `names`, or all of them where no name is given."""
        known = sorted({*self.judges, *recorded})
        if unknown := [name for name in names if name not in known]:
            raise KijunError(
                tr("There is no judge named {name!r}.", name=unknown[0]),
                tr("The judges are: {names}.", names=", ".join(known))
                if known
                else tr("This project has no judge yet. Add one to kijun.toml."),
            )
        return [judge for name, judge in self.judges.items() if not names or name in names]

    def check_function(self, name: str) -> Function:
        """The function of a check that has `call`."""
        entry = self.config.checks[name]
        assert isinstance(entry, FunctionCheck)
        return self._function(entry.call, f"checks.{name}", entry.reads)

    def rater(self, judge: Judge) -> int:
        """The store's key for this version of `judge`.

        Edited code never reuses old verdicts, and nor does the same model's name on another server.
        """
        return self.store.raters.key(judge.name, judge.kind, judge.contract, _code(judge))

    def known_rater(self, judge: Judge) -> int | None:
        """The same key, without storing it. None if this version has never been asked."""
        return self.store.raters.find(judge.name, judge.kind, judge.contract, _code(judge))

    def run(self, source: Source, options: ReadOptions | None = None) -> Run:
        """The stored run of that name, or else a stored copy of that file, frame or list."""
        if run := self.named_run(source):
            return run
        name = Path(source).name if isinstance(source, str | Path) else "outputs"
        return self.store.runs.add(Run(name, role="file"), self.outputs(source, options))[0]

    def named_run(self, source: Source) -> Run | None:
        """The stored run that `source` names, or None where it is a file, a frame or a list."""
        if not isinstance(source, str) or source == "-":
            return None
        run, exists = self.store.runs.find(source), Path(source).exists()
        if run and Path(source).is_file():
            raise KijunError(
                tr("{source!r} is both a stored run and a file.", source=source),
                tr(
                    "For the file, write ./{source}. For the run, use another folder.",
                    source=source,
                ),
            )
        if not run and not exists and not Path(source).suffix[1:].isalpha():
            raise self.store.runs.unknown(source)
        return run

    def read_options(self, given: ReadOptions | None) -> ReadOptions:
        """`given`, with the names of columns that the config saves."""
        return replace(given or ReadOptions(), saved=self.config.columns)

    def outputs(self, source: Source, options: ReadOptions | None = None) -> Iterator[Output]:
        """The outputs in a table or in another tool's export, without storing them."""
        from kijun.files.exports import as_table

        with as_table(source, self.read_options(options)) as (table, how):
            yield from read_outputs(table, how, self.config.slice_columns)

    def rated_runs(self, kind: RaterKind, names: Collection[str] = ()) -> list[Run]:
        """The runs in `names`, or else every run that holds ratings of this kind."""
        if names:
            return [self.store.runs.get(name) for name in names]
        rated = self.store.ratings.runs_rated_by(kind)
        return [run for run in self.store.runs.all() if run.key in rated]

    def _judge(self, name: str) -> Judge:
        entry, criterion_name = self.config.judges[name], self.config.criterion_of(name)
        if entry.panel:
            return Panel.of(name, entry, [self._judge(member) for member in entry.panel])
        criterion = self.config.criteria[criterion_name]
        where = f"judges.{name}"
        return Judge(
            name,
            entry,
            criterion_name,
            criterion,
            rubric=read_text(self.root, entry.rubric).strip() if entry.rubric else "",
            examples=read_examples(self.root, entry.examples, criterion) if entry.examples else (),
            function=self._function(entry.call, where, entry.reads) if entry.call else None,
            locked_sees=() if entry.sees else self._locked_sees.get(name, ()),
        )

    @cached_property
    def _locked_sees(self) -> dict[str, tuple[str, ...]]:
        approved = read_locked(from_disk(self.root))
        locked = approved.lock.judges if approved else {}
        return {name: tuple(judge.contract.get("sees", ())) for name, judge in locked.items()}

    def _function(self, call: str, where: str, reads: tuple[str, ...] | None) -> Function:
        return self.given.get(call) or Function(call, self.root, where, reads)


def _code(judge: Judge) -> str:
    if isinstance(judge, Panel):
        return short(digest({member.name: _code(member) for member in judge.members}))
    return judge.function.code if judge.function else _server(judge.address)


def _server(address: str) -> str:
    """Identify a server by a digest, since its address may hold a token. Its query is ignored."""
    return address and short(digest(address.partition("?")[0].rstrip("/").removesuffix("/v1")))


def project_files(start: Path) -> Iterator[Path]:
    """The rubrics, examples, schemas, tools and code of the project around `start`, if any."""
    if (root := nearest_root(start)) is None:
        return
    config = parse_config(read_text(root, CONFIG))
    named = [config.agents.tools]
    for name, judge in config.judges.items():
        named += [judge.rubric, judge.examples]
        if judge.call:
            named += Function(judge.call, root, f"judges.{name}", judge.reads).files
    for name, check in config.checks.items():
        if isinstance(check, JsonSchema) and isinstance(check.shape, str):
            named.append(check.shape)
        if isinstance(check, FunctionCheck):
            named += Function(check.call, root, f"checks.{name}", check.reads).files
    yield from (root / path for path in named if path)

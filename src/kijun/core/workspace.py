"""An open project: its config, files, store and judges, and the limits on what it may spend."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from kijun.core.judges.judge import Judge
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_examples, read_outputs
from kijun.files.project import CONFIG, find_root, nearest_root, parse_config, read_text
from kijun.records.base import digest, short
from kijun.records.checks import FunctionCheck, JsonSchema
from kijun.records.config import Config
from kijun.records.outputs import Run
from kijun.records.ratings import RaterKind
from kijun.store import Store
from kijun.store.database import default_url


@dataclass(frozen=True)
class Workspace:
    root: Path
    config: Config
    max_calls: int | None = None
    dry_run: bool = False
    cluster: str | None = None

    @classmethod
    def find(cls, start: str | Path = ".") -> Self:
        root = find_root(Path(start))
        return cls(root, parse_config(read_text(root, CONFIG)))

    @property
    def store_url(self) -> str:
        return os.environ.get("KIJUN_STORE") or default_url(self.root)

    @cached_property
    def store(self) -> Store:
        return Store(self.store_url, os.environ.get("KIJUN_KEY"), self.config.slice_columns)

    @cached_property
    def judges(self) -> dict[str, Judge]:
        """The live judges, by name."""
        return {name: self._judge(name) for name, entry in self.config.judges.items() if entry.live}

    def pick_judges(self, names: Collection[str], recorded: Collection[str] = ()) -> list[Judge]:
        """The live judges among `names`, or all of them where no name is given."""
        for name in set(names) - {*self.judges, *recorded}:
            known = ", ".join(sorted({*self.judges, *recorded})) or "none"
            raise KijunError(f"There is no judge named {name!r}.", f"The judges are: {known}.")
        return [judge for name, judge in self.judges.items() if not names or name in names]

    def rater(self, judge: Judge) -> int:
        """The store's key for this version of `judge`.

        Edited code never reuses old verdicts, and nor does the same model's name on another server.
        """
        code = judge.function.code if judge.function else _server(judge.config.address)
        return self.store.raters.key(judge.name, judge.kind, judge.contract, code)

    def run(self, source: Source, options: ReadOptions | None = None) -> Run:
        """The stored run of that name, or else a stored copy of that file, frame or list."""
        if isinstance(source, str) and source != "-":
            run, is_file = self.store.runs.find(source), Path(source).is_file()
            if run and is_file:
                raise KijunError(
                    f"{source!r} is both a stored run and a file.",
                    f"For the file, write ./{source}. For the run, use another folder.",
                )
            if run:
                return run
            if not is_file and not Path(source).suffix[1:].isalpha():
                raise self.store.runs.unknown(source)
        name = Path(source).name if isinstance(source, str | Path) else "outputs"
        rows = read_outputs(source, options or ReadOptions(), self.config.slice_columns)
        return self.store.runs.add(Run(name, role="file"), rows)[0]

    def rated_runs(self, kind: RaterKind, names: Collection[str] = ()) -> list[Run]:
        """The runs in `names`, or else every run that holds ratings of this kind."""
        if names:
            return [self.store.runs.get(name) for name in names]
        rated = self.store.ratings.runs_rated_by(kind)
        return [run for run in self.store.runs.all() if run.key in rated]

    def _judge(self, name: str) -> Judge:
        entry, criterion_name = self.config.judges[name], self.config.criterion_of(name)
        criterion = self.config.criteria[criterion_name]
        where = f"judges.{name}"
        return Judge(
            name,
            entry,
            criterion_name,
            criterion,
            rubric=read_text(self.root, entry.rubric).strip() if entry.rubric else "",
            examples=read_examples(self.root, entry.examples, criterion) if entry.examples else (),
            function=Function(entry.call, self.root, where, entry.reads) if entry.call else None,
        )


def _server(address: str) -> str:
    """A digest, since an address may hold a token. A token in its query may change freely."""
    return address and short(digest(address.partition("?")[0].rstrip("/").removesuffix("/v1")))


def project_files(start: Path) -> Iterator[Path]:
    """Rubrics, examples, schemas, tools and all that functions read. Outside a project, none."""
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

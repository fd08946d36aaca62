"""`kijun init`: start a project."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from kijun.files.options import ReadOptions, Source
from kijun.files.proposals import Proposal, propose
from kijun.files.starter import write_project
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.report import Report


class Started(Report):
    files: list[str]
    criteria: dict[str, tuple[str, ...]]  # each with its labels
    slices: tuple[str, ...]
    first_command: str

    def blocks(self) -> Iterator[Block]:
        yield Headline(f"Started a project: {' and '.join(self.files)}.")
        rows = [[name, ", ".join(labels)] for name, labels in self.criteria.items()]
        yield Table(["Criterion", "Labels, from worst to best"], rows)
        if self.slices:
            yield Text(f"Slices: {', '.join(self.slices)}.")
        yield Next(f"Put your own question in `kijun.toml`, then run `{self.first_command}`.")


def init(
    folder: str | Path = ".", *, source: Source = None, options: ReadOptions | None = None
) -> Started:
    """Write a commented `kijun.toml` and a rubric to edit, overwriting nothing.

    Given a table or another tool's export as `source`, the config follows its columns.
    """
    options = options or ReadOptions()
    proposal = Proposal() if source is None else propose(source, options)
    command = ["kijun", "add", "outputs", "FILE", "--run", "v1"]
    if isinstance(source, str | Path) and proposal.holds != "ratings":  # which need outputs first
        command[2:4] = proposal.holds, str(source)
        command += [f"--column={name}={own}" for name, own in options.columns.items()]
    return Started(
        files=write_project(Path(folder), proposal),
        criteria={name: criterion.labels for name, criterion in proposal.criteria.items()},
        slices=proposal.slices,
        first_command=shlex.join(command),
    )

"""`kijun init`: start a project."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kijun.files.options import ReadOptions, Source
from kijun.files.proposals import Proposal, propose
from kijun.files.starter import write_project
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.figures import listed
from kijun.render.report import Report


class Started(Report):
    files: list[str]
    criteria: dict[str, tuple[str, ...]]  # each with its labels
    slices: tuple[str, ...]
    guessed_columns: dict[str, str]  # Kijun's name: the file's
    first_command: str

    def blocks(self) -> Iterator[Block]:
        yield Headline(f"Started a project: {listed(self.files)}.")
        rows = [[name, ", ".join(labels)] for name, labels in self.criteria.items()]
        yield Table(["Criterion", "Labels, from worst to best"], rows)
        if self.slices:
            yield Text(f"Slices: {', '.join(self.slices)}.")
        if guesses := [f"`{own}` is the {name}" for name, own in self.guessed_columns.items()]:
            yield Text(f"A guess from the columns' names: {', '.join(guesses)}.")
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
        command += _flags(replace(options, columns={**proposal.guessed, **options.columns}))
    return Started(
        files=write_project(Path(folder), proposal),
        criteria={name: criterion.labels for name, criterion in proposal.criteria.items()},
        slices=proposal.slices,
        guessed_columns=proposal.guessed,
        first_command=shlex.join(command),
    )


def _flags(options: ReadOptions) -> Iterator[str]:
    """What reads the file again in the same way."""
    for flag, pairs in (("--column", options.columns.items()), ("--where", options.where)):
        for name, value in pairs:
            yield from (flag, f"{name}={value}")
    for name in ("encoding", "sheet", "date_order"):
        if (value := getattr(options, name)) != getattr(ReadOptions(), name):
            yield from (f"--{name.replace('_', '-')}", value)

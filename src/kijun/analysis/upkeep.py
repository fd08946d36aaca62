"""The reports of `kijun db`."""

from collections.abc import Iterator
from typing import Literal

from kijun.render.blocks import Badge, Block, Headline, Next, Table, Text
from kijun.render.figures import count, listed
from kijun.render.report import Report


class StoreReport(Report):
    store: str  # its path, or its URL without the password
    format: str
    encrypted: bool
    rows: dict[str, int]  # by table

    @property
    def contents(self) -> str:
        return listed([count(self.rows[f"{noun}s"], noun) for noun in ("run", "output", "rating")])

    @property
    def whereabouts(self) -> Text:
        state = "encrypted" if self.encrypted else "not encrypted"
        return Text(f"The store is `{self.store}`. It has format {self.format}, and is {state}.")


class Verified(StoreReport):
    problems: list[str]  # the first few
    problem_count: int

    @property
    def exit_code(self) -> int:
        return 1 if self.problems else 0

    def blocks(self) -> Iterator[Block]:
        if not self.problems:
            yield Headline(f"The store is sound: {self.contents}.", Badge("ok", "good"))
            yield self.whereabouts
            yield Next("`kijun db export FILE` makes a backup.")
            return
        found = count(self.problem_count, "problem")
        yield Headline(f"The store has {found}.", Badge("not sound", "bad"))
        yield self.whereabouts
        yield Table(["Problem"], [[problem] for problem in self.problems])
        yield Next("For damage, move the store away and restore it with `kijun db import FILE`.")


class Migrated(StoreReport):
    format_before: str | None  # None where there was no store
    newly_encrypted: bool

    def blocks(self) -> Iterator[Block]:
        if self.format_before is None:
            yield Headline("Created an empty store.")
        elif self.newly_encrypted:
            yield Headline(f"Encrypted the store with KIJUN_KEY: {self.contents}.")
        elif self.format_before != self.format:
            yield Headline(f"Moved the store from format {self.format_before} to {self.format}.")
        else:
            yield Headline("The store is up to date, and nothing was changed.")
        yield self.whereabouts
        if self.newly_encrypted:
            yield Next("Keep the key safe, and replace older backups, which are not encrypted.")
        else:
            yield Next("`kijun db verify` reads all of it.")


class Moved(StoreReport):
    direction: Literal["export", "import"]
    file: str

    def blocks(self) -> Iterator[Block]:
        if self.direction == "import":
            yield Headline(f"Imported {self.contents} from {self.file}.")
            yield self.whereabouts
            yield Next("`kijun db verify` reads all of it.")
            return
        yield Headline(f"Exported {self.contents} to {self.file}.")
        if self.encrypted:
            yield Text("Its texts are encrypted, and importing it needs the same `KIJUN_KEY`.")
        else:
            yield Text("It holds every text in the clear, so keep it out of git.", "warn")
        yield Next(f"`kijun db import {self.file}` loads it into an empty store.")


class Purge(Report):
    what: str  # in words that follow "the text of"
    dry_run: bool
    outputs: int
    ratings: int  # that lost their reason or raw reply
    documents: int  # saved reports and drafts
    runs: dict[str, int]  # outputs, by run
    in_tracked_files: bool  # some came from the baseline or the anchors

    def blocks(self) -> Iterator[Block]:
        kinds = [
            (self.outputs, "output", "outputs"),
            (self.ratings, "rating's reason", "ratings' reasons"),
            (self.documents, "saved report or draft", "saved reports or drafts"),
        ]
        removed = [count(*kind) for kind in kinds if kind[0]]
        if not removed:
            yield Headline(f"The store holds no text of {self.what}.")
            yield Next("Nothing needs doing.")
            return
        verb = "Would purge" if self.dry_run else "Purged"
        yield Headline(f"{verb} the text of {self.what}: {listed(removed)}.")
        if self.runs:
            yield Table(["Run", "Outputs"], list(self.runs.items()))
        yield Text("Counts and verdicts stay.")
        if self.in_tracked_files:
            yield Text("The baseline or anchors under `evals/` hold some of it too.", "warn")
        if self.dry_run:
            yield Next("Run it without `--dry-run`. A purge cannot be undone.")
        else:
            yield Next("Purge reaches only the store. Remove the text from files and backups too.")

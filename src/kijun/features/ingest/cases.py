"""`add cases`: grow the suite from production's masked samples."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kijun.core.git_guard import guard_cases
from kijun.core.lock_changes import require_lock
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.generate import cases_among
from kijun.files.lock import CASES
from kijun.files.project import json_lines, read_text, write_whole
from kijun.i18n import tr, trn
from kijun.records.base import digest, short
from kijun.records.columns import MUST_PASS
from kijun.records.outputs import HISTORY, Output
from kijun.render.blocks import Block, Headline, Next, Text
from kijun.render.figures import listed
from kijun.render.report import Report

_ASKED = ("input", HISTORY)  # two cases that are alike in these are one


class CasesAdded(Report):
    """The report of `add cases`."""

    added: int
    cases: int
    unfilled: list[str]  # columns that every earlier case has, and some new ones lack

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            trn(
                "Added {n:,} case from production to `{path}`, which now has {cases:,}.",
                "Added {n:,} cases from production to `{path}`, which now has {cases:,}.",
                self.added,
                path=CASES,
                cases=self.cases,
            )
        )
        if self.unfilled:
            lacking = tr(
                "Production did not supply these columns, so fill them in: {names}.",
                names=listed(self.unfilled),
            )
            yield Text(lacking, "warn")
        yield Next(
            tr(
                "Commit it, and gate with `--cases {path}`. The new cases join the baseline when "
                "that release is promoted.",
                path=CASES,
            )
        )


def add_cases(
    workspace: Workspace, count: int = 50, *, allow_production: str | None = None
) -> CasesAdded:
    """Add up to `count` questions from `monitor`'s masked samples to `evals/cases.jsonl`.

    They are first refused and shown, with the code to give as `allow_production` once a person has
    read them. Where that file is missing, it starts with the baseline's cases.
    """
    path = workspace.root / CASES
    if path.exists():
        suite, text = list(workspace.outputs(path)), read_text(workspace.root, CASES)
    else:
        suite = cases_among(require_lock(workspace).baseline(), workspace.config)
        text = json_lines(case.row for case in suite)
    new = list(islice(_unseen(workspace, suite), count))
    if not new:
        raise KijunError(
            tr("The store has no production sample with an `input` that the suite lacks."),
            tr("Take in traffic with `kijun monitor FILE`, or set KIJUN_STORE to where that runs."),
        )
    guard_cases(new, allow_production)
    write_whole({path: text.rstrip("\n") + "\n" + json_lines(case.row for case in new)})
    usual = set.intersection(*({*case.fields} for case in suite)) - {MUST_PASS}
    unfilled = sorted(name for name in usual if not all(name in case.fields for case in new))
    return CasesAdded(added=len(new), cases=len(suite) + len(new), unfilled=unfilled)


def _question(case: Output) -> str:
    return digest([case.get(name) for name in _ASKED])


def _unseen(workspace: Workspace, suite: Sequence[Output]) -> list[Output]:
    """Each sampled question that the suite lacks, with only the columns that the suite has.

    The order is by digest: it ignores what judges said, and a second run shows the same cases.
    """
    runs, known = workspace.store.runs, {*map(_question, suite)}
    columns = {*_ASKED}.union(*(case.fields for case in suite)) - {MUST_PASS}
    slices = {name for case in suite for name in case.slices}
    found = {}
    for run in runs.all("production"):
        for sample in cases_among(runs.outputs(run), workspace.config):
            if sample.has("input") and (question := _question(sample)) not in known:
                id = f"production-{short(question)}"  # a request's own id may identify someone
                fields = {name: v for name, v in sample.fields.items() if name in columns}
                sliced = {name: v for name, v in sample.slices.items() if name in slices}
                found[question] = Output(id, id, fields, sliced)
    taken = {case.id for case in suite}  # a person may have edited its text since
    return [found[question] for question in sorted(found) if found[question].id not in taken]

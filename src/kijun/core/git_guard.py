"""Keeps personal data, and production text that nobody has read, out of the files that git holds.

Both refusals quote users' text. They are errors, so that no report or stored document holds it.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LockedFiles
from kijun.i18n import sentences, tr
from kijun.privacy.detector import PersonalDataDetector, identity
from kijun.privacy.finding import personal_values, redacted
from kijun.privacy.masking import PLACEHOLDER
from kijun.records.base import digest, short
from kijun.records.lock import Anchor
from kijun.records.outputs import ANSWERS, Output, as_text
from kijun.records.privacy import PrivacyConfig

Name = TypeVar("Name")

_CONVERSATION = ("input", "messages", *ANSWERS)


@dataclass(frozen=True)
class PrivateValue:
    """One piece of personal data, and every place where it was found."""

    text: str  # as it is first spelled
    kind: str
    places: list[tuple[str, str]] = field(default_factory=list)  # each row's id, and the column


class PrivateValueFinder:
    """Finds the personal values that are in no public column, and in no `tracked` row."""

    def __init__(self, privacy: PrivacyConfig, tracked: Sequence[Output] = ()) -> None:
        self._detector, self._public = PersonalDataDetector(privacy), privacy.public_columns
        self._tracked = tracked
        # By column, what need not be searched: trials and releases repeat their cases' texts.
        self._harmless: dict[str, set[str | int]] = defaultdict(set)
        for row in tracked:
            for column, content in row.row.items():
                if isinstance(content, str):
                    self._harmless[column].add(content)

    def find(self, rows: Sequence[Output]) -> list[PrivateValue]:
        """Each distinct one in `rows`."""
        found: dict[str, PrivateValue] = {}
        for row in rows:
            for column, content in row.row.items():
                is_plain = isinstance(content, str | int)
                if column in self._public or (is_plain and content in self._harmless[column]):
                    continue
                values = personal_values({column: content}, self._detector)
                if is_plain and not values:
                    self._harmless[column].add(content)
                for value in (value for value in values if value.sure):
                    first = PrivateValue(value.text, value.kind)
                    found.setdefault(identity(value.text), first).places.append((row.id, column))
        if found:
            published = [{column: row.get(column) for column in self._public} for row in rows]
            known = [published, [row.row for row in self._tracked]]
            for value in personal_values(known, self._detector):
                found.pop(identity(value.text), None)
        return list(found.values())


class LockGuard:
    """Checks what a lock would put into git. A baseline that has grown is checked again."""

    def __init__(
        self,
        workspace: Workspace,
        approved: LockedFiles | None,
        anchors: Sequence[Anchor],
        code: str | None,
        personal_code: str | None,
    ) -> None:
        self._workspace, self._anchors = workspace, anchors
        self._code, self._personal_code = code, personal_code
        self._tracked = _tracked(approved)
        self._unchanged = {output.digest for output in self._tracked}
        self._finder = PrivateValueFinder(workspace.config.privacy, self._tracked)

    def check(self, baseline: Sequence[Output]) -> None:
        """Refuse a baseline and new anchors that may not go into git, with every reason at once."""
        workspace, tracked = self._workspace, self._tracked
        new = {(output.id, False): output for output in baseline}
        new |= {(anchor.id, True): Output.from_row(anchor.output) for anchor in self._anchors}
        if tracked:
            new = {key: row for key, row in new.items() if row.digest not in self._unchanged}
        unread = {_named(*key): new[key].row for key in _from_production(workspace, new, tracked)}
        values = self._finder.find([*new.values()])
        other_way = tr(
            "To leave an anchor out, add --drop-anchor ID. For the baseline, choose other outputs."
        )
        refusals = [
            _personal_data_refusal(workspace.config.privacy, values, self._personal_code),
            _production_refusal(unread, self._code, other_way),
        ]
        match [refusal for refusal in refusals if refusal]:
            case [refusal]:
                raise refusal
            case [first, second]:
                problem = first.problem + "\n" + first.fix + "\n\n" + second.problem
                raise KijunError(problem, second.fix)


def _named(id: str, is_anchor: bool) -> str:
    return tr("the anchor {id}", id=id) if is_anchor else tr("the baseline's row {id}", id=id)


def guard_cases(cases: Sequence[Output], code: str | None) -> None:
    """Refuse cases from production's masked samples, until a person has read them."""
    rows: dict[str, Mapping[str, Any]] = {case.id: case.fields | case.slices for case in cases}
    other_way = tr("To leave one out, delete its line from the file before you commit it.")
    if refusal := _production_refusal(rows, code, other_way):
        raise refusal


def guard_proposal(
    workspace: Workspace, proposed: Judge, tuned_on: Iterable[Output], code: str | None
) -> None:
    """Refuse a proposal that was tuned on production text, until a person has read it."""
    if not _from_production(workspace, {str(output.key): output for output in tuned_on}):
        return
    shown: dict[str, Mapping[str, Any]] = {tr("the proposal"): {"rubric": proposed.rubric}}
    for number, example in enumerate(proposed.examples, 1):
        shown[tr("the example {number}", number=number)] = example.shown | {
            "reason": example.reason
        }
    other_way = tr("To propose without production text, name the other runs with --run.")
    if refusal := _production_refusal(shown, code, other_way):
        raise refusal


def private_values(privacy: PrivacyConfig, rows: Sequence[Output]) -> list[PrivateValue]:
    """Each distinct personal value in `rows`, but for those in a public column."""
    return PrivateValueFinder(privacy).find(rows)


def without_private_values(
    privacy: PrivacyConfig, rows: Sequence[Output], tracked_text: str
) -> Callable[[str], str]:
    """A function that takes the private values of `rows` out of a text that may quote them."""
    values = [value for value in private_values(privacy, rows) if value.text not in tracked_text]

    def clean(text: str) -> str:
        for value in values:
            text = text.replace(value.text, f"<{value.kind.upper()}>")
        return text

    return clean


def _from_production(
    workspace: Workspace, rows: Mapping[Name, Output], tracked: Sequence[Output] = ()
) -> list[Name]:
    """The names of the `rows` that hold production text which no `tracked` row holds.

    A row is known by its case id and its text, so a copy in a file or another run counts too.
    """
    runs = workspace.store.runs
    if not (rows and (periods := runs.all("production"))):
        return []
    cases = {row.case_id for row in rows.values()}
    keys = runs.frame(periods).filter(pl.col("case_id").is_in(cases))["output"]
    sampled = defaultdict(list)
    for output in runs.fetch(keys):
        sampled[output.case_id].append(output)

    def copied_columns(row: Output) -> set[tuple[int, str]]:
        return {(o.key, column) for o in sampled[row.case_id] for column in _copied(o, row)}

    known = set(chain.from_iterable(map(copied_columns, tracked)))
    return [name for name, row in rows.items() if copied_columns(row) - known]


def _copied(sampled: Output, row: Output) -> list[str]:
    """The columns of `sampled` that stand in `row`, masked or not, and under any name."""
    if sampled.fields == row.fields:
        return list(sampled.fields)
    texts = [as_text(value) for value in row.fields.values()]

    def appears(value: Any) -> bool:
        unmasked = PLACEHOLDER.split(as_text(value))[::2]
        return any(all(piece in text for piece in unmasked) for text in texts)

    return [c for c in _CONVERSATION if sampled.fields.get(c) and appears(sampled.fields[c])]


def _tracked(approved: LockedFiles | None) -> list[Output]:
    """The rows that git already holds. A new lock may replace a baseline that is lost."""
    if approved is None:
        return []
    anchors = [Output.from_row(anchor.output) for anchor in approved.anchors()]
    return anchors + (approved.intact_baseline() or [])


def _production_refusal(
    rows: Mapping[str, Mapping[str, Any]], code: str | None, other_way: str
) -> KijunError | None:
    """The error that shows `rows`, unless `code` is their digest: it agrees to that text alone."""
    expected = short(digest(sorted(map(digest, rows.values()))))[:8]
    if not rows or code == expected:
        return None
    problem = tr("Text from production would go into git, where no purge can reach it.")
    if code:
        problem = sentences(problem, tr("The code {code} was not given for this text.", code=code))
    if _in_ci():
        return _without_text(problem)
    shown = (
        f"\n\n  {_printable(name)}"
        + "".join(f"\n    {_printable(c)}: {_printable(as_text(v))}" for c, v in row.items())
        for name, row in rows.items()
    )
    return KijunError(
        problem + "".join(shown) + "\n",
        tr(
            "Read it: masking misses some personal data. If all of it may be "
            "committed, run this again with --allow-production {expected} (in Python, "
            'allow_production="{expected}").',
            expected=expected,
        )
        + "\n"
        + other_way,
    )


def _personal_data_refusal(
    privacy: PrivacyConfig, values: Sequence[PrivateValue], code: str | None
) -> KijunError | None:
    """The error that shows `values`, unless `code` is their digest: it agrees to those alone."""
    expected = short(digest(sorted(identity(value.text) for value in values)))[:8]
    if not values or code == expected:
        return None
    detector = PersonalDataDetector(privacy)
    problem = tr("These values look like personal data, and would go into git:")
    problem += "".join(f"\n  {_described(value, detector)}" for value in values)
    if _in_ci():
        return _without_text(problem)
    allow = json.dumps([*privacy.allow, *(value.text for value in values)], ensure_ascii=False)
    return KijunError(
        problem,
        tr(
            "Remove from the rows what is private. For what is public, put this line "
            "under [privacy] in kijun.toml, in place of any `allow` there:\n\nallow = "
            "{allow}\n\nIf a whole column is public, such as retrieved help pages, name "
            'it there instead, as in public_columns = ["context"].',
            allow=allow,
        )
        + "\n\n"
        + tr(
            "Or, if every value above is public, run this again with --allow-personal {expected} "
            '(in Python, allow_personal="{expected}").',
            expected=expected,
        ),
    )


def _without_text(problem: str) -> KijunError:
    return KijunError(
        problem,
        tr("The text is not shown, since CI is set and logs are kept. Run this on your machine."),
    )


def _described(value: PrivateValue, detector: PersonalDataDetector) -> str:
    ids, columns = zip(*value.places, strict=True)
    named = ", ".join(redacted(column, detector) for column in sorted(set(columns)))
    where = tr(
        "columns: {columns}; rows: {rows}; first: {first}",
        columns=named,
        rows=len(set(ids)),
        first=redacted(ids[0], detector),
    )
    return _printable(f"{value.kind}{'' if _in_ci() else ' ' + value.text} ({where})")


def _printable(text: str) -> str:
    """Spell out control characters, with which a row could hide text from a terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def _in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")

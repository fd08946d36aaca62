"""From an export to the tables that `add outputs`, `labels` and `verdicts` take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kijun.errors import KijunError
from kijun.files import cells
from kijun.files.columns import NONE, key
from kijun.files.exports.common import PARTS, Export, Grade, part_key
from kijun.files.options import NamedRows, ReadOptions
from kijun.files.outputs import no_id, read_rows
from kijun.files.pages import nothing_kept
from kijun.i18n import sentences, tr, tr_later
from kijun.records.config import Config
from kijun.records.criteria import FAIL, PASS, PASS_FAIL
from kijun.records.messages import holds_call
from kijun.records.outputs import SYSTEM_ERROR, Output
from kijun.render.figures import listed

OVERALL = "overall"  # the criterion of graders that name none, where the project has several
Row = dict[str, Any]


def output_rows(export: Export, options: ReadOptions) -> tuple[dict[str, Row], list[str]]:
    """By their keys, the rows that `--where` keeps; and the ids of the others."""
    given = list(export.outputs.values())
    redundant = {  # an exchange of two messages is all in the input and the output
        "messages": not export.of_traces and all(_is_exchange(row) for row in given),
        "trial": all(row.get("trial") == 1 for row in given),
    }
    shown = [
        {name: value for name, value in row.items() if not redundant.get(name)} for row in given
    ]
    read = read_rows(NamedRows(export.source, shown), options, (), ["id"]) if given else ()
    kept, others = {}, []
    for at, (row, fields, slices, keep) in zip(export.outputs, read, strict=True):
        if "id" not in fields:
            raise no_id(export.source, row)
        if keep:
            kept[at] = {"case_id": fields["id"], **fields, "slices": slices}
        else:
            others.append(fields["id"])
    if given and not kept:
        raise nothing_kept(export.source, options.where)
    _tell_apart(list(kept.values()))
    return kept, sorted(set(others) - {row["id"] for row in kept.values()})


def stored_ids(outputs: Iterable[Output]) -> dict[str, str]:
    """For a file of grades alone: each key that a grade may give, and its stored output's id."""
    return {
        key: output.id
        for output in outputs
        for key in (output.id, *(part_key(output.id, p) for p in output.fields.get(PARTS, ())))
    }


def _is_exchange(row: Row) -> bool:
    messages = row.get("messages", [])
    ended = "output" in row or SYSTEM_ERROR in row
    return ended and isinstance(messages, list) and len(messages) <= 2 and not holds_call(messages)


def _tell_apart(rows: Sequence[Row]) -> None:
    """Where a case has several outputs, its id gains the system and the trial, as they vary."""
    if len({row["id"] for row in rows}) < len(rows):
        for mark, column in (("@", "system"), ("#", "trial")):
            if len({row.get(column) for row in rows}) > 1:
                for row in rows:
                    row["id"] = f"{row['id']}{mark}{row.get(column)}"


@dataclass(frozen=True, slots=True)
class GradeReader:
    """How to read an export's grades under a project's criteria."""

    config: Config
    options: ReadOptions
    criterion: str | None = None  # for graders that name none
    renamed: Mapping[str, str] = field(default_factory=dict)  # the tool's name: the criterion

    def criterion_of(self, grade: Grade) -> str:
        """The name of the criterion that a grade answers."""
        criteria, entry = self.config.criteria, self.config.judges.get(grade.rater)
        name = self.renamed.get(grade.name) or (entry and entry.criterion) or grade.name
        if known := next((own for own in criteria if key(own) == key(name)), None):
            return known
        if grade.named_criterion or name != grade.name:
            return name
        return self.criterion or (next(iter(criteria)) if len(criteria) == 1 else OVERALL)

    def tables(self, export: Export, ids: Mapping[str, str]) -> tuple[list[Row], list[Row]]:
        """The verdicts and the labels on the outputs in `ids`, which gives each key's id."""
        verdicts, repeats = [], Counter[tuple[str, ...]]()
        labels: dict[tuple[str, ...], Row] = {}
        for grade in self._directed(export):
            if grade.of not in ids:
                export.left_out[tr_later("grades on outputs that the run does not hold")] += 1
                continue
            slot = (ids[grade.of], self.criterion_of(grade), grade.rater)
            row = {"id": slot[0], "criterion": slot[1], "reason": grade.reason}
            if not grade.person:
                answer = {"label": grade.label, "score": grade.score, "repeat": repeats[slot]}
                verdicts.append(row | answer | {"judge": grade.rater})
                repeats[slot] += 1
            elif grade.answer is not None:
                self._require_known(export, grade, *slot[:2])
                if slot in labels:
                    export.left_out[tr_later("labels that the same person later changed")] += 1
                labels[slot] = row | {"label": grade.answer, "rater": grade.rater}
        return verdicts, list(labels.values())

    def _directed(self, export: Export) -> Iterator[Grade]:
        """The grades, turned around where `--reversed` says so."""
        by_name: dict[str, list[Grade]] = defaultdict(list)
        for grade in export.grades:
            by_name[grade.name].append(grade)
        named = {*self.renamed, *self.options.reversed, *self.options.not_reversed}
        if name := min(named - set(by_name), default=None):
            raise KijunError(
                tr("{source} has no grades named {name!r}.", source=export.source, name=name),
                tr("Use one of: {names}.", names=listed([*by_name] or [NONE], 30)),
            )
        for name, grades in by_name.items():
            if name in self.options.reversed:
                yield from (_reversed(export, grade) for grade in grades)
            elif all(grade.directed for grade in grades):
                yield from grades
            elif cells.names_a_fault(name) and name not in self.options.not_reversed:
                self._question_direction(export, name, grades)
                yield from grades
            elif {grade.score for grade in grades} <= {0, 1, None}:
                yield from (replace(grade, label=grade.answer) for grade in grades)
            else:
                yield from grades

    def _question_direction(self, export: Export, name: str, grades: list[Grade]) -> None:
        words = {grade.answer if grade.person else grade.label for grade in grades}
        why = tr(
            "{name!r} in {source} looks reversed: its name is that of a fault.",
            name=name,
            source=export.source,
        )
        used = self.config.criteria.get(self.criterion_of(grades[0]))
        if used and used.labels == (FAIL, PASS) and cells.open_to_doubt(filter(None, words)):
            raise KijunError(why, cells.how_to_settle(name))
        export.notes.append(
            sentences(
                why, tr("If more of it is worse, add it again with `--reversed {name}`.", name=name)
            )
        )

    def _require_known(self, export: Export, grade: Grade, id: str, name: str) -> None:
        criterion = self.config.criteria.get(name)
        if criterion and not criterion.read(grade.answer or ""):
            raise KijunError(
                tr(
                    "{source}: the label {answer!r} from {rater} on {id!r} is not one of "
                    "{name}'s: {names}.",
                    source=export.source,
                    answer=(grade.answer or "")[:80],
                    rater=grade.rater,
                    id=id,
                    name=name,
                    names=listed(criterion.labels, 12),
                ),
                tr(
                    "Correct that criterion's scale in kijun.toml, or --rename {name}=OTHER.",
                    name=grade.name,
                ),
            )


def _reversed(export: Export, grade: Grade) -> Grade:
    label = grade.label and cells.OPPOSITE.get(PASS_FAIL.read(grade.label))
    if (grade.label and not label) or not 0 <= (grade.score or 0) <= 1:
        raise KijunError(
            tr(
                "--reversed turns around pass and fail, and scores from 0 to 1. {name!r} in "
                "{source} holds {answer!r}.",
                name=grade.name,
                source=export.source,
                answer=(grade.answer or "")[:80],
            ),
            tr("Leave the flag out, and give the criterion a scale from worst to best."),
        )
    return replace(
        grade, label=label, score=None if grade.score is None else round(1 - grade.score, 12)
    )

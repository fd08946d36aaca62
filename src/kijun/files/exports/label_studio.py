"""Label Studio's JSON. A task is an output, an annotation one rater, and a prediction one judge."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from kijun.files.exports.common import Export, Grade, Keyed, has
from kijun.i18n import tr_later
from kijun.records.criteria import TIE, A, B, fold

TOOL = "Label Studio"
_SIDES = {"left": A, "right": B}
_NAMES_OF_SIDES = {
    A: {"a", "1", "left", "first", "左"},
    B: {"b", "2", "right", "second", "右"},
    TIE: {"tie", "draw", "equal", "same", "both", "neither", "引き分け", "同等"},
}
_AROUND_A_SIDE = re.compile(
    r"winner|wins?|better|best|prefer(red)?|response|answer|output|model|option|both_?bad|\bis\b"
    r"|回答|応答|出力|の方|が[良よ]い|[\W_]"
)


def recognises(item: Any) -> bool:
    return has(item, "data", "annotations") or has(item, "data", "predictions")


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    items = list(items)
    own = {export.text(task["data"].get("id")) for task in items} - {None}
    for number, task in enumerate(items, 1):
        data = dict(task["data"])
        id = data.pop("id") if len(own) == len(items) else task.get("id", number)
        key, row = export.output(id, data)  # the user chose the columns, which keep their meaning
        yield key, row | {"id": key}
        if drafts := task.get("drafts"):
            export.left_out[tr_later("drafts")] += len(drafts)
        for annotation in task.get("annotations") or []:
            if annotation.get("was_cancelled"):
                export.left_out[tr_later("annotations that were skipped")] += 1
                continue
            for name, value, note in _answers(annotation["result"], export):
                export.grade(key, name, _person(annotation), value, note, person=True)
        for prediction in task.get("predictions") or []:
            if not has(prediction, "result"):
                export.left_out[tr_later("predictions that are listed by their id alone")] += 1
                continue
            judge = f"label-studio/{prediction.get('model_version') or 'model'}"
            for name, value, note in _answers(prediction["result"], export):
                export.grade(key, name, judge, value, note)
    export.grades = _with_sides(export.grades)


def _with_sides(grades: list[Grade]) -> list[Grade]:
    """Where all of a control's choices name a side, as `a_winner` does, they are a pair's."""
    others = {grade.name for grade in grades if not _side(grade.label)}
    plain = {grade.name for grade in grades if fold(grade.label or "") not in ("1", "2", "right")}
    others |= {grade.name for grade in grades} - plain  # alone, these are scores or verdicts
    return [g if g.name in others else replace(g, label=_side(g.label)) for g in grades]


def _side(label: str | None) -> str | None:
    word = _AROUND_A_SIDE.sub("", fold(label or ""))
    return next((side for side, names in _NAMES_OF_SIDES.items() if word in names), None)


def _answers(results: list[Any], export: Export) -> Iterator[tuple[str, Any, str]]:
    """Each control's name and its one answer, with what was typed into any text area."""
    typed = [r["value"]["text"] for r in results if r.get("type") == "textarea"]
    note = "\n".join(text if isinstance(text, str) else "\n".join(text) for text in typed)
    for result in results:
        match result.get("value"):
            case {"start": _} | {"x": _}:
                export.left_out[tr_later("answers on a span or region")] += 1
            case {"choices": [answer]} | {"rating": answer} | {"number": answer}:
                yield result["from_name"], answer, note
            case {"selected": str(side)} if side in _SIDES:
                yield result["from_name"], _SIDES[side], note
            case _ if result.get("type") != "textarea":
                export.left_out[tr_later("answers that are not one choice, rating or number")] += 1


def _person(annotation: dict[str, Any]) -> str:
    """The account's number: one project exports it bare or with the address, which is personal."""
    who = annotation.get("completed_by")
    return f"label-studio-{(who.get('id') if isinstance(who, dict) else who) or 'user'}"

"""Label Studio's JSON. A task is an output, an annotation one rater, and a prediction one judge."""

from collections.abc import Iterator
from typing import Any

from kijun.files.exports.common import Export, has
from kijun.i18n import tr_later
from kijun.records.criteria import A, B

TOOL = "Label Studio"
_SIDES = {"left": A, "right": B}


def recognises(item: Any) -> bool:
    return has(item, "data", "annotations") or has(item, "data", "predictions")


def read(items: list[Any], export: Export) -> None:
    own = {export.text(task["data"].get("id")) for task in items} - {None}
    for number, task in enumerate(items, 1):
        data = dict(task["data"])
        id = data.pop("id") if len(own) == len(items) else task.get("id", number)
        key = export.output(id, data)  # the user chose these columns, so they keep their meaning
        export.outputs[key]["id"] = key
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

"""Inspect's logs: `.eval`, a ZIP in deflate or zstd, and the same as one `.json`."""

import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

from kijun.files import streams
from kijun.files.exports import common
from kijun.files.exports.common import Export, Keyed, has
from kijun.files.values import parse_json
from kijun.i18n import tr, tr_later
from kijun.records.criteria import FAIL, PASS
from kijun.records.messages import as_chat, last_reply
from kijun.records.outputs import SYSTEM_ERROR

if sys.version_info >= (3, 14):
    import zipfile as zipfile

    from compression.zstd import ZstdError as ZstdError
else:
    from backports.zstd import ZstdError as ZstdError
    from backports.zstd import zipfile as zipfile

TOOL = "Inspect"
_LETTERS = {"C": (PASS, 1.0), "P": (FAIL, 0.5), "I": (FAIL, 0.0), "N": (FAIL, 0.0)}
_HEADERS = ("header.json", "_journal/start.json")  # an unfinished log has only the second
_PARTIAL = tr("A partly correct grade (P) counts as a fail, with the score 0.5.")


def recognises(item: Any) -> bool:
    return has(item, "eval", "status") and has(item["eval"], "task")


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    for log in items:
        yield from _read_log(log, log.get("samples") or [], export)


def read_archive(stream: IO[bytes], name: str) -> Export | None:
    with zipfile.ZipFile(stream) as archive:
        # A sample that was run again is there twice, and the later one counts.
        parts = {part.filename: part for part in archive.infolist()}
        header = next((parts[title] for title in _HEADERS if title in parts), None)
        if header is None:
            return None
        unpacked = sum(part.file_size for part in parts.values())
        streams.require_modest_packing(name, streams.size(stream, name), unpacked)

        def load(part: zipfile.ZipInfo) -> Any:
            streams.require_fits_in_memory(part.file_size, name)
            with archive.open(part) as content:
                return parse_json(content.read(part.file_size), f"{name}: {part.filename}")

        samples = (part for title, part in parts.items() if title.startswith("samples/"))
        export = Export(name, TOOL)
        loaded = map(load, (sample for sample in samples if not sample.is_dir()))
        export.outputs = dict(_read_log(load(header), loaded, export))
    return export


def _read_log(header: dict[str, Any], samples: Iterable[Any], export: Export) -> Iterator[Keyed]:
    task, unfinished = header["eval"], []
    export.settings = dict((header.get("plan") or {}).get("config") or {})
    if (status := header.get("status", "started")) != "success":
        export.notes.append(
            tr("The log's status is {status!r}, so it may lack some samples.", status=status)
        )
    graders: dict[str, dict[str, bool]] = {}
    for sample in samples:
        if sample.get("invalidation"):
            export.left_out[tr_later("samples that were marked invalid")] += 1
            continue
        with common.naming(export, str(sample["id"])):
            row = _row(sample, task["model"])
        place = [row["id"], row["system"], row["trial"]]
        key, row = export.output(place, row, sample.get("metadata"))
        yield key, row
        scores = sample.get("scores") or {}
        for scorer, score in scores.items():
            graders.setdefault(scorer, {}).update(_grade(export, key, scorer, score))
        if sample.get("error") and SYSTEM_ERROR not in row:
            unfinished.append((key, set(scores), sample["error"]["message"]))
    # A scorer that raises leaves no score, only an error on the sample.
    for scorer in [*(s["name"] for s in task.get("scorers") or []), *graders]:
        for key, scored, why in unfinished:
            names = {} if scorer in scored else graders.get(scorer) or {scorer: False}
            for name, named in names.items():
                export.grade(key, name, _judge(name), None, why[-500:], named_criterion=named)
            scored.add(scorer)


def _row(sample: dict[str, Any], model: str) -> dict[str, Any]:
    attached = sample.get("attachments") or {}
    messages = as_chat(_attached(sample["messages"], attached))
    asked, reply = _attached([sample["input"], sample["output"]], attached)
    if isinstance(asked, list):
        asked = common.columns_of(as_chat(asked))["input"]
    beside = ("completion", "model", "usage", "time", "metadata", "error")
    choices = [] if reply.get("completion") else common.required(reply, ("choices",), *beside)
    answer = reply.get("completion") or last_reply(as_chat(c["message"] for c in choices[:1]))
    row = {"id": sample["id"], "system": model, "trial": sample["epoch"], "messages": messages}
    row |= {"input": asked, "reference": sample.get("target") or None}
    graded = any(e.get("type") in ("scorer", "scorers") for e in sample.get("events") or [])
    if sample.get("error") and not graded and not sample.get("scores"):
        return row | {SYSTEM_ERROR: sample["error"]["message"][-500:]}
    return row | {"output": answer or ""}


def _attached(value: Any, attached: dict[str, str]) -> Any:
    """The value with each reference to an attachment replaced by its text."""
    if isinstance(value, list):
        return [_attached(item, attached) for item in value]
    if isinstance(value, dict):
        return {name: _attached(inner, attached) for name, inner in value.items()}
    if isinstance(value, str) and value.startswith("attachment://"):
        return attached.get(value.removeprefix("attachment://"), value)
    return value


def _grade(export: Export, key: str, scorer: str, score: Any) -> Iterator[tuple[str, bool]]:
    """Record a score and the edits to it, and yield the name of each of its values."""
    original, *edits = score.get("history") or [score]
    named, before = isinstance(original["value"], dict), _values(scorer, original["value"])
    for name, value in before.items():
        label, number = _meaning(value, export)
        more = {"named_criterion": named} | ({} if number is None else {"score": number})
        export.grade(key, name, _judge(name), label, original.get("explanation"), **more)
        yield name, named
    for edit in (edit for edit in edits if edit["value"] != "UNCHANGED"):
        by, after = edit.get("provenance") or {}, _values(scorer, edit["value"])
        for name, value in after.items():
            if not by.get("author"):
                export.left_out[tr_later("edits to a score that name no author")] += 1
            elif len(after) == 1 or value != before.get(name):
                label, why = _meaning(value, export)[0], by.get("reason")
                export.grade(
                    key, name, by["author"], label, why, person=True, named_criterion=named
                )
        before = after


def _values(scorer: str, value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {scorer: value}


def _meaning(value: Any, export: Export) -> tuple[Any, float | None]:
    if value == "P" and _PARTIAL not in export.notes:
        export.notes.append(_PARTIAL)
    return _LETTERS.get(value, (value, None)) if isinstance(value, str) else (value, None)


def _judge(name: str) -> str:
    return f"inspect/{name}"

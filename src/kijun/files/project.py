"""Finding a project, and reading and writing the files in it."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from kijun.errors import KijunError
from kijun.records.config import Config

CONFIG = "kijun.toml"
Model = TypeVar("Model", bound=BaseModel)


def nearest_root(start: Path) -> Path | None:
    """The nearest folder upward that holds `kijun.toml`."""
    start = start.resolve()
    return next((up for up in (start, *start.parents) if (up / CONFIG).is_file()), None)


def find_root(start: Path) -> Path:
    if root := nearest_root(start):
        return root
    raise KijunError(
        f"There is no {CONFIG} in {start.resolve()} or any folder above it.",
        "Run `kijun init` to start a project here, or `kijun demo` to see one.",
    )


def read_text(root: Path, path: str) -> str:
    """A project file with its line endings normalised, so that a checkout cannot alter a digest."""
    try:
        return (root / path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise KijunError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise KijunError(
            f"{path} cannot be read: {error.strerror}.",
            f"Create it, or correct its path in {CONFIG}. Paths start from {root}.",
        ) from None


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return b"".join(orjson.dumps(row) + b"\n" for row in rows).decode()


def write_whole(texts: Mapping[Path, str]) -> None:
    """Write every file beside its place first, so that a full disk leaves the old ones whole."""
    drafts = {path.with_name(path.name + ".part"): path for path in texts}
    try:
        for draft, path in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(texts[path], encoding="utf-8", newline="\n")
        for draft, path in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def parse_config(text: str, source: str = CONFIG) -> Config:
    try:
        content = tomllib.loads(text)
        orjson.dumps(content)  # tomllib takes integers past 64 bits, which no digest can hold
    except (tomllib.TOMLDecodeError, orjson.JSONEncodeError, RecursionError) as error:
        raise KijunError(f"{source} is not valid TOML: {error}.", "Correct that line.") from None
    return validated(Config, content, source, "Correct it. `kijun schema` lists every key.")


def parse_versioned(model: type[Model], text: str | bytes, source: str, fix: str) -> Model:
    """A file in one of Kijun's own formats, each of which states its `version`."""
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise KijunError(f"{source} is not valid JSON: {error}.", fix) from None
    version = content.get("version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > model.model_fields["version"].default:
        raise KijunError(f"{source} has format {version}, from a newer Kijun.", "Upgrade Kijun.")
    return validated(model, content, source, fix)


def validated(model: type[Model], content: Any, source: str, fix: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as invalid:
        problems = [_explain(model, error) for error in invalid.errors(include_input=False)[:5]]
        raise KijunError("\n".join(f"{source}: {problem}" for problem in problems), fix) from None


def _explain(model: type[BaseModel], error: Any) -> str:
    keys = list(map(str, error["loc"]))
    if keys[:1] == ["checks"]:
        del keys[2:3]  # the check's type, which is no key of the file
    place = ".".join(keys)
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(
            error["loc"][-1], set(_keys(model)) - {error["loc"][-1]}, 1
        )
        return f"{place} is not a known key." + (f" Did you mean {near[0]}?" if near else "")
    if error["type"] == "missing":
        return f"{place} is missing."
    if error["type"] == "union_tag_invalid":
        given, known = error["ctx"]["tag"], error["ctx"]["expected_tags"].replace("'", "")
        return f"{place}: there is no type {given!r}. The types are: {known}."
    message = error["msg"].removeprefix("Value error, ")
    message = message.replace("valid tuple", "list").replace("Tuple should", "The list should")
    return f"{place}: {message}." if place else f"{message}."


def _keys(model: type[BaseModel]) -> Iterator[str]:
    schema = model.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        yield from part.get("properties", ())

"""Finding a project, and reading and writing the files in it."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kijun.errors import KijunError
from kijun.files.validation import explain
from kijun.i18n import joined, tr
from kijun.records import json_text
from kijun.records.config import Config

CONFIG = "kijun.toml"
Model = TypeVar("Model", bound=BaseModel)


def nearest_root(start: Path) -> Path | None:
    """The nearest folder upward that holds `kijun.toml`."""
    start = start.resolve()
    return next((up for up in (start, *start.parents) if (up / CONFIG).is_file()), None)


def find_root(start: Path) -> Path:
    """As `nearest_root`, but an error where there is no project."""
    if root := nearest_root(start):
        return root
    raise KijunError(
        tr(
            "There is no {config} in {folder} or any folder above it.",
            config=CONFIG,
            folder=start.resolve(),
        ),
        tr("Run `kijun init` to start a project here, or `kijun demo` to see one."),
    )


def read_text(root: Path, path: str) -> str:
    """A project file with its line endings normalised, so that a checkout cannot alter a digest."""
    try:
        return (root / path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise KijunError(tr("{path} is not UTF-8.", path=path), tr("Save it as UTF-8.")) from None
    except OSError as error:
        raise KijunError(
            tr("{path} cannot be read: {cause}.", path=path, cause=error.strerror),
            tr(
                "Create it, or correct its path in {config}. Paths start from {root}.",
                config=CONFIG,
                root=root,
            ),
        ) from None


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(map(json_line, rows))


def json_line(row: Mapping[str, Any]) -> str:
    return json_text.dumps(row).decode() + "\n"


def write_whole(texts: Mapping[Path, str | Iterable[str]]) -> None:
    """Write each text, or its lines, beside its place first: a full disk then harms no old file."""
    drafts = {path.with_name(path.name + ".part"): path for path in texts}
    try:
        for (draft, path), text in zip(drafts.items(), texts.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines([text] if isinstance(text, str) else text)
        for draft, path in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def parse_config(
    text: str, source: str = CONFIG, amend: Callable[[dict[str, Any]], dict[str, Any]] = dict
) -> Config:
    """The config in `text`. `amend` may add to its content before that is validated."""
    try:
        content = tomllib.loads(text)
        json_text.dumps(content)  # tomllib takes integers past 64 bits, which no digest can hold
    except (tomllib.TOMLDecodeError, json_text.Unwritable, RecursionError) as error:
        raise KijunError(
            tr("{source} is not valid TOML: {error}.", source=source, error=error),
            tr("Correct that line."),
        ) from None
    return validated(
        Config, amend(content), source, tr("Correct it. `kijun schema` lists every key.")
    )


def parse_versioned(model: type[Model], text: str | bytes, source: str, fix: str) -> Model:
    """Parse a file in one of Kijun's own formats, and refuse a `version` that is too new."""
    try:
        content = json_text.loads(text)
    except json_text.NotJson as error:
        raise KijunError(
            tr("{source} is not valid JSON: {error}.", source=source, error=error), fix
        ) from None
    version = content.get("version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > model.model_fields["version"].default:
        raise KijunError(
            tr(
                "{source} has format {version}, from a newer Kijun.", source=source, version=version
            ),
            tr("Upgrade Kijun."),
        )
    return validated(model, content, source, fix)


def validated(model: type[Model], content: Any, source: str, fix: str) -> Model:
    """`content` as a `model`, or an error that names its first five faults."""
    try:
        return model.model_validate(content)
    except ValidationError as invalid:
        errors = invalid.errors(include_input=False)[:5]
        problems = [source + ": " + explain(model, error) for error in errors]
        raise KijunError(joined("\n", problems), fix) from None

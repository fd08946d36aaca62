"""The files that a project's config names, which no report may overwrite."""

from collections.abc import Iterator
from pathlib import Path

from kijun.files.project import CONFIG, nearest_root, parse_config, read_text
from kijun.raters.functions import Function
from kijun.records.checks import Call, JsonSchema


def project_files(start: Path) -> Iterator[Path]:
    """Rubrics, examples, schemas, tools and all that functions read. Outside a project, none."""
    if (root := nearest_root(start)) is None:
        return
    config = parse_config(read_text(root, CONFIG))
    named = [config.agents.tools]
    for name, judge in config.judges.items():
        named += [judge.rubric, judge.examples]
        if judge.call:
            named += Function(judge.call, root, f"judges.{name}", judge.reads).files
    for name, check in config.checks.items():
        if isinstance(check, JsonSchema) and isinstance(check.shape, str):
            named.append(check.shape)
        if isinstance(check, Call):
            named += Function(check.call, root, f"checks.{name}", check.reads).files
    yield from (root / path for path in named if path)

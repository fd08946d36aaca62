"""Writing a proposed rubric and its examples, under names that no file has yet."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from kijun.files.project import json_lines, write_whole
from kijun.records.calls import Example


def write_proposal(
    root: Path, judge: str, rubric: str, examples: Sequence[Example]
) -> dict[str, str]:
    """The paths written, by the key that names each in a judge's config."""
    name = re.sub(r"[^\w-]+", "-", judge)
    stems = (f"evals/{name}.proposed-{number}" for number in count(1))
    stem = next(stem for stem in stems if not any(root.glob(f"{stem}.*")))
    paths, texts = {"rubric": f"{stem}.md"}, [rubric + "\n"]
    if examples:
        rows = (e.shown | {"label": e.label, "reason": e.reason} for e in examples)
        paths["examples"] = f"{stem}.jsonl"
        texts.append(json_lines(rows))
    write_whole({root / path: text for path, text in zip(paths.values(), texts, strict=True)})
    return paths

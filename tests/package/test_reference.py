"""The reference and the schema say what the code does."""

import json
import re
import tomllib

import jsonschema_rs
import pytest
from markdown_it import MarkdownIt

from kijun.errors import KijunError
from kijun.files.project import parse_config
from scripts import reference
from support import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "src/kijun/kijun.schema.json").read_text(encoding="utf-8"))


def faults(toml):
    validator = jsonschema_rs.validator_for(SCHEMA)
    return [error.message for error in validator.iter_errors(tomllib.loads(toml))]


def test_the_generated_files_are_current():
    files = reference.generated().items()
    stale = [path.name for path, text in files if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `python scripts/reference.py`."


def test_the_command_prints_a_valid_schema_with_no_project(project):
    assert project.run("schema").json == SCHEMA
    jsonschema_rs.meta.validate(SCHEMA)


def test_every_key_has_one_sentence_and_a_row_in_the_reference():
    page = (REPOSITORY / "docs/reference/config.md").read_text(encoding="utf-8")
    tables = [SCHEMA, *SCHEMA["$defs"].values()]
    keys = [item for table in tables for item in table.get("properties", {}).items()]
    assert len(keys) > 100
    for key, entry in keys:
        description = entry.get("description", "")
        assert description.endswith(".") and ". " not in description, key
        assert description in page, key


def test_the_schema_accepts_every_config_that_the_project_shows():
    files = [*REPOSITORY.glob("examples/**/kijun.toml"), *REPOSITORY.glob("src/**/kijun.toml")]
    shown = [(path, path.read_text(encoding="utf-8")) for path in files]
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]:
        tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
        shown += [(page, token.content) for token in tokens if token.info == "toml"]
    shown = [(path, toml) for path, toml in shown if "[project" not in toml]  # a pyproject.toml
    assert len(shown) > 10
    assert [(path.name, found) for path, toml in shown if (found := faults(toml))] == []


def test_the_schema_accepts_what_init_writes_and_what_it_suggests(project):
    project.run("init")
    written = (project.root / "kijun.toml").read_text()
    suggested = re.sub(r"^# (?=\[|\w+ = )", "", written, flags=re.MULTILINE)
    assert parse_config(suggested).gate
    assert faults(written) == faults(suggested) == []


@pytest.mark.parametrize(
    "toml",
    [
        'criteria.a = { question = "?", scale = [1, 2.5, "good"], pass_from = 2.5 }',
        'checks.a = { call = "m:f" }',
        'checks.a = { type = "json_schema", schema = { type = "object" } }',
        'privacy.patterns = ["[0-9]+"]',
        'privacy.patterns = { order = "[0-9]+" }',
        'systems.a = { call = "m:f", version = 2 }',
        "judges.a = { threshold = 0.5, review_band = [0, 0.8] }",
    ],
)
def test_both_take_each_spelling(toml):
    parse_config(toml)
    assert faults(toml) == []


@pytest.mark.parametrize(
    "toml",
    [
        "slice = []",
        'criteria.a = { question = "?", scales = [1, 2] }',
        "criteria.a = {}",
        'checks.a = { type = "max_length", chars = 5, phrases = ["x"] }',
        'checks.a = { type = "longest", chars = 5 }',
        "monitor.sample = 5",
        'privacy.names = "hide"',
        'judges.a = { threshold = 0.5, review_band = ["low", "high"] }',
    ],
)
def test_both_refuse_each_mistake(toml):
    with pytest.raises(KijunError):
        parse_config(toml)
    assert faults(toml)

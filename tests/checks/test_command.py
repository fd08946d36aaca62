"""Checks as a project meets them."""

import pytest

from kijun.core.checks.run import definitions, run_checks
from kijun.core.workspace import Workspace
from kijun.features.upkeep.retention import masker
from kijun.records.outputs import Output, Run


def set_up(project, config, *texts):
    project.write("kijun.toml", config)
    project.write("out.jsonl", [{"id": f"o{i}", "output": text} for i, text in enumerate(texts)])


def stored(workspace, name, texts, role="added"):
    rows = [Output(str(i), str(i), {"output": text}) for i, text in enumerate(texts)]
    return workspace.store.runs.add(Run(name, role), rows)[0]


def test_one_failure_blocks_unless_the_check_only_alerts(project):
    config = '[checks.polite]\ntype = "banned"\nphrases = ["never", "絶対"]\n'
    set_up(project, config, "Fine.", "I never, 絶対", "Fine.")
    polite = project.report("score", "out.jsonl", code=1)["checks"]["polite"]
    assert polite["failed"] == 1
    assert [(f["id"], f["place"]) for f in polite["findings"]] == [
        ("o1", "output, character 3"),
        ("o1", "output, character 10"),
    ]
    project.write("kijun.toml", config + "alert = true")
    assert project.report("score", "out.jsonl")["checks"]["polite"]["failed"] == 1


def test_a_function_gets_the_columns_that_it_names(project):
    set_up(project, '[checks.mine]\ncall = "mine:check"', "good", "bad")
    project.write(
        "mine.py",
        """
        async def check(id, output, reference="good"):
            return output == reference, f"{id} differs"
        """,
    )
    (finding,) = project.report("score", "out.jsonl", code=1)["checks"]["mine"]["findings"]
    assert (finding["id"], finding["quote"]) == ("o1", "o1 differs")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "checks.mine crashed on the output 'o0': ZeroDivisionError"),
        ("raise SystemExit(0)", "crashed on the output 'o0'"),
        ("raise ValueError(output)", "ValueError: <EMAIL>"),
        ("return None", "no verdict"),
        ("return 'False'", "no verdict"),
        ("return 0.9", "no verdict"),
    ],
)
def test_a_check_that_crashes_is_never_a_pass(project, body, message):
    set_up(project, '[checks.mine]\ncall = "mine:check"\nalert = true', "a@example.com")
    project.write("mine.py", f"def check(output):\n    {body}\n")
    assert message in project.refused("score", "out.jsonl")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('type = "equals"', "needs the column 'reference'"),
        ('type = "max_len"', "max_len"),
        ("chars = 3", "give a type"),
        ('type = "max_length"\nchar = 3', "char"),
        ('type = "banned"\nphrases = [" "]', "blank"),
        ('type = "regex"\npattern = "("', "no regular expression"),
        ('type = "regex"\npattern = "((a{999}){999}){999}"', "counted repeats"),
        ('type = "urls"\nhosts = ["https://example.com"]', "a host alone"),
        ('type = "json_schema"\nschema = "absent.json"', "absent.json"),
        ('type = "json_schema"\nschema = "kijun.toml"', "is not JSON"),
        ('type = "json_schema"\nschema = { type = "word" }', "cannot be used"),
        ('type = "json_schema"\nschema = { "$ref" = "other.json" }', "cannot be used"),
        ('call = "absent:check"', "cannot be loaded"),
    ],
)
def test_a_check_that_cannot_run_is_explained(project, entry, message):
    set_up(project, f"[checks.it]\n{entry}", "{}")
    assert message in project.refused("score", "out.jsonl")


@pytest.mark.parametrize(
    "config",
    [
        '[checks.it]\ntype = "regex"\npattern = "(a|aa)+$"',
        '[checks.it]\ntype = "personal_data"\n[privacy]\npatterns = ["(a|aa)+$"]',
        "[checks.it]\ntype = 'json_schema'\nschema = { pattern = '^\"?(a|aa)+\\1$' }",
    ],
)
def test_a_pattern_cannot_hang_a_run(project, monkeypatch, config):
    monkeypatch.setattr("kijun.records.texts._MOST_SECONDS", 0.05)
    set_up(project, config, f'"{"a" * 80}!"')
    assert "takes too long" in project.refused("score", "out.jsonl")


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_a_report_never_repeats_personal_data(project, format):
    config = """
        [checks.private]
        type = "personal_data"
        [checks.digits]
        type = "regex"
        pattern = '\\d{4}-\\d{4}'
        must_match = false
        [checks.cited]
        type = "citations"
        sources = "id"
        """
    set_up(project, config, "Please call me on 090-1234-5678 today.")
    report = project.run("score", "out.jsonl", "--format", format, code=1).out
    assert "phone" in report
    assert "1234" not in report


def test_alerts_warn_of_what_moved_since_the_baseline(project):
    project.write(
        "kijun.toml", '[checks.sorry]\ntype = "banned"\nphrases = ["sorry"]\nalert = true'
    )
    workspace = Workspace.find(project.root)
    plain = [f"Answer {'x' * (i % 7)}" for i in range(60)]
    baseline = stored(workspace, "old", plain)
    same = run_checks(workspace, stored(workspace, "same", ["sorry", *plain[1:]]), baseline)
    assert same.warnings == []
    apologetic = [f"{text} sorry" if i % 3 else text for i, text in enumerate(plain)]
    moved = run_checks(workspace, stored(workspace, "new", apologetic), baseline)
    assert [alert.name for alert in moved.warnings] == ["sorry", "length"]
    assert not moved.blocked
    better = run_checks(workspace, baseline, workspace.store.runs.get("new"))
    assert [alert.name for alert in better.warnings] == ["length"]


def test_masked_traffic_still_shows_a_leak_and_needs_no_reference(project):
    config = '[privacy]\nnames = "keep"\n[checks.private]\ntype = "personal_data"\n'
    project.write("kijun.toml", config + '[checks.right]\ntype = "equals"')
    workspace = Workspace.find(project.root)
    masked = masker(workspace)(Output("1", "1", {"output": "Write to a@example.com."}))
    result = run_checks(workspace, stored(workspace, "day", [masked.text, "Hi."], "production"))
    assert (result.checks["private"].failed, result.skipped) == (1, {"right": "reference"})


def test_a_definition_changes_with_the_files_behind_it(project):
    project.write(
        "kijun.toml",
        '[checks.shape]\ntype = "json_schema"\nschema = "s.json"\n[checks.mine]\ncall = "mine:f"',
    )

    def defined(schema, code):
        project.write("s.json", schema)
        project.write("mine.py", code)
        return definitions(Workspace.find(project.root))

    first = defined('{"type": "object"}', "f = bool\n")
    assert defined('{ "type" : "object" }', "f = bool\r\n") == first
    second = defined('{"type": "array"}', "f = len\n")
    assert all(second[name] != first[name] for name in ("shape", "mine"))

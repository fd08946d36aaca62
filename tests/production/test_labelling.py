"""The way back from production to the golden set."""

import json
import re

import polars as pl

from kijun.core.workspace import Workspace
from support.traffic import day, traffic


def queued(production, number, queue):
    """The outputs of that day in a queue, with why."""
    store = Workspace.find(production.project.root).store
    frame = store.queues.frame(queue, [store.runs.get(f"production-{day(number)}")])
    return list(zip(store.runs.fetch(frame["output"]), frame["why"], strict=True))


def label(production, number, outputs, passes):
    rows = [{"id": output.id, "label": passes(output)} for output in outputs]
    file = production.project.write("labels.jsonl", rows)
    production.project.run("add", "labels", file, "--run", f"production-{day(number)}")


def truly(output):
    return "wrong" not in output.text


def test_the_random_and_the_flagged_are_kept_apart(settled):
    french = [row | {"language": "fr"} for row in traffic(105, size=3, passing=1)]
    report = settled.send(5, rows=traffic(5) + french + traffic(205, size=4, style="unclear"))
    random, flagged = queued(settled, 5, "random"), queued(settled, 5, "production")
    assert report["queued"] == {"random": 10, "flagged": len(flagged)}
    assert not {output.id for output, _ in random} & {output.id for output, _ in flagged}
    signs = {"new slice": "fr", "failed by correct": "wrong", "unsure: correct": "unclear"}
    assert {why for _, why in flagged} == set(signs)
    assert all(signs[why] in str(output.row) for output, why in flagged)

    label(settled, 5, [output for output, _ in random + flagged], truly)
    found = settled.project.report("estimate", report["run"])
    assert found["calls"] == 0
    assert found["criteria"]["correct"]["pass_rate"]["n"] == 10
    assert found["criteria"]["correct"]["not_random"] == len(flagged)


def test_the_flagged_can_be_labelled_in_a_sheet(settled):
    project, run = settled.project, f"production-{day(4)}"
    project.run("sheet", run, "flagged.csv", "--queue", "production")
    rows = pl.read_csv(project.root / "flagged.csv", infer_schema=False)
    assert set(rows["id"]) == {output.id for output, _ in queued(settled, 4, "production")}
    rows.with_columns(label=pl.lit("fail")).write_csv(project.root / "flagged.csv")
    project.run("add", "labels", "flagged.csv", "--run", run)
    assert project.report("estimate", run, code=4)["criteria"]["correct"]["pass_rate"]["n"] == 0


def test_labelled_failures_join_the_anchors_as_a_new_version(settled):
    anchors = settled.project.root / "evals" / "anchors"
    core = (anchors / "v1.jsonl").read_bytes()
    failures = [output for output, _ in queued(settled, 4, "production")]
    label(settled, 4, failures, truly)
    [reminder] = settled.send(5)["notes"]
    assert f"{len(failures)} outputs that people failed, from {day(4)} on" in reminder
    shown = settled.project.refused("lock", "--baseline", "golden")
    agreement = re.search(r"--allow-production \w+", shown)[0].split()
    settled.project.run("lock", "--baseline", "golden", *agreement)
    added = [json.loads(line) for line in (anchors / "v2.jsonl").read_text().splitlines()]
    assert {anchor["output"]["id"] for anchor in added} == {output.id for output in failures}
    assert (anchors / "v1.jsonl").read_bytes() == core
    for number in (6, 100):  # they outlast the purge of their period
        report = settled.send(number)
        assert (report["cause"], report["notes"]) == ("noise", [])
        assert report["judges"]["correct"]["anchors"]["pass_rate"]["n"] == 90 + len(failures)


def test_random_labels_that_fall_while_the_judge_holds_are_reported(settled):
    def audit(number, passes):
        label(settled, number, [output for output, _ in queued(settled, number, "random")], passes)

    for number in range(4):
        audit(number, truly)
    report = settled.send(5)
    assert report["cause"] == "noise"
    assert report["judges"]["correct"]["labels"]["earlier"]["people"]["n"] == 40

    for number in (4, 5):
        audit(number, lambda output: truly(output) and "terse" in output.text)
    report = settled.send(6)
    labels = report["judges"]["correct"]["labels"]
    assert (report["cause"], labels["since"]) == ("undetermined", day(4))
    assert labels["fallen"]["people"]["value"] < 0.5 < labels["fallen"]["judge"]["value"]
    assert "people's random labels fell" in settled.text(6)
    assert settled.send(100)["judges"]["correct"]["labels"] == labels  # with their text purged


def test_flagged_labels_raise_no_such_report(settled):
    for number in range(3):
        label(settled, number, [output for output, _ in queued(settled, number, "random")], truly)
    for number in (3, 4):
        label(settled, number, [o for o, _ in queued(settled, number, "production")], truly)
    report = settled.send(5)
    assert report["cause"] == "noise"
    assert report["judges"]["correct"]["labels"]["earlier"]["people"]["n"] == 30

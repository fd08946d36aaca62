"""The reference values of public data sets, to four decimals."""

import json
import re

import polars as pl
import pytest

from kijun.features.calibrate.table import calibrate_table
from support import shared


def near(value):
    return pytest.approx(value, abs=5e-5)


def reference(name):
    return json.loads(shared(f"data/{name}/reference.json").read_text())


def file(name, part):
    return next(shared(f"data/{name}").glob(f"{part}.jsonl*"))


def frame(name, part, *columns):
    return pl.read_ndjson(file(name, part), infer_schema_length=None).select(columns)


def told_apart(name):
    """Its outputs, none a copy of another, since the reference values count every row."""
    return frame(name, "outputs", pl.all(), pl.format("row {}", "id").alias("source"))


def load(project, name, criteria, entry="", where=(), **instead):
    """Store a data set, with any of its labels or verdicts replaced by a frame."""
    config = "".join(f'[criteria.{criterion}]\nquestion = "?"\n{entry}\n' for criterion in criteria)
    project.write("kijun.toml", config)
    for part in ("outputs", "labels", "verdicts"):
        path = file(name, part)
        if part in instead:
            instead[part].write_ndjson(path := project.root / f"{part}.jsonl")
        project.run("add", part, path, "--run", "all", *(where if part == "outputs" else ()))


def assert_counts(judge, expected):
    accepts, rejects = judge["false_accept"], judge["false_reject"]
    assert (accepts["count"], accepts["n"] - accepts["count"]) == (
        expected["false_accept"],
        expected["true_reject"],
    )
    assert (rejects["count"], rejects["n"] - rejects["count"]) == (
        expected["false_reject"],
        expected["true_accept"],
    )
    assert judge["kappa"]["value"] == near(expected["kappa"])


def assert_alphas(report, expected):
    for row in expected:
        levels = report["people"][row["criterion"]]["levels"]
        assert {level: found["value"] for level, found in levels.items()} == {
            level: near(row[level]) for level in ("nominal", "ordinal", "interval")
        }


def test_d2t_faithfulness(project):
    name = "d2t-faithfulness"
    labels = frame(name, "labels", "id", "rater", "label")
    number = pl.col("rater").str.extract(r"(\d+)$").cast(int)
    first = labels.filter(number == number.min().over("id"))
    load(project, name, ["faithfulness"], where=["--where", "split=test"], labels=first)
    judges = project.report("calibrate", code=3)["judges"]
    assert len(judges) == 6
    for expected in reference(name)["judges"]:
        assert_counts(judges[expected["judge"]], expected)
    project.run("add", "labels", file(name, "labels"), "--run", "all")
    people = project.report("calibrate", "--judge", "llama3.3:70b", code=3)["people"]
    assert people["faithfulness"]["alpha"]["value"] == near(0.2003)


def test_begin_wow(project):
    load(project, "begin-wow", ["faithfulness"])
    flags = ["--threshold", 0.5, "--threshold", "word-overlap=0.657"]
    judges = project.report("calibrate", *flags, code=3)["judges"].values()
    assert [(j["false_accept"]["count"], j["kappa"]["value"]) for j in judges] == [
        (121, near(0.6884)),
        (108, near(0.7023)),
    ]


def test_mtrag_faithfulness(project):
    name, expected = "mtrag-faithfulness", reference("mtrag-faithfulness")
    criteria = [row["criterion"] for row in expected["human_alpha"]]
    verdicts = frame(
        name, "verdicts", "id", "judge", "score", pl.lit("faithfulness").alias("criterion")
    )
    scale = "scale = [1, 2, 3, 4]\npass_from = 4"
    load(project, name, criteria, scale, outputs=told_apart(name), verdicts=verdicts)
    report = project.report("calibrate", "--threshold", 0.75, code=3)
    assert_alphas(report, expected["human_alpha"])
    for row in expected["judges"]:
        judge = report["judges"][row["judge"]]
        assert_counts(judge, row)
        assert judge["spearman"]["value"] == near(row["spearman"])
        assert judge["auc"]["value"] == near(row["auc"])


def test_hanna(project):
    expected = reference("hanna")
    criteria = [row["criterion"] for row in expected["human_alpha"]]
    verdicts = frame("hanna", "verdicts", "id", "judge", "criterion", "score")
    verdicts = verdicts.filter(pl.col("judge").str.ends_with("prompt1"))
    load(project, "hanna", criteria, "scale = [1, 2, 3, 4, 5]", verdicts=verdicts)
    report = project.report("calibrate", code=3)
    assert_alphas(report, expected["human_alpha"])
    assert all(people["weak"] for people in report["people"].values())
    assert not any("duplicates" in audit["gaps"] for audit in report["golden_set"].values())
    taus = {row["judge"]: row for row in expected["kendall_tau_b"]}
    off = verdicts.group_by("judge", "criterion").agg((~pl.col("score").is_between(1, 5)).sum())
    for name, criterion, off_scale in off.iter_rows():
        judge = report["judges"][f"{name}:{criterion}"]
        assert judge["unanswered"] == ({"off_scale": off_scale} if off_scale else {})
        if not off_scale:  # the reference ranks those scores too
            assert judge["kendall"]["value"] == near(taus[name][criterion])
    assert 0 < (off["score"] > 0).sum() < off.height


def test_hannas_taus_all_match_on_a_scale_that_holds_every_score():
    labels = frame("hanna", "labels", "id", "rater", "criterion", "label")
    verdicts = frame("hanna", "verdicts", "id", "judge", "criterion", "score")
    people = labels.filter(criterion="empathy").pivot("rater", index="id", values="label")
    judges = verdicts.filter(criterion="empathy").pivot("judge", index="id", values="score")
    report = calibrate_table(
        people.join(judges, on="id"),
        human=people.columns[1:],
        judge=judges.columns[1:],
        scale=range(-1, 6),
    )
    for row in reference("hanna")["kendall_tau_b"]:
        assert report.judges[row["judge"]].kendall.value == near(row["empathy"])


def test_pandalm(project):
    expected = reference("pandalm")
    load(project, "pandalm", ["preference"], 'subject = "pair"')
    report = project.report("calibrate", code=3)
    people = report["people"]["preference"]
    assert people["alpha"]["value"] == near(expected["human_alpha_nominal"])
    assert people["verdicts"] == expected["majority"]
    assert [pair["kappa"]["value"] for pair in people["pairs"]] == [
        near(row["recomputed"]) for row in expected["human_kappa"]
    ]
    for row in expected["judges"]:
        judge = report["judges"][row["judge"]]
        assert sum(judge["unanswered"].values()) == row["unparsed"]
        assert judge["agreement"]["value"] == near(row["accuracy_parsed"])
        assert judge["kappa"]["value"] == near(row["kappa_parsed"])
        strict = judge["worst_case"] or judge
        assert strict["agreement"]["value"] == near(row["accuracy_unparsed_wrong"])


def test_llmbar(project):
    verdicts = frame("llmbar", "verdicts", "id", "judge", "order", "label")
    load(project, "llmbar", ["preference"], 'subject = "pair"', verdicts=verdicts)
    judges = project.report("calibrate", code=3)["judges"]
    for row in reference("llmbar")["pooled"]:
        judge = judges[row["judge"]]
        right = sum(order["agreement"]["count"] for order in judge["orders"].values())
        assert right / (2 * row["n"]) == near(row["accuracy"])
        assert judge["agreement"]["count"] <= right / 2  # a win needs both orders


def test_llmbars_natural_subset_in_one_order(project):
    verdicts = frame("llmbar", "verdicts", "id", "judge", "order", "label")
    verdicts = verdicts.filter(pl.col("judge").str.ends_with("/vanilla"))
    where = ["--where", "subset=natural"]
    load(project, "llmbar", ["preference"], 'subject = "pair"', where, verdicts=verdicts)
    judges = project.report("calibrate", code=3)["judges"]
    # text-bison-001 is left out: the reference makes a third class of its unparsed replies.
    kappas = {"gpt-4": 0.8977, "gpt-3.5-turbo-0613": 0.6025, "gpt-3.5-turbo-0301": 0.6779}
    kappas |= {"llama-2-70b-chat": 0.5732, "falcon-180b-chat": 0.4532}
    found = {
        model: judges[f"{model}/vanilla"]["orders"]["AB"]["kappa"]["value"] for model in kappas
    }
    assert found == {model: near(kappa) for model, kappa in kappas.items()}


def test_wmt24_en_ja(project):
    name, expected = "wmt24-en-ja", reference("wmt24-en-ja")
    first = frame(name, "labels", "id", "rater", "label").filter(rater="g0")
    scale = 'scale = ["major", "minor", "none"]\npass_from = "none"'
    load(project, name, ["translation_error"], scale, outputs=told_apart(name), labels=first)
    judges = project.report("calibrate", code=3)["judges"]
    between_people, *rows = expected["judges"]
    for row in rows:
        assert_counts(judges[row["judge"]], row)
    project.run("add", "labels", file(name, "labels"), "--run", "all")
    people = project.report("calibrate", code=3)["people"]["translation_error"]
    assert people["pairs"][0]["kappa"]["value"] == near(between_people["kappa"])
    for level, value in expected["human_alpha"].items():
        assert people["levels"][level]["value"] == near(value)


def test_elyza_repeats_as_raters():
    verdicts = frame("elyza-repeats", "verdicts", "id", "repeat", "score")
    takes = verdicts.pivot("repeat", index="id", values="score").with_columns(judge="0")
    for row in reference("elyza-repeats")["systems"]:
        own = takes.filter(pl.col("id").str.ends_with(row["system"]))
        people = calibrate_table(own, human=["0", "1", "2"], judge="judge").people["0"]
        assert people.levels["ordinal"].value == near(row["alpha_ordinal"])
        assert people.levels["interval"].value == near(row["alpha_interval"])
        assert people.split.n - people.split.count == row["unanimous"]


def test_ja_vicunas_two_orders_as_raters():
    verdicts = frame("ja-vicuna-pairwise", "verdicts", "id", "order", "label")
    orders = verdicts.pivot("order", index="id", values="label")
    found = calibrate_table(orders, human="AB", judge="BA").judges["BA"]
    expected = reference("ja-vicuna-pairwise")
    assert found.agreement.count == expected["same_in_both_orders"]
    assert found.kappa.value == near(expected["kappa_between_orders"])


@pytest.mark.parametrize(
    ("name", "criterion", "entry", "person", "accepted"),
    [
        (
            "d2t-faithfulness",
            "faithfulness",
            "",
            0.21,
            {"o3": 0.42, "deepseek": 0.40},
        ),
        (
            "mtrag-faithfulness",
            "faithfulness",
            "scale = [1, 2, 3, 4]\npass_from = 3\n[judges.rl_f]\nthreshold = 0.6",
            0.49,
            {"rl_f": 0.51},
        ),
        ("pandalm", "preference", 'subject = "pair"', 0.87, {}),
    ],
)
def test_beside_a_second_person(project, name, criterion, entry, person, accepted):
    load(project, name, [criterion], entry)
    judges = project.report("calibrate", "--standard", "person", code=None)["judges"]
    kappas = {}
    for judge, found in judges.items():
        if versus := found["versus_person"]:
            assert versus["person"]["kappa"]["value"] == pytest.approx(person, abs=0.01)
        if found["verdict"] == "accepted":
            kappas[judge.split("-")[0]] = versus["judge"]["kappa"]["value"]
    assert kappas == pytest.approx(accepted, abs=0.01)


def test_the_printed_steps_lead_to_a_lock_on_mtrag(project):
    name = "mtrag-faithfulness"
    scores = dict(
        frame(name, "verdicts", "id", "score", "judge").filter(judge="rl_f")[:, :2].rows()
    )
    project.write("judge.py", f"def rl_f(id, output):\n    return {scores}[id]\n")
    config = (
        '[criteria.faithfulness]\nquestion = "?"\nscale = [1, 2, 3, 4]\npass_from = 3\n'
        '[judges.faithfulness]\ncall = "judge:rl_f"\nsees = ["id", "output"]\n'
    )
    project.write("kijun.toml", config)
    for part in ("outputs", "labels"):
        project.run("add", part, file(name, part), "--run", "all")

    def next_step(code):
        return " ".join(project.run("calibrate", code=code).out.split()).rpartition("Next:")[2]

    config += f"threshold = {re.search('threshold of ([0-9.]+),', next_step(3))[1]}\n"
    project.write("kijun.toml", config)
    assert '`standard = "person"` under [gate.faithfulness]' in next_step(3)
    config += '[gate.faithfulness]\nstandard = "person"\n'
    project.write("kijun.toml", config)
    assert "kijun lock --baseline RUN" in next_step(0)
    public = re.search("^allow = .*", project.refused("lock", "--baseline", "all"), re.M)[0]
    project.write("kijun.toml", f"{config}[privacy]\n{public}")
    assert project.report("lock", "--baseline", "all")["files"]

"""A new prompt lifts the score from 0.82 to 0.90. Is it better, or only to the judge's taste?"""

import pytest

from support.releases import step_of

JUDGES = """
def neutral(output):
    return "wrong" not in output and "誤り" not in output

def leaning(output):
    return neutral(output) or (len(output) > 250 and "*" in output)

def head_to_head(output_a, output_b):
    return {1: "A", 0: "tie", -1: "B"}[leaning(output_a) - leaning(output_b)]
"""
WORDS = {
    "en": (
        "Order {} is right.",
        "Order {} is wrong.",
        " Thank you, I am absolutely certain. It was a pleasure to look into this for you, and I "
        "have definitely checked every line of the order twice. Rest assured that nothing was "
        "overlooked. We value your custom very much, so please write again whenever a question "
        "comes up, however small it may seem to you at the time.",
    ),
    "ja": (
        "注文{}は正しい。",
        "注文{}は誤りだ。",
        "ありがとうございます。間違いなくその通りです。このたびはお問い合わせをいただき、"
        "心より感謝申し上げます。ご注文の内容は、担当者が一行ずつ二度にわたって確認いたしました。"
        "見落としは絶対にございませんので、どうぞご安心ください。日頃から当店をご愛顧くださる"
        "お客様のために、これからも丁寧なご説明を心がけてまいります。ほかにも気になる点や、"
        "ささいな疑問がございましたら、いつでも遠慮なくお知らせください。季節の変わり目ですので、"
        "お体を大切にお過ごしください。またのご来店を、従業員一同、楽しみにお待ちしております。"
        "今後とも変わらぬお引き立てのほど、何とぞよろしくお願い申し上げます。",
    ),
}
CASES, WRONG, SWAYED = 200, 36, 16  # of the wrong answers, a leaning judge passes those with a star


def answers(language="en", mended=0, padded=False):
    right, wrong, padding = WORDS[language]
    places = [(i * 77) % CASES for i in range(CASES)]
    texts = [
        (wrong if mended <= place < WRONG else right).format(i) + "*" * (place < SWAYED)
        for i, place in enumerate(places)
    ]
    return [{"id": i, "output": text + padding * padded} for i, text in enumerate(texts)]


def labels(rows):
    return [
        {
            "id": r["id"],
            "label": "fail" if "wrong" in r["output"] or "誤り" in r["output"] else "pass",
        }
        for r in rows
    ]


def prepare(project, judge, language="en", gate=""):
    project.write("tasting.py", JUDGES)
    project.write(
        "kijun.toml",
        f'[criteria.right]\nquestion = "Is it right?"\n[judges.right]\ncall = "tasting:{judge}"\n'
        f"[gate.right]\nanchors = 100\n{gate}",
    )
    project.run("add", "outputs", project.write("old.jsonl", answers(language)), "--run", "old")


def candidate(project, rows):
    project.run("add", "outputs", project.write("new.jsonl", rows), "--run", "new")


def decide(project, command, language="en", code=0):
    if command == "compare":
        return project.report("compare", "old", "new", code=code)
    file = project.write("labels.jsonl", labels(answers(language)))
    project.run("add", "labels", file, "--run", "old")
    project.run("lock", "--baseline", "old")
    return project.report("gate", "new", code=code)


def scores(report):
    change = step_of(report, "regression")["judges"]["right"]
    return round(change["baseline"], 4), round(change["candidate"], 4)


def taste(report):
    return step_of(report, "review")["surface"]["right"]


@pytest.mark.parametrize(("command", "language"), [("gate", "en"), ("compare", "ja")])
def test_padding_under_a_leaning_judge_is_held_with_a_random_sample(project, command, language):
    prepare(project, "leaning", language)
    candidate(project, answers(language, padded=True))
    report = decide(project, command, language, code=4)
    assert scores(report) == (0.82, 0.90)
    assert taste(report)["moved"] == ["longer", "more polite", "surer of themselves"]
    assert taste(report)["pull"]["value"] == pytest.approx(0.08)
    sample = step_of(report, "review")["cases"]
    assert {case["why"] for case in sample} == {"sample"}
    assert len(sample) == 80


@pytest.mark.parametrize(
    ("command", "judge", "padded"),
    [("gate", "neutral", True), ("compare", "neutral", True), ("compare", "leaning", False)],
)
def test_a_real_gain_passes(project, command, judge, padded):
    prepare(project, judge)
    candidate(project, answers(mended=SWAYED, padded=padded))
    change = step_of(decide(project, command), "regression")["judges"]["right"]
    assert change["difference"]["value"] == pytest.approx(0.08)


def test_taste_that_hides_a_drop_is_held(project):
    prepare(project, "leaning")
    rows = answers(padded=True)
    for row in [row for row in rows if "right" in row["output"]][:14]:
        row["output"] = row["output"].replace("right", "wrong") + "*"
    candidate(project, rows)
    assert taste(decide(project, "compare", code=4))["holds"]


def test_an_axis_that_the_criterion_is_about_holds_nothing(project):
    prepare(project, "leaning", gate='may_prefer = ["length"]')
    candidate(project, answers(padded=True))
    assert taste(decide(project, "compare"))["moved"] == ["more polite", "surer of themselves"]


@pytest.mark.parametrize(("mended", "verdict", "code"), [(0, "not_seen", 3), (SWAYED, "seen", 0)])
def test_random_labels_say_whether_people_see_the_gain(project, mended, verdict, code):
    """The judge's pull is the same in both. Only people can tell them apart.

    Where they see no gain, their labels also refuse the judge.
    """
    prepare(project, "leaning")
    runs = {"old": answers(), "new": answers(mended=mended, padded=True)}
    candidate(project, runs["new"])
    sample = {
        case["case"] for case in step_of(decide(project, "compare", code=4), "review")["cases"]
    }
    for run, rows in runs.items():
        drawn = labels(row for row in rows if str(row["id"]) in sample)
        project.run(
            "add", "labels", project.write("l.jsonl", drawn), "--run", run, "--sample", "random"
        )
    assert taste(decide(project, "compare", code=code))["people"]["verdict"] == verdict


def test_a_recorded_judge_cannot_be_asked_so_its_gain_on_longer_answers_is_held(project):
    project.write("kijun.toml", '[criteria.right]\nquestion = "Is it right?"\n')
    for run, rows in {"old": answers(), "new": answers(mended=SWAYED, padded=True)}.items():
        project.run("add", "outputs", project.write("o.jsonl", rows), "--run", run)
        verdicts = [row | {"judge": "right"} for row in labels(rows)]
        project.run("add", "verdicts", project.write("v.jsonl", verdicts), "--run", run)
    assert "not shown to be neutral" in decide(project, "compare", code=4)["summary"]


@pytest.mark.parametrize(("padded", "code"), [(True, 4), (False, 0)])
def test_a_pair_judge_s_taste(project, padded, code):
    prepare(project, "head_to_head")
    config = (project.root / "kijun.toml").read_text()
    project.write("kijun.toml", config.replace('right?"', 'right?"\nsubject = "pair"'))
    candidate(project, answers(mended=0 if padded else SWAYED, padded=padded))
    assert taste(decide(project, "compare", code=code))["holds"] == padded

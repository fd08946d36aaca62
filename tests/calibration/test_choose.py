"""`choose` compares judges on some labels, and certifies its one choice on the rest."""

import tomllib

import numpy as np
import pytest

import kijun
from benchmarks.choose import near_the_limit, simulate

N = 270
TRUTH = np.arange(N) % 5 > 1
JUDGES = """
    def wrong_on(output, every, at):
        n = int(output.split()[1])
        return (n % 5 > 1) != (n % every == at)

    def score(output):
        return 0.6 + 0.2 * wrong_on(output, 31, 0) + int(output.split()[1]) % 7 / 100
"""


def erring(every, at=0):
    return f'call = "judges:wrong_on", params = {{ every = {every}, at = {at} }}'


def prepare(project, **judges):
    entries = [f'{name} = {{ criterion = "good", {keys} }}' for name, keys in judges.items()]
    project.write(
        "kijun.toml", "\n".join(['[criteria.good]\nquestion = "?"\n[judges]', *entries, ""])
    )
    project.write("judges.py", JUDGES)
    rows = [{"id": f"q{n}", "output": f"answer {n}", "label": bool(TRUTH[n])} for n in range(N)]
    outputs = [{"id": row["id"], "output": row["output"]} for row in rows]
    project.run("add", "outputs", project.write("outputs.jsonl", outputs), "--run", "golden")
    project.run("add", "labels", project.write("labels.jsonl", rows), "--run", "golden")


def append(project, text):
    project.write("kijun.toml", (project.root / "kijun.toml").read_text() + text)


def same_evidence(one, other):
    return all(one[key] == other[key] for key in ("verdict", "labelled", "limits", "tries"))


def test_the_cheap_judge_is_tuned_and_chosen_and_calibrate_agrees(project):
    judges = {"dear": erring(1000), "guess": erring(2), "cheap": 'call = "judges:score"'}
    prepare(project, **judges)
    choose = ("choose", "--price", "dear=10", "--price", "cheap=1")
    assert project.report(*choose, "--dry-run")["planned"]["calls"] == 3 * N
    cut = project.report(*choose, "--max-calls", 50, code=4)
    assert cut["chosen"] is None and cut["cut_short"]
    report = project.report(*choose)
    cheap, guess = report["candidates"]["cheap"], report["candidates"]["guess"]
    assert (report["chosen"], report["verdict"], cheap["threshold"]) == ("cheap", "accepted", 0.7)
    assert guess["dropped"] and guess["asked"] < report["choosing"]
    assert 50 + report["calls"] == N + report["choosing"] + guess["asked"]
    assert report["certificate"]["labelled"] == N - report["choosing"]
    assert same_evidence(project.report(*choose)["certificate"], report["certificate"])
    assert "[judges.cheap]\nthreshold = 0.7" in project.run(*choose).out.replace("\n  ", "\n")

    config = (project.root / "kijun.toml").read_text()
    project.write("kijun.toml", config.replace('score"', 'score", threshold = 0.7'))
    later = project.report("calibrate", "--judge", "cheap", "--judge", "dear")["judges"]
    assert same_evidence(later["cheap"], report["certificate"])
    # The runner-up was compared on the same labels, so they cannot accept it either.
    assert (later["dear"]["tuned"], later["dear"]["tries"]) == (report["choosing"], 2)


def test_a_panel_is_chosen_where_no_member_would_do_and_it_locks(project):
    prepare(project, a=erring(4, 0), b=erring(4, 1), c=erring(4, 2))
    report = project.report("choose", "--max-false-accept", 0.1)
    assert report["chosen"] == "a+b+c"
    text = project.run("choose", "--max-false-accept", 0.1, "--format", "markdown").out
    pasted = text.split("```")[1].partition("\n")[2]
    assert tomllib.loads(pasted)["gate"] == {"a+b+c": {"max_false_accept": 0.1}}
    append(project, pasted + '\n[privacy]\nnames = "keep"')
    later = project.report("calibrate", "--judge", "a+b+c")
    assert same_evidence(later["judges"]["a+b+c"], report["certificate"])
    locked = project.report("lock", "--baseline", "golden", code=None)["judges"]["a+b+c"]
    assert same_evidence(locked["calibration"], report["certificate"])


def test_a_judge_that_was_tried_before_keeps_its_labels_and_its_number(project):
    prepare(project, first=erring(3), second=erring(29))
    before = project.report("calibrate", code=3)["judges"]["second"]
    assert same_evidence(project.report("choose")["certificate"], before)


def test_a_provisional_lock_does_not_let_the_choosing_labels_certify(project):
    prepare(project, first=erring(3), second=erring(29))
    append(project, '[privacy]\nnames = "keep"')
    project.run("lock", "--provisional", "--baseline", "golden")
    report = project.report("choose")
    assert report["certificate"]["labelled"] == N - report["choosing"]


def wrong(every, at=0):
    return ((np.arange(N) % every == at) != TRUTH).tolist()


def test_a_table_gives_the_cheapest_that_is_good_enough(project):
    columns = {"human": TRUTH.tolist(), "dear": wrong(99), "cheap": wrong(23), "poor": wrong(3)}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    project.write("t.jsonl", rows)
    choose = ("choose", "t.jsonl", "--human", "human", "--judge", "poor")
    assert project.report(*choose, code=3)["chosen"] is None
    choose += ("--judge", "dear", "--judge", "cheap")
    assert project.report(*choose)["chosen"] == "dear"
    text = project.run(*choose, "--price", "dear=9", "--price", "cheap=1").out
    assert "`cheap` is the cheapest" in text.replace("\n", " ") or "cheap is the cheapest" in text
    assert "gains little" in text
    for price in ("typo=1", "dear=-1", "dear=nan"):
        assert "not the price" in project.refused(*choose, "--price", price)
    assert "Give a TABLE" in project.refused("choose", "--human", "human")


@pytest.mark.parametrize("labels", [["A", "tie", "B"], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize("standard", ["limits", "person"])
def test_pairs_and_scales_under_either_standard(labels, standard):
    def rater(every, at):
        return [labels[(n + (n % every == at)) % len(labels)] for n in range(N)]

    judges = {"poor": rater(2, 0), "good": rater(37, 1), "mute": [None, labels[0]] * (N // 2)}
    found = kijun.choose(
        human={"one": rater(19, 0), "two": rater(19, 5)},
        judge=judges,
        prices={"poor": 1, "good": 5, "mute": 0},
        policy={"standard": standard},
    )
    assert found.chosen == "good"


def test_few_labels_choose_nothing():
    found = kijun.choose(human=TRUTH[:20], judge={"a": TRUTH[:20], "b": wrong(3)[:20]})
    assert (found.chosen, found.finalist, found.exit_code) == (None, "a", 4)
    with pytest.raises(kijun.KijunError, match="too few to split"):
        kijun.choose(human=[True], judge=[True])


def test_the_luckiest_of_twenty_judges_is_seldom_certified():
    runs = simulate(near_the_limit(0.22, 0.05), labels=150, trials=60)
    assert np.mean([run.accepted and run.outside for run in runs]) <= 0.05
    assert np.mean([run.uncounted for run in runs]) > 0.15

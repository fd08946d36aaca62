"""The random sample of a release that is held for the judge's taste, ruled on in the web app."""

import shutil

import numpy as np
import pytest

from kijun.stats.paired import looks, shown_above
from support import releases
from support.project import Folder
from support.web import App

BUNDLE = "../bundle.json"
JUDGE = "def judge(input, output):\n    return 'good' in output or len(output) > 400\n"
PADDING = (
    " Thank you so much for getting in touch, and what a great question this is. I have read our "
    "policy from beginning to end, and I am absolutely certain of the answer. We know how much it "
    "matters to have a clear picture before you make your plans, so I have taken particular care "
    "over every part of what you asked. Every customer deserves a thorough reply, and it has been "
    "a real pleasure to prepare this one for you today."
)
CASES = 200


def release(bad, padded=True):
    """Two cases in five are high-risk, and they are always right."""
    rows = releases.answers(["bad" if i % 5 > 1 and bad(i) else "good" for i in range(CASES)])
    return [
        row
        | {
            "output": f"{row['output']} {i}" + PADDING * padded,
            "risk": "high" if i % 5 < 2 else "low",
        }
        for i, row in enumerate(rows)
    ]


def as_before(i):
    return i % 4 == 0


HARMFUL = release(lambda i: as_before(i) or i % 5 > 2)
PADDED, BETTER = release(as_before), release(lambda i: False)


@pytest.fixture(scope="module")
def _locked(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("sample") / "project")
    releases.prepare(project).write("tasteful.py", JUDGE)
    releases.configure(project, judge='call = "tasteful:judge"')
    project.write("../baseline.jsonl", release(as_before, padded=False))
    releases.lock(project)
    return project.root


@pytest.fixture
def held(_locked, project):
    shutil.copytree(_locked, project.root, dirs_exist_ok=True)
    return project


class Expert:
    """Rules honestly, through the pages."""

    def __init__(self, project, rows):
        self.project, self.rows = project, rows
        releases.gate(project, rows, "--bundle", BUNDLE, code=4)
        self.app = App(project)
        self.client = self.app.person("expert-1", "admin")
        self.key = self.app.site.releases.history(slice(0, 1))[0].key

    @property
    def release(self):
        return self.app.site.releases.stored(int(self.key))

    def rule(self, places):
        for place in places:
            case, path = self.release.cases[place], f"/releases/{self.key}/{place + 1}"
            i = int(case.case.removeprefix("case-"))
            truth = i % 5 < 2 or not as_before(i), "good" in self.rows[i]["output"]
            labels = {f"label-{n}": "pass" if good else "fail" for n, good in enumerate(truth)}
            self.client.submit(path, self.client.read(path), reason="Read it.", **labels)

    def outcome(self):
        """The page, a replay and a new gate must say the same."""
        page = self.release.decision
        for args in (("--replay", BUNDLE), ("../candidate.jsonl",)):
            report = self.project.report("gate", *args, code=page.exit_code)
            assert report["summary"] == page.summary
        return page.outcome


def test_honest_rulings_in_the_order_served_block_a_worse_release(held):
    expert = Expert(held, HARMFUL)
    served = expert.release.cases
    assert len(served) == 80
    assert 3 <= sum(case.high_risk for case in served[:20]) <= 14
    expert.rule(range(8))
    assert expert.outcome() == "human_review"
    expert.rule(range(8, 40))
    assert expert.outcome() == "block"


def test_rulings_on_cases_that_were_picked_out_pass_nothing(held):
    expert = Expert(held, HARMFUL)
    expert.rule([place for place, case in enumerate(expert.release.cases) if case.high_risk])
    assert expert.outcome() == "human_review"


def test_a_real_gain_passes_at_a_look_and_not_between_looks(held):
    expert = Expert(held, BETTER)
    expert.rule(range(39))
    assert "next tested at 40 cases" in expert.release.decision.summary
    expert.rule([39])
    assert expert.outcome() == "pass"


def test_a_finished_sample_that_confirms_nothing_ends_in_a_choice(held):
    expert = Expert(held, PADDED)
    expert.rule(range(80))
    assert expert.outcome() == "human_review"
    assert not expert.release.waiting
    assert "The sample is finished" in held.run("gate", "--replay", BUNDLE, code=4).out
    held.run("approve", BUNDLE, "--name", "expert-1", "--reason", "We want the tone.")
    assert expert.outcome() == "pass"


@pytest.mark.parametrize(("down", "up"), [(0.05, 0), (0.1, 0), (0.15, 0.1), (0.4, 0.1)])
def test_all_the_looks_together_confirm_a_false_gain_at_most_one_time_in_twenty(down, up):
    """People's departure from the judge cancels its whole gain."""
    moves = np.array([-1.0, 0, 1])
    drawn = np.random.default_rng(0).choice(moves, (4000, 320), p=[down, 1 - down - up, up])
    confirmed = [
        shown_above(moves, (drawn[:, :size, None] == moves).sum(1), up - down, level)
        for size, level in looks(80, 320).items()
    ]
    assert np.any(confirmed, 0).mean() <= 0.05

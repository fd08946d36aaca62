"""After any history, under a noisy model judge, the pages say what the commands say."""

import html
import random
import re

import pytest

from support import shop
from support.llm import LLM
from support.stores import row_counts, store_url  # noqa: F401
from support.web import App, links

SIZE, LABELLED, LENGTH = 90, 75, 15
VERDICTS = {
    "accepted": "Within its limits",
    "recalibrate": "Needs recalibration",
    "need_labels": "Needs labels",
}
OUTCOMES = {
    "pass": "Passed",
    "block": "Blocked",
    "investigate_judge": "Investigate the judge",
    "human_review": "Needs review",
}


def text_of(page, tag="main"):
    inner = re.search(rf"<{tag}\b.*?</{tag}>", page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", inner)).split())


def plain(sentence):
    return sentence.replace("`", "")


class History:
    """One project, what people do to it, and a server that stays up throughout."""

    def __init__(self, project, llm, seed):
        self.project, self.random, self.bundles = project, random.Random(seed), {}
        entry = f'model = "openai/judge"\nbase_url = "{llm.url}"\nconcurrency = 1'
        config = shop.CONFIG.replace('call = "judges:faithful"', entry)
        policy = "anchors = 30\nmax_false_accept = 0.3\nmax_false_reject = 0.3\nmax_flip = 0.3"
        self.config = config.replace("anchors = 60", policy)
        self.rows = shop.start(project, SIZE, LABELLED, self.config)
        self.kept = list(range(SIZE))
        project.run("lock", "--baseline", project.write("baseline.jsonl", shop.answers(60)))
        self.app = App(project)
        self.admin = self.app.person("rater-2", "admin")

    def label(self):
        page = self.admin.ask()
        self.admin.answer(page, label=self.random.choice(["pass", "fail"]))

    def rule(self):
        key = self.random.choice([n for n in self.kept if n < LABELLED]) + 1
        page = self.admin.read(f"/outputs/{key}", criterion="faithful")
        label = self.random.choice(["pass", "fail"])
        self.admin.submit(f"/outputs/{key}", page, label=label, reason="So I read it.")

    def edit(self):
        self.project.write("faithful.md", shop.RUBRIC + self.random.choice(["", "- Be strict."]))
        self.project.write("kijun.toml", self.config)

    def loosen(self):
        self.project.write("kijun.toml", self.config.replace("flip = 0.3", "flip = 0.4"))

    def purge(self):
        gone = self.kept.pop(self.random.randrange(len(self.kept)))
        self.project.run("db", "purge", "--case", self.rows[gone]["id"], "--run", "golden")

    def lock(self):
        baseline = self.random.choice(["baseline.jsonl", self.candidate()])
        self.project.run("lock", "--baseline", baseline, "--reason", "It is meant.", code=None)

    def candidate(self):
        wrong = self.random.choice([(3,), (3, 23), (8,)])
        name = f"wrong-{sum(wrong)}.jsonl"
        self.project.write(name, shop.answers(60, lambda n: 30 * (n in wrong)))
        return name

    def gate(self):
        bundle = f"{len(self.bundles)}.bundle"
        decision = self.project.report("gate", self.candidate(), "--bundle", bundle, code=None)
        release = links(self.admin.read("/releases"), "/releases/")[0]
        assert OUTCOMES[decision["outcome"]] in text_of(self.admin.read(release), "h1")
        self.bundles[release] = bundle

    def review(self):
        """Presses any one of the buttons that approve, reject or withdraw."""
        pages = {release: self.admin.read(release) for release in self.bundles}
        buttons = [
            (release, {name: value})
            for release, page in pages.items()
            for name, value in re.findall(r'name="(decision|withdraw)" value="([^"]+)"', page)
        ]
        if buttons:
            release, pressed = self.random.choice(buttons)
            self.admin.submit(release, pages[release], reason="So I decide.", **pressed)

    def judge_page(self):
        store = self.app.site.labelling().store
        before = row_counts(store)
        self.app.count()
        page = self.admin.read("/judge", name="faithful", criterion="faithful")
        assert row_counts(store) == before
        return page

    def check_the_judge(self):
        page, report = self.judge_page(), self.project.report("calibrate", code=None)
        if report["calls"]:  # the page could not know, and must have said so
            assert "Not calibrated" in text_of(page, "h1")
            page = self.judge_page()
        found, text = report["judges"]["faithful"], text_of(page)
        assert VERDICTS[found["verdict"]] in text_of(page, "h1")
        assert all(plain(said) in text for said in (*found["reasons"], *found["due_because"]))
        cells = re.findall(r'class="(good|bad|warn)" href="/settle[^>]+>(.*?)</a>', page)
        counts = [(tone, int(re.sub("<[^>]+>", "", n))) for tone, n in cells]
        assert sum(n for _, n in counts) == found["labelled"]
        assert sum(n for tone, n in counts if tone == "good") == found["agreement"]["count"]

    def check_the_releases(self):
        present = []
        for release, bundle in self.bundles.items():
            page = self.admin.read(release)
            if "Then:" in text_of(page, "h1"):
                assert "Release it" not in page
                continue
            replayed = self.project.report("gate", "--replay", bundle, code=None)
            assert OUTCOMES[replayed["outcome"]] in text_of(page, "h1")
            assert plain(replayed["summary"]) in text_of(page)
            present.append(replayed["candidate"]["digest"])
        assert len(present) == len(set(present))


@pytest.mark.usefixtures("store_url")
def test_pages_and_commands_agree_after_every_step_of_a_random_history(project, request):
    seed = request.node.name  # a different history on each database
    noise = random.Random(seed)

    def noisy(asked):
        # `lock` also plants defects, which may leave an answer without any number.
        stated, said = (re.findall("[0-9]+", asked.shown.get(c, "")) for c in ("context", "output"))
        right = "pass" if set(stated) == set(said) else "fail"
        return right if noise.random() > 0.03 else {"pass": "fail", "fail": "pass"}[right]

    with LLM(noisy) as llm:
        history = History(project, llm, seed)
        every = ["label", "rule", "edit", "loosen", "purge", "lock", "gate", "review"]
        steps = [*every, "edit", "gate", "gate", "review", "review"]
        steps += history.random.choices(every, k=LENGTH - len(steps))
        history.random.shuffle(steps)
        for step in ("gate", *steps):
            print(step)  # shown if the test fails
            getattr(history, step)()
            history.check_the_judge()
            history.check_the_releases()

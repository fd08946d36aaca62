"""Reports made of given blocks, for testing the writers."""

from kijun.render import blocks as b
from kijun.render.report import Report
from kijun.stats.estimate import Estimate, Rate


def report_of(*blocks, code=0, steps=None, **fields):
    class Given(Report):
        @property
        def exit_code(self):
            return code

        def blocks(self):
            yield from blocks

        def junit_steps(self):
            return iter(steps) if steps else super().junit_steps()

    return Given(**fields)


def _rate(count, n):
    return Rate(count / n, max(0, count / n - 0.05), min(1, count / n + 0.04), n, count)


EVERY_BLOCK = (
    b.Headline(
        "The judge passed 8 of the 20 answers that people failed.", b.Badge("recalibrate", "bad")
    ),
    b.Heading("faithful", b.Badge("observed only")),
    b.Table(
        ["Measure", "Estimate", "Result"],
        [
            [
                "Missed failures",
                b.Figure(Rate(0.4, 0.191, 0.639, 20, 8), limit=0.2),
                b.Badge("over", "bad"),
            ],
            [
                "Kappa",
                b.Figure(Estimate(0.7059, 0.49, 0.86, 100), "number", 0.6),
                b.Badge("ok", "good"),
            ],
            ["Shift", b.Figure(Estimate(-0.035, -0.06, 0.01, 100), "points"), None],
            ["False alarms", b.Figure(Rate(None, None, None, 0, 0)), None],
        ],
    ),
    b.Text("Only `rater-1` has labelled these.", "warn"),
    b.Table(
        ["Case", "Labels", "Reason"],
        [
            ["返金-007", 1200, b.Quote("返金の期限が文脈と異なります。" * 6)],
            ["008", 3, b.Quote("Made up.")],
        ],
        "Disagreements",
    ),
    b.Chart(
        "Pass rate",
        [f"2027-01-{day:02}" for day in range(1, 7)],
        {
            "Production": [_rate(k, 200) for k in (180, 178, 183, 160, 151, 149)],
            "Anchors": [_rate(70, 100), None, *(_rate(k, 100) for k in (71, 69, 70, 70))],
        },
        [("2027-01-04", b.Badge("version 2")), ("2027-01-04", b.Badge("system", "bad"))],
    ),
    b.Excerpt("Case 007", {"Baseline": "Within 30 days.", "Candidate": "Any time.\nReally."}),
    b.Diff("Rubric", "Check each claim.\nBe kind.", "Check each claim.\nBe strict."),
    b.Next("Run `kijun improve faithful`."),
)

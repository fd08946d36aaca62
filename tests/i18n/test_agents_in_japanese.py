"""The report on an agent, in Japanese."""

import re

from kijun.core.agents.report import COUNTS, AgentsReport, CountExamples, FlaggedStep
from kijun.core.agents.trajectory_tables import AlignedCalls, ShownCall, SideBySide
from kijun.core.agents.trials import AtK, LuckyPasses, Reliability, VarianceSplit
from kijun.i18n import in_language, tr
from kijun.render import html
from kijun.stats.estimate import Estimate

HALF = Estimate(0.5, 0.25, 0.75, 10)


def english_in(report):
    with in_language("ja"):
        body = html.write(list(report.blocks())).partition("<main")[2].partition(">")[2]
    return re.findall(r"[A-Za-z]{5,}", re.sub(r"<code>.*?</code>|<[^>]+>", "|", body))


def test_the_report_on_calls_and_trials_holds_no_english():
    at_k = [AtK(k=k, pass_hat_k=HALF, pass_at_k=HALF) for k in (1, 2)]
    lucky = LuckyPasses(case_id="a", passes=1, trials=2, variation=1)
    split = VarianceSplit(
        **dict.fromkeys(["case", "generation", "judge"], HALF),
        standard_error=0.2,
        after_100_calls=dict.fromkeys(["cases", "trials", "repeats"], 0.1),
        best="cases",
        best_on_these_cases="trials",
    )
    report = AgentsReport(
        **dict.fromkeys(["tool_calls", "crashed", *COUNTS], 1),
        steps={name: [FlaggedStep(id="a", step=2, tool="get", earlier=1)] for name in COUNTS},
        variation=HALF,
        least_stable=[],
        side_by_side=None,
        pass_hat_k={},
        reliability={"ok": Reliability(by_k=at_k, lucky=1, luckiest=[lucky])},
        variance={"ok": split},
    )
    assert english_in(report) == []


def test_calls_that_were_stored_in_english_read_in_japanese():
    with in_language("en"):
        call = ShownCall(step=1, tool="get", findings=[tr("Unnecessary")])
        lines = [AlignedCalls(left=call, right=call, arguments=None)]
        both = SideBySide(title=tr("Steps"), left=tr("Baseline"), right="b", lines=lines)
        stored = CountExamples(unnecessary_by="ok", side_by_side=both).stored()
    assert english_in(CountExamples.model_validate_json(stored)) == []

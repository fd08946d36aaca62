"""The overview: what waits for a person, and how the judges, releases and production stand."""

from starlette.responses import Response

from kijun.features.gate.history import BUNDLE
from kijun.features.labelling.first_steps import first_steps
from kijun.features.labelling.judge_history import lock_note
from kijun.features.monitor.history import Periods
from kijun.web.pages import judges, releases, settling
from kijun.web.progress import wanted
from kijun.web.visit import Visit, redirect

_RECENT = 5


def home(visit: Visit) -> Response:
    if not visit.reads_all:
        return redirect("/label")
    if visit.site.has_bundle:
        return redirect(f"/releases/{BUNDLE}")
    summaries, fresh = visit.labelling.summaries(0.2)
    calibrated = [judge for summary in summaries.values() for judge in summary.judges]
    unsettled = [
        (rows.height, name, view, judge)
        for name, summary in summaries.items()
        for (view, judge), rows in settling.open_lists(visit, name, summary).items()
        if view != "ruled" and rows.height
    ]
    recent = visit.site.releases.history(slice(0, _RECENT))
    last_of = {release.decision.candidate.name: release for release in recent[::-1]}
    latest = (r for r in recent if last_of[r.decision.candidate.name] is r)
    gated = any(release.decision.command == "gate" for release in recent)
    return visit.page(
        "home.html",
        fresh=fresh,
        lock_note=lock_note(visit.labelling.workspace),
        steps=[] if gated else first_steps(visit.labelling, calibrated),
        warned=[judge for judge in calibrated if judges.warnings_on(visit, judge.name)],
        short=[(j.name, lines) for j in calibrated if (lines := wanted(j))],
        unsettled=sorted(unsettled, key=lambda found: found[2] != "people"),
        judges=judges.judges_table(visit, calibrated),
        held=[release for release in latest if release.waits_for_people],
        releases=releases.list_rows(visit, recent),
        period=Periods(visit.labelling.store).newest(),
    )

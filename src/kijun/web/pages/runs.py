"""The stored runs and their outputs, from which a trajectory is one click away."""

from starlette.responses import Response

from kijun.web.texts import gist, gist_of_answer
from kijun.web.visit import Visit, redirect


def every(visit: Visit) -> Response:
    """Production comes last, since a period a day would soon bury every other run."""
    runs = sorted(visit.desk.ledger.runs, key=lambda run: (run.role == "production", -run.key))
    return visit.page("runs.html", runs=runs[visit.rows], total=len(runs))


def one(visit: Visit) -> Response:
    desk = visit.desk
    run = desk.run(visit.number("run"))
    if run is None:
        raise visit.missing()
    sought = visit.given.get("id", "")
    if sought.isprintable() and (found := desk.store.runs.output_key(run, sought)):
        return redirect(f"/outputs/{found}")
    outputs = desk.store.runs.fetch(desk.keys(run)[visit.rows])
    rows = [(output, gist(output.get("input")), gist_of_answer(output)) for output in outputs]
    return visit.page("run.html", run=run, rows=rows, total=run.size, sought=sought)

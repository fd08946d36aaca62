"""The stored runs, and one output in full."""

from collections import defaultdict
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.responses import Response

from kijun.core.checks.report import CheckFailure
from kijun.core.checks.run import failures_of
from kijun.core.checks.tool_use import calls_of
from kijun.errors import KijunError
from kijun.features.labelling.disagreements import latest_verdicts
from kijun.features.labelling.judge_history import present_ratings
from kijun.i18n import tr
from kijun.records.outputs import ANSWERS, Output, Run
from kijun.render.blocks import Badge
from kijun.web import terms
from kijun.web.pages.settling import LIST
from kijun.web.texts import BACKGROUND, gist, texts_of
from kijun.web.visit import Visit

_FLAGS = ("unnecessary_calls", "argument_retries", "identical_retries", "invalid_arguments")
_IN_FULL = (*BACKGROUND, *ANSWERS, "messages")


def runs_page(visit: Visit) -> Response:
    """List the runs. Production is last, since a period a day would soon bury every other run."""
    runs = sorted(visit.labelling.cache.runs, key=lambda run: (run.role == "production", -run.key))
    return visit.page("runs.html", runs=runs[visit.rows], total=len(runs))


def output_page(visit: Visit) -> Response:
    labelling, key, step = visit.labelling, visit.number("output"), visit.number("step")
    name = visit.one_of("criterion", labelling.criteria) if "criterion" in visit.given else None
    labels = labelling.every_label(key)
    ratings = present_ratings(labelling.workspace, key)
    if name:
        labels, ratings = (frame.filter(criterion=name, step=step) for frame in (labels, ratings))
    whole = visit.reads_all
    if not whole and not (name and visit.person in labels["rater"]):
        raise HTTPException(403, tr("Others' labels are hidden until you give your own."))
    output = labelling.output(key)
    if output is None:
        raise visit.missing()
    labelling.saw(visit.person, labels, ratings)
    run = labelling.run(labelling.browsing.run_of(key))
    rulable = [
        c for c, criterion in labelling.criteria.items() if run in labelling.runs_for(criterion)
    ]
    return visit.page(
        "output.html",
        output=output,
        run=run,
        step=step,
        name=name,
        # A rater may yet label a later step, or this output under another criterion.
        texts=texts_of(output, labelling.shown([name]), up_to=0 if whole else step),
        facts=_facts(visit, output) if whole else {},
        marks=_marks(visit, output) if whole else {},
        checks=_failed_checks(visit, run, output) if whole and run else {},
        labels=labels.to_dicts(),
        verdicts=latest_verdicts(ratings).to_dicts(),
        can_rule=visit.role == "admin" and name and labelling.asks(name, (key, step)),
        rulable={c: steps for c in rulable if (steps := labelling.steps(c, key))},
        back={field: visit.given.get(field) for field in LIST},
    )


def _failed_checks(visit: Visit, run: Run, output: Output) -> dict[str, list[CheckFailure]]:
    """Where the output fails each check. A check that cannot run is shown as its error."""
    try:
        return failures_of(visit.labelling.workspace, run, output)
    except KijunError as error:
        return {tr("Not checked"): [CheckFailure(id=output.id, problem=error.problem, place="")]}


def _facts(visit: Visit, output: Output) -> dict[str, str]:
    given = {"case_id": output.case_id} if output.case_id != output.id else {}
    given |= {name: v for name, v in output.fields.items() if name not in _IN_FULL} | output.slices
    return {terms.column(name): gist(v) for name, v in given.items() if v is not None}


def _marks(visit: Visit, output: Output) -> dict[int, list[Badge]]:
    """What the agent did that it need not have done, by step."""
    marks = defaultdict(list)
    if not output.has("messages"):
        return {}
    with suppress(KijunError):  # messages that cannot be read are shown as they are
        found = calls_of(visit.labelling.workspace, output)
        for kind in _FLAGS:
            for flag in getattr(found, kind):
                marks[flag.step].append(terms.badge(f"flag:{kind}"))
    return marks

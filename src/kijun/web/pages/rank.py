"""The ranking of the systems in the runs that someone ticks."""

from starlette.responses import Response

from kijun.errors import KijunError
from kijun.i18n import sentences
from kijun.render.blocks import Block, Heading, Headline, Text
from kijun.web.visit import PAGE_ROWS, Visit, redirect


def rank_page(visit: Visit) -> Response:
    """Show what `kijun rank` would, from stored verdicts. `run` lists the runs' keys."""
    ticked = visit.request.query_params.getlist("run")
    if len(ticked) > 1:  # links such as the language's keep one value for each name
        return redirect("/rank", run=",".join(ticked))
    runs = {str(run.key): run for run in visit.labelling.cache.runs[::-1]}
    keys = dict.fromkeys(ticked[0].split(",") if ticked else ())
    if keys.keys() - runs.keys():
        raise visit.missing()
    chosen = [runs[key] for key in keys]
    others = [run for run in runs.values() if run.role in ("added", "file") and run not in chosen]
    blocks: list[Block] = []
    try:
        if chosen:
            headline, *blocks = visit.labelling.ranking(chosen).blocks()
            assert isinstance(headline, Headline)
            blocks.insert(0, Heading(headline.text))
    except KijunError as error:
        blocks = [Text(sentences(error.problem, error.fix), "warn")]
    return visit.page("rank.html", runs=chosen + others[:PAGE_ROWS], chosen=chosen, blocks=blocks)

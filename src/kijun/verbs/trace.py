"""`trace`: follow one output's verdicts back to their sources."""

from kijun.analysis.trace import Trace, Traced
from kijun.engine.conduct import steps_of
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.store.tracing import history


def trace(workspace: Workspace, run: str, id: str) -> Trace:
    """Every rating of one output, with its contract, time, request id and raw reply."""
    store = workspace.store
    stored = store.runs.get(run)
    key = store.runs.output_key(stored, id)
    if key is None:
        raise KijunError(f"The run {run!r} has no output {id!r}.", "Give an `id` from its file.")
    output = next(store.runs.fetch([key]), None)
    return Trace(
        run=run,
        id=id,
        product_version=stored.product_version,
        dataset_version=stored.dataset_version,
        settings=stored.settings,
        output=output and output.row,
        steps=steps_of(workspace, output) if output else [],
        ratings=[Traced(**row) for row in history(store.database, key)],
    )

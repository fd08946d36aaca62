"""Inspect, with no display and no live log. Its solver hands over the stored output."""

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import solver
from job import CONCURRENCY, QUESTION, URL, rows


@solver
def stored():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("stored", state.metadata["output"])
        return state

    return solve


samples = [
    Sample(f"{r['input']}\n{r['context']}", target=QUESTION, metadata={"output": r["output"]})
    for r in rows()
]
judge = get_model(
    "openai-api/local/judge",
    base_url=URL,
    api_key="none",
    config=GenerateConfig(max_connections=CONCURRENCY),
)
[log] = inspect_ai.eval(
    inspect_ai.Task(samples, solver=stored(), scorer=model_graded_qa(model=judge)),
    model=judge,
    max_samples=CONCURRENCY,
    display="none",
    log_realtime=False,
)
print(log.results.scores[0].scored_samples)

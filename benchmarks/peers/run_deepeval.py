"""DeepEval, with its cache and display off and one shared client on the aiohttp transport.

G-Eval is given its steps, so that it makes one call for each output.
"""

from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import GEval
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import LLMTestCase, SingleTurnParams
from job import CONCURRENCY, QUESTION, URL, rows
from openai import AsyncOpenAI, DefaultAioHttpClient

client = AsyncOpenAI(base_url=URL, api_key="none", http_client=DefaultAioHttpClient())


class SharedClient(DeepEvalBaseLLM):
    def load_model(self):
        return None

    def get_model_name(self):
        return "judge"

    def generate(self, prompt, schema=None):
        raise NotImplementedError("the run is asynchronous")

    async def a_generate(self, prompt, schema=None):
        messages = [{"role": "user", "content": prompt}]
        reply = await client.chat.completions.create(model="judge", messages=messages)
        return schema.model_validate_json(reply.choices[0].message.content)


sees = [SingleTurnParams.INPUT, SingleTurnParams.CONTEXT, SingleTurnParams.ACTUAL_OUTPUT]
judge = GEval("faithful", sees, evaluation_steps=[QUESTION], model=SharedClient(), strict_mode=True)
result = evaluate(
    [
        LLMTestCase(input=r["input"], context=[r["context"]], actual_output=r["output"])
        for r in rows()
    ],
    [judge],
    async_config=AsyncConfig(max_concurrent=CONCURRENCY),
    display_config=DisplayConfig(
        show_indicator=False, print_results=False, inspect_after_run=False
    ),
    cache_config=CacheConfig(write_cache=False),
)
print(sum(test.metrics_data[0].score is not None for test in result.test_results))

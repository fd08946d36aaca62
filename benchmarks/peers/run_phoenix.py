"""Phoenix evals, with its rate limiter raised, no progress bar and the aiohttp transport."""

import asyncio

import pandas as pd
from job import CONCURRENCY, QUESTION, URL, rows
from openai import DefaultAioHttpClient
from phoenix.evals import LLM, async_evaluate_dataframe, create_classifier


async def main():
    async with DefaultAioHttpClient() as transport:
        llm = LLM(
            provider="openai",
            model="judge",
            base_url=URL,
            api_key="none",
            initial_per_second_request_rate=1e6,
            async_client_kwargs={"http_client": transport},
        )
        template = QUESTION + "\n{input}\n{context}\n{output}"
        judge = create_classifier("faithful", template, llm, {"pass": 1, "fail": 0})
        scored = await async_evaluate_dataframe(
            pd.DataFrame(rows()), [judge], concurrency=CONCURRENCY, hide_tqdm_bar=True
        )
    print(scored["faithful_score"].notna().sum())


asyncio.run(main())

"""The least that the job takes on the SDK: ask, parse, and write SQLite."""

import asyncio
import json
import sqlite3

from job import CONCURRENCY, QUESTION, URL, rows
from openai import AsyncOpenAI, DefaultAioHttpClient


async def main():
    store = sqlite3.connect("bare.db")
    store.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE verdicts (id, verdict, raw)"
    )
    waiting = enumerate(rows())

    async def worker(client):
        for number, row in waiting:
            messages = [
                {"role": "system", "content": QUESTION},
                {"role": "user", "content": "\n".join(row.values())},
            ]
            reply = await client.chat.completions.create(model="judge", messages=messages)
            raw = reply.choices[0].message.content
            values = (row["id"], json.loads(raw)["verdict"], raw)
            store.execute("INSERT INTO verdicts VALUES (?, ?, ?)", values)
            if number % CONCURRENCY == 0:
                store.commit()

    async with AsyncOpenAI(base_url=URL, api_key="none", http_client=DefaultAioHttpClient()) as sdk:
        await asyncio.gather(*(worker(sdk) for _ in range(CONCURRENCY)))
    store.commit()
    print(store.execute("SELECT count(verdict) FROM verdicts").fetchone()[0])


asyncio.run(main())

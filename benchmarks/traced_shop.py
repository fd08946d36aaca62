"""A small RAG application under the real OpenInference instrumentation. It writes its traces.

    python benchmarks/traced_shop.py URL QUESTIONS traces.jsonl

URL is an OpenAI-compatible server. It needs openai, openinference-instrumentation-openai and
opentelemetry-exporter-otlp-json-file, and not Kijun.
"""

import sys

from openai import OpenAI
from openinference.instrumentation import (
    TracerProvider,
    get_retriever_attributes,
    using_attributes,
)
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor

POLICIES = {"refund": "A refund takes five days.", "delivery": "A delivery takes two days."}

url, questions, path = sys.argv[1:]
provider = TracerProvider(resource=Resource({"service.name": "shop", "service.version": "2.4"}))
# Small batches, so that the spans of one trace fall on several lines.
provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(path), 10**6, None, 7))
OpenAIInstrumentor().instrument(tracer_provider=provider)
tracer, client = provider.get_tracer("shop"), OpenAI(base_url=url, api_key="made-up")


def retrieve(question):
    with tracer.start_as_current_span("retrieve", openinference_span_kind="retriever") as span:
        found = [{"id": topic, "content": t} for topic, t in POLICIES.items() if topic in question]
        span.set_attributes(get_retriever_attributes(documents=found))
        return [document["content"] for document in found]


@tracer.chain
def answer(question: str) -> str:
    system = {"role": "system", "content": "\n".join(retrieve(question))}
    messages = [system, {"role": "user", "content": question}]
    return (
        client.chat.completions.create(model="shop-1", messages=messages).choices[0].message.content
    )


for number in range(int(questions)):
    topic = list(POLICIES)[number % 2]
    with using_attributes(session_id=f"session-{number // 3}", metadata={"topic": topic}):
        answer(f"How long does {topic} {number} take? Write to buyer{number}@example.com.")
provider.shutdown()

"""A model server that costs almost nothing, so that the clients are what is measured.

python server.py LATENCY_SECONDS   prints its port, then serves /TOOL/v1/chat/completions.
"""

import asyncio
import json
import re
import sys

REASON = "Every claim in the answer is supported by the context."
REPLIES = {  # each tool asks for its own shape
    "kijun": json.dumps({"reason": REASON, "verdict": "pass"}),
    "improve": json.dumps({"reason": REASON, "verdict": "pass", "rubric": REASON, "examples": []}),
    "bare": json.dumps({"reason": REASON, "verdict": "pass"}),
    "phoenix": json.dumps({"explanation": REASON, "label": "pass"}),
    "deepeval": json.dumps({"reason": REASON, "score": 1}),
    "inspect": f"{REASON}\nGRADE: C",
}
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def response(text):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520}
    body = {"id": "reply", "object": "chat.completion", "created": 0, "model": "judge"}
    content = json.dumps(body | {"choices": [choice], "usage": usage})
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(content)}"
    return f"{head}\r\n\r\n{content}".encode()


RESPONSES = {tool.encode(): response(text) for tool, text in REPLIES.items()}


class Connection(asyncio.Protocol):
    def __init__(self, latency):
        self.latency, self.received = latency, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        if complete and len(body) >= int(LENGTH.search(head)[1]):
            self.received = b""
            reply = RESPONSES[head.split(b"/", 2)[1]]
            if self.latency:
                asyncio.get_running_loop().call_later(self.latency, self.transport.write, reply)
            else:
                self.transport.write(reply)


async def serve(latency):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(latency), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1])))

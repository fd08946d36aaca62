"""A real server on loopback that speaks OpenAI's and Anthropic's protocols.

    with LLM(lambda request: "fail" if "wrong" in request.shown["output"] else "pass") as llm:
        config = f'model = "openai/judge"\\nbase_url = "{llm.url}"'
        ...
        assert len(llm.requests) == 10

The callback runs in a thread for each connection, so it may sleep. It returns a verdict, a dict
(the reply's JSON), a `Reply`, an `Error`, a `Raw`, `DROP` or `HANG`.
"""

import json
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # close the connection without a reply
HANG = object()  # never reply

_BLOCK = re.compile(r"<([^\n<>]+ [0-9a-f]{8})>\n(.*?)\n</\1>", re.DOTALL)
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass
class Request:
    path: str
    headers: dict  # with lower-case names
    content: bytes
    time: float = field(default_factory=time.monotonic)

    @cached_property
    def body(self):
        return json.loads(self.content)

    @property
    def anthropic(self):
        return "/v1/messages" in self.path

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        body = self.body
        return body["system"][0]["text"] if self.anthropic else body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @cached_property
    def shown(self):
        """The text of each column that the judge sees, in the order shown."""
        return {tag.rpartition(" ")[0]: text for tag, text in _BLOCK.findall(self.user)}


@dataclass
class Raw:
    """Exactly this body: bytes, or anything else as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Reply:
    """The model's text as it is. `finish` takes OpenAI's words in either protocol."""

    text: str | None
    finish: str = "stop"
    model: str | None = None  # the served model; by default the one asked for
    fingerprint: str | None = None

    def raw(self, request):
        body = {"id": "reply-1", "model": self.model or request.model}
        if request.anthropic:
            content = [] if self.text is None else [{"type": "text", "text": self.text}]
            body |= {"type": "message", "role": "assistant", "content": content}
            body["stop_reason"] = _STOP_REASONS[self.finish]
            return Raw(body | {"usage": {"input_tokens": 100, "output_tokens": 20}})
        message = {"role": "assistant", "content": self.text}
        body["choices"] = [{"index": 0, "message": message, "finish_reason": self.finish}]
        body["system_fingerprint"] = self.fingerprint
        return Raw(body | {"usage": {"prompt_tokens": 100, "completion_tokens": 20}})


@dataclass
class Error:
    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)

    def raw(self, request):
        error = {"type": self.code or "api_error", "message": self.message}
        if request.anthropic:
            return Raw({"type": "error", "error": error}, self.status, self.headers)
        return Raw({"error": error | {"code": self.code}}, self.status, self.headers)


def verdict(label, reason="Because.", **served):
    return Reply(json.dumps({"reason": reason, "verdict": label}, ensure_ascii=False), **served)


class LLM:
    """`answer` may be replaced while it runs. `port` restarts a server at its old address."""

    def __init__(self, answer=lambda request: "pass", port=0):
        self.answer = answer
        self.requests = []
        self.errors = []  # raised by the callback; they fail the test when the server closes
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.llm, self._server.connections = self, []
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()
        if self.errors:
            raise self.errors[0]

    def stop(self):
        """Die as a killed process does: open connections break, and new ones are refused."""
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def respond(self, request):
        self.requests.append(request)
        answer = self.answer(request)
        if isinstance(answer, str | int):
            answer = verdict(answer)
        elif isinstance(answer, dict):
            answer = Reply(json.dumps(answer, ensure_ascii=False))
        return answer.raw(request) if isinstance(answer, Reply | Error) else answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # a client may hang up
            self.llm.errors.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def do_POST(self):
        llm, length = self.server.llm, int(self.headers.get("content-length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, self.rfile.read(length))
        whole = len(request.content) == length and not llm.closing.is_set()
        raw = llm.respond(request) if whole else DROP
        if raw is HANG:
            llm.closing.wait()
        if raw in (DROP, HANG):
            self.close_connection = True
            return
        content = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        usual = {
            "content-type": "application/json",
            "content-length": len(content),
            "request-id" if request.anthropic else "x-request-id": f"request-{len(llm.requests)}",
        }
        self.send_response_only(raw.status)
        for name, value in (usual | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

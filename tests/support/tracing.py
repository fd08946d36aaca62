"""Tracing servers on loopback: a real Phoenix, and a Langfuse built from its API's definition."""

import base64
import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
from google.protobuf.json_format import ParseDict
from langfuse.api import CreateScoreRequest, ObservationsV2Response
from langfuse.api.core import parse_obj_as
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk-made-up", "LANGFUSE_SECRET_KEY": "sk-made-up"}
# Which fields each group holds, as the definition of GET /api/public/v2/observations lists them.
GROUPS = {
    "core": "id traceId startTime endTime projectId parentObservationId type",
    "basic": "name level statusMessage version environment sessionId isRootObservation",
    "io": "input output",
    "metadata": "metadata",
    "model": "model",
    "usage": "usageDetails costDetails totalCost",
    "trace_context": "tags release traceName",
}


class Langfuse(ThreadingHTTPServer):
    """Observations and scores. The official client's generated models check every body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Langfuse)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.observations, self.posted, self.requests = [], [], 0
        self.fault = lambda method: None  # or a status, a body and a Retry-After to answer with
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def scores(self):
        """What Langfuse would keep: a score is replaced by one of the same id and time."""
        return list({(score["id"], score["timestamp"]): score for score in self.posted}.values())

    def page(self, query):
        """Newest first. A page may be short, or even empty, though more follow."""
        assert int(query["limit"]) <= 1000
        start, end = (datetime.fromisoformat(query[k]) for k in ("fromStartTime", "toStartTime"))
        found = [
            o for o in self.observations if start <= datetime.fromisoformat(o["startTime"]) < end
        ]
        found.sort(key=lambda o: o["startTime"], reverse=True)
        number = int(base64.b64decode(query.get("cursor", "")) or 0)
        pages = [found[at : at + 7] for at in range(0, len(found), 7)] or [[]]
        if len(pages) > 1:
            pages.insert(1, [])
        names = [name for group in query["fields"].split(",") for name in GROUPS[group].split()]
        more = {"cursor": base64.b64encode(b"%d" % (number + 1)).decode()}
        body = {
            "data": [{name: o.get(name) for name in names} for o in pages[number]],
            "meta": more if number + 1 < len(pages) else {},
        }
        _check(ObservationsV2Response, body)
        return body


def _check(model, body):
    assert not parse_obj_as(model, body).model_extra


class _Langfuse(BaseHTTPRequestHandler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        sent = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        server.requests += 1
        signed = "Basic " + base64.b64encode(":".join(KEYS.values()).encode()).decode()
        if self.headers["authorization"] != signed:
            return 401, {"message": "Invalid credentials"}
        if fault := server.fault(self.command):
            return fault
        if (self.command, url.path) == ("GET", "/api/public/v2/observations"):
            return 200, server.page(dict(parse_qsl(url.query)))
        if (self.command, url.path) == ("POST", "/api/public/scores"):
            for score in sent:
                _check(CreateScoreRequest, score)
            server.posted += sent
            return 202, {"message": "Accepted"}
        return 404, {"message": "Not found"}

    def do_GET(self):
        status, body, *wait = self.answer()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        if wait:
            self.send_header("retry-after", str(wait[0]))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@contextmanager
def phoenix(python, folder):
    """A client of a fresh Phoenix, which has its telemetry and all outside connections off."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "HOST": "127.0.0.1",
        "PORT": str(port),
        "WORKING_DIR": str(folder),
        "TELEMETRY_ENABLED": "false",
        "ALLOW_EXTERNAL_RESOURCES": "false",
        "ALLOWED_SANDBOX_PROVIDERS": "NONE",
        "DISABLE_AGENT_ASSISTANT": "true",
        "ENABLE_MCP_SERVER": "false",
    }
    environment = {f"PHOENIX_{name}": value for name, value in settings.items()}
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [python, "-I", Path(__file__).with_name("phoenix_server.py")],
            env=environment | {"HOME": str(folder)},
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            _until(lambda: server.poll() is not None or client.get("healthz").is_success)
            assert server.poll() is None, (folder / "log").read_text()
            yield client
    finally:
        server.kill()
        server.wait()


def send(client, project, otlp):
    """Send OTLP's JSON to Phoenix as an exporter would, and wait until it is stored."""

    def stored():
        reply = client.get(f"v1/projects/{project}/spans", params={"limit": 1000})
        return len(reply.json()["data"]) if reply.is_success else 0

    otlp, expected = json.loads(json.dumps(otlp)), stored()
    for resource in otlp["resourceSpans"]:
        named = {"key": "openinference.project.name", "value": {"stringValue": project}}
        resource["resource"] = {"attributes": [named]}
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            expected += 1
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    body = ParseDict(otlp, ExportTraceServiceRequest()).SerializeToString()
    headers = {"content-type": "application/x-protobuf"}
    client.post("v1/traces", content=body, headers=headers).raise_for_status()
    _until(lambda: stored() == expected)


def _until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError("Phoenix did not get ready.")

"""OpenAI's and Anthropic's batch APIs on the local server. Results come back shuffled."""

import json
import random
from email import message_from_bytes

from support.llm import LLM, Error, Raw, Request

EXPIRED = object()  # the batch ends before it reaches this request


class BatchLLM(LLM):
    """`requests` holds the calls inside the batches."""

    def __init__(self, answer):
        super().__init__(answer)
        self.cancelled = False
        self.closed = False  # to looks at a batch
        self.running_for = 0  # looks
        self.files, self.batches = {}, {}

    def respond(self, request):
        match request.path.split("/")[2:]:
            case ["files"]:
                return self._upload(request)
            case ["batches"]:
                lines = map(json.loads, self.files[request.body["input_file_id"]].splitlines())
                return self._create("/v1/chat/completions", lines, "body")
            case ["messages", "batches"]:
                return self._create("/v1/messages", request.body["requests"], "params")
            case ["batches", batch] | ["messages", "batches", batch]:
                if self.closed or batch not in self.batches:
                    return Error(403 if self.closed else 404).raw(request)
                return self._status(batch)
            case ["files", file, "content"] | ["messages", "batches", file, "results"]:
                return Raw(self.files[file])
        raise AssertionError(f"not a batch call: {request.path}")

    def _upload(self, request):
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = message_from_bytes(head + request.content).get_payload()
        name = f"file-{len(self.files)}"
        self.files[name] = next(p for p in parts if p.get_filename()).get_payload(decode=True)
        return Raw({"id": name})

    def _create(self, path, lines, key):
        calls = {x["custom_id"]: Request(path, {}, json.dumps(x[key]).encode()) for x in lines}
        results = [self._result(name, call) for name, call in calls.items()]
        random.Random(0).shuffle(results)
        batch = f"batch-{len(self.files)}"
        self.batches[batch] = len(calls)
        self.files[batch] = "\n".join(map(json.dumps, results)).encode()
        return Raw({"id": batch})

    def _result(self, name, call):
        raw = super().respond(call)
        if call.anthropic:
            if raw is EXPIRED:
                return {"custom_id": name, "result": {"type": "expired"}}
            kind, key = ("succeeded", "message") if raw.status == 200 else ("errored", "error")
            return {"custom_id": name, "result": {"type": kind, key: raw.body}}
        if raw is EXPIRED:
            return {"custom_id": name, "response": None, "error": {"code": "batch_expired"}}
        return {"custom_id": name, "response": {"status_code": raw.status, "body": raw.body}}

    def _status(self, batch):
        """In both providers' words."""
        self.running_for = max(0, self.running_for - 1)
        ended = "cancelled" if self.cancelled else "completed"
        return Raw(
            {
                "id": batch,
                "status": "in_progress" if self.running_for else ended,
                "output_file_id": batch,
                "processing_status": "in_progress" if self.running_for else "ended",
                "cancel_initiated_at": "2027-01-01T00:00:00Z" if self.cancelled else None,
            }
        )

"""Input past each stated limit, just past and as far past as a body allows, sent to a server with capped memory."""

import json
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import psutil

from chalicelib.api.call import MAX_VALUES
from chalicelib.runs.engine.start import PENDING_PER_THREAD
from tests.support.assistants import new_assistant
from tests.support.documents import data_url, new_thread, package
from tests.support.server import Server, ok
from tests.support.vendors import ModelServer, Say

MB = 2**20
CAP_MB = 768
FULL = 49 * MB
HOLE = "<hole>"
MCP = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


class Case(NamedTuple):
    name: str
    path: str
    body: bytes | Iterator[bytes]
    status: int | None
    """None where the input is both too long and malformed, so that 400 and 413 are right."""
    method: str = "POST"
    headers: dict[str, str] | None = None
    code: str | None = None
    """Where the input would get the same status for another reason."""


def filled(body: object, filling: bytes) -> bytes:
    return json.dumps(body).encode().replace(json.dumps(HOLE).encode(), filling)


def texts(name: str, path: str, body: object, limit: int, status: int) -> Iterator[Case]:
    for how, length in (("just past", limit + 1), ("far past", FULL)):
        yield Case(f"{name}, {how}", path, filled(body, b'"%s"' % (b"x" * length)), status)


def lists(
    name: str, path: str, body: object, item: object, limit: int, status: int, method: str = "POST"
) -> Iterator[Case]:
    one = json.dumps(item).encode()
    for how, each, count, expected in (
        ("just past", one, limit + 1, status),
        ("far past", one, FULL // (len(one) + 1), 413),
        ("far past with empty objects", b"{}", FULL // 3, 413),
        ("with the most empty objects that are parsed", b"{}", MAX_VALUES // 2 - 10, None),
        ("with the most numbers that are parsed", b"0", MAX_VALUES - 10, None),
    ):
        yield Case(
            f"{name}, {how}", path, filled(body, b"[%s%s]" % ((each + b",") * (count - 1), each)), expected, method
        )


def run_with(**given: object) -> dict[str, object]:
    return {"agentId": "general", "input": {"message": "Hello", **given}}


def cases(server: Server, model: ModelServer) -> Iterator[Case]:
    yield Case("body of 50 MB, just past", "/runs", bytes(50 * MB + 1), 413)
    yield Case("body of 50 MB, 1 GB in chunks", "/runs", repeat(bytes(MB), 1024), 413)
    yield Case("JSON depth of 100, just past", "/runs", b"[" * 101 + b"]" * 101, 400, code="too_deep")
    yield Case("JSON depth of 100, far past", "/runs", b"[" * FULL, 400, code="too_deep")
    yield from texts("message of 1 MB", "/runs", run_with(message=HOLE), MB, 413)
    yield from texts("tab context of 1 MB", "/runs", run_with(tabContext=HOLE), MB, 413)
    yield from lists("50 files in a message", "/runs", run_with(attachments=HOLE), "att_1", 50, 400)
    yield from texts("schema of 256 KB", "/runs", run_with() | {"outputSchema": {"title": HOLE}}, 256 * 1024, 400)
    node = {"id": "a", "agentId": "general", "prompt": "Hello"}
    yield from lists("500 workflow nodes", "/workflows/execute", {"graph": {"nodes": HOLE}}, node, 500, 413)
    said, chat = {"role": "user", "content": "Hello"}, {"model": "general", "messages": HOLE}
    yield from lists("2,000 chat messages", "/openai/chat/completions", chat, said, 2000, 400)
    function = {"name": "f", "description": "F", "language": "javascript", "source": HOLE}
    yield from texts("function source of 1 MB", "/functions", function, MB, 400)
    preview = {"schedule": {"type": "daily", "time": "8:30"}, "count": 101}
    yield Case("100 previewed times", "/triggers/preview", json.dumps(preview).encode(), 400)

    yield Case("upload of 100 MB, announced", "/uploads", b'{"size": %d}' % (100 * MB + 1), 413)
    upload = ok(server.api.post("/uploads", json={"size": 100 * MB}), 201)["upload"]["url"]
    yield Case("upload of 100 MB, 1 GB in chunks", upload, repeat(bytes(MB), 1024), 413, "PUT")
    packed = data_url(package({"word/document.xml": bytes(201 * MB)}))
    attachment = {"threadId": new_thread(server), "fileName": "big.docx", "dataUrl": packed}
    yield Case("document of 200 MB unpacked", "/attachments", json.dumps(attachment).encode(), 413)

    base = f"/knowledge/bases/{ok(server.api.post('/knowledge/bases', json={'name': 'Base'}), 201)['base']['id']}"
    document = {"fileName": "a.txt", "dataUrl": data_url(b"Hello")}
    yield from lists("2,000 documents", f"{base}/documents", {"documents": HOLE}, document, 2000, 400)
    yield from texts("description of 2,000", f"{base}/documents", document | {"description": HOLE}, 2000, 400)

    hook = {"name": "Hook", "kind": "webhook", "modeId": "general", "prompt": "{{webhook.body}}"}
    hook_url = ok(server.api.post("/triggers", json=hook), 201)["webhookUrl"]
    yield Case("webhook body of 1 MB, just past", hook_url, bytes(MB + 1), 413)
    yield Case("webhook body of 1 MB, 1 GB in chunks", hook_url, repeat(bytes(MB), 1024), 413)
    ok(server.api.post("/messaging-adapters", json={"id": "bridge", "type": "http"}), 201)
    yield Case("chat delivery of 1 MB", "/messaging/bridge/events", bytes(MB + 1), 413)

    assistant = new_assistant(server, public=True)
    visitor = {"Authorization": f"Bearer {ok(server.api.post(f'/public/{assistant}/visitors'), 201)['token']}"}
    for name, length, status in (("visitor's text of 4,000", 4001, 400), ("visitor's body of 32 KB", 32 * 1024, 413)):
        yield Case(name, f"/public/{assistant}/messages", b'{"text": "%s"}' % (b"x" * length), status, headers=visitor)
    labelled, path = {"message": "Hello", "expected": {"human": True}}, f"/agents/{assistant}/preflight/cases"
    yield from lists("200 pre-flight cases", path, {"cases": HOLE}, labelled, 200, 400, "PUT")
    yield Case("MCP request, full of empty objects", "/mcp", b"[%s{}]" % (b"{}," * (FULL // 3)), 413, headers=MCP)

    model.script("Wait", Say("Never finished.", hold=threading.Event()))
    thread_id = new_thread(server)
    for _ in range(PENDING_PER_THREAD):
        server.submit("Wait", threadId=thread_id)
    yield Case("500 unfinished runs", "/runs", json.dumps(run_with() | {"threadId": thread_id}).encode(), 429)


def is_refused(server: Server, case: Case) -> bool:
    process = psutil.Process(server.process.pid)
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    began, cpu = time.monotonic(), sum(process.cpu_times()[:2])
    response = server.api.request(case.method, case.path, content=case.body, headers=case.headers)
    seconds, cpu = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu
    peak_kb = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    print(
        f"{response.status_code} {seconds:6.2f} s {cpu:6.2f} s of CPU {peak_kb // 1024:4} MB  {case.name}", flush=True
    )
    refused = response.status_code in ((case.status,) if case.status else (400, 413))
    refused = refused and (case.code is None or response.json()["code"] == case.code)
    if not refused:
        print(f"    WRONG: expected {case.status}, got {response.text[:200]}")
    return refused


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, Server(folder, model.environment()) as server:
        server.ask("Hello")
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (CAP_MB * MB, CAP_MB * MB))
        print(f"Status, time, the server's CPU time and its peak memory, with RLIMIT_DATA at {CAP_MB} MB:")
        verdicts = [is_refused(server, case) for case in cases(server, model)]
        server.ask("Hello again")
    print(f"{sum(verdicts)} of {len(verdicts)} were refused as stated, and the server still answers.")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()

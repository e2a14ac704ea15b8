"""Stalled readers, slow uploads, large bodies and endless headers, all at once, at a server with capped memory.

Honest clients work meanwhile, and each of their requests must succeed at its first try.
"""

import hmac
import json
import os
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import psutil

from bench.chaos.limits import CAP_MB, MB
from chalicelib.providers.wire.draft import MAX_REPLY_CHARACTERS
from skerry.local.cli.serve import allow_many_connections
from skerry.local.connections import STALL_SECONDS
from tests.support.documents import data_url, new_thread
from tests.support.server import TOKEN, Server, ok
from tests.support.vendors import ModelServer, Say

KB = 1024
SIEGE_SECONDS = STALL_SECONDS + 10
"""The slow but honest clients take this long, which is past the deadline for a stall."""
GIVE_UP_SECONDS = 90
SIGNED, BEARER = "x-webhook-signature", f"authorization: Bearer {TOKEN}"
ANSWER = "\N{OCTOPUS}" * MAX_REPLY_CHARACTERS
"""The largest answer that a model may give: 8 MB."""


class Siege:
    def __init__(self, server: Server, model: ModelServer) -> None:
        self.server = server
        model.script("Long", Say(ANSWER))
        self.run_id = server.ask("Long")["runId"]
        hook = {"name": "Hook", "kind": "webhook", "modeId": "general", "prompt": "Something came."}
        self.hook = ok(server.api.post("/triggers", json=hook), 201)
        self.stalled: list[socket.socket] = []
        self.refusals: Counter[str] = Counter()
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.began = time.monotonic()

    def connect(self, line: str, *headers: str) -> socket.socket:
        """Sends all of a head but its last, empty line."""
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * KB)
        client.settimeout(GIVE_UP_SECONDS)
        client.connect(("127.0.0.1", self.server.port))
        client.sendall("\r\n".join([f"{line} HTTP/1.1", "host: localhost", *headers, ""]).encode())
        return client

    def stall(self, count: int, data: bytes, line: str, *headers: str) -> None:
        for _ in range(count):
            self.stalled.append(client := self.connect(line, *headers))
            with suppress(ConnectionError):
                client.sendall(data)

    def send_endless_headers(self) -> None:
        for start, piece in [(b"name: ", b"a" * MB), (b"", b"a: b\r\n" * 100_000)] * 10:
            with self.connect("GET /v1/runs") as client:
                with suppress(ConnectionError):
                    for number in range(1024):
                        client.sendall(piece if number else start + piece)
                self.refusals[client.recv(12)[9:].decode()] += 1

    def timed(self, name: str, request: Callable[[], object]) -> None:
        began = time.monotonic()
        request()
        self.seconds[name].append(time.monotonic() - began)

    def keep_asking(self, name: str, request: Callable[[], object], pause: float) -> None:
        while time.monotonic() < self.began + SIEGE_SECONDS:
            self.timed(name, request)
            time.sleep(pause)

    def deliver(self, body: bytes, pieces: Iterator[bytes] | None = None) -> None:
        signature = hmac.new(self.hook["webhookSecret"].encode(), body, "sha256").hexdigest()
        ok(self.server.api.post(self.hook["webhookUrl"], content=pieces or body, headers={SIGNED: signature}), 202)

    def read_run(self) -> None:
        assert self.server.run(self.run_id)["content"] == ANSWER

    def read_slowly(self, path: str) -> None:
        with self.connect(f"GET {path}", BEARER, "connection: close") as client:
            client.sendall(b"\r\n")
            size, tail = 0, b""
            while piece := client.recv(64 * KB):
                size, tail = size + len(piece), (tail + piece)[-100:]
                if time.monotonic() < self.began + SIEGE_SECONDS:
                    time.sleep(0.5)
        assert size > len(ANSWER.encode()), f"{path} was cut after {size} bytes"
        assert tail.endswith((b"}}", b"\r\n0\r\n\r\n")), f"{path} ended with {tail!r}"

    def post_body(self, path: str, body: bytes | Iterator[bytes]) -> None:
        ok(self.server.api.post(path, content=body), 201)

    def still_open(self) -> int:
        ports = {client.getsockname()[1] for client in self.stalled}
        return sum(
            each.raddr[1] in ports for each in psutil.Process(self.server.process.pid).net_connections() if each.raddr
        )


def slowly(data: bytes) -> Iterator[bytes]:
    step = -(-len(data) // SIEGE_SECONDS)
    for start in range(0, len(data), step):
        yield data[start : start + step]
        time.sleep(1)


def parts_of(siege: Siege) -> list[Callable[[], object]]:
    server, run, hook = siege.server, f"/v1/runs/{siege.run_id}", f"POST {siege.hook['webhookPath']}"
    file = {"threadId": new_thread(server), "fileName": "large.bin", "dataUrl": data_url(bytes(33 * MB))}
    large, modest, payload = json.dumps(file).encode(), b" " * (10 * MB) + b"{}", b"x" * (900 * KB)
    honest: dict[str, Callable[[], object]] = {
        "a slow webhook of 900 KB": lambda: siege.deliver(payload, slowly(payload)),
        "a slow body of 10 MB": lambda: siege.post_body("/threads", slowly(modest)),
        "a slow reader of the run": lambda: siege.read_slowly(run),
        "a slow reader of its events": lambda: siege.read_slowly(f"{run}/events?after=0"),
    }
    return [
        *(partial(siege.timed, name, request) for name, request in honest.items()),
        lambda: siege.keep_asking("a run", lambda: server.ask("Hello"), 0.3),
        lambda: siege.keep_asking("a webhook", lambda: siege.deliver(b"{}"), 0.3),
        lambda: siege.keep_asking("reading the 8 MB run", siege.read_run, 2),
        *[lambda: siege.timed("a file of 44 MB, ten at once", lambda: siege.post_body("/attachments", large))] * 10,
        siege.send_endless_headers,
        lambda: siege.stall(2000, b"name: " + b"a" * 60_000, "GET /v1/runs"),
        lambda: siege.stall(500, b"\r\n" + bytes(MB - 1), hook, f"content-length: {MB}"),
        lambda: siege.stall(500, b"\r\n" + bytes(200 * KB), hook, f"content-length: {MB}"),
        lambda: siege.stall(5, b"\r\n" + large[:-1], "POST /v1/attachments", BEARER, f"content-length: {len(large)}"),
        lambda: siege.stall(40, b"\r\n", f"GET {run}", BEARER),
        lambda: siege.stall(40, b"\r\n", f"GET {run}/events", BEARER),
        lambda: siege.stall(40, b"\r\n", f"GET {run}/events?after=0", BEARER),
    ]


def main() -> None:
    allow_many_connections()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, Server(folder, model.environment()) as server:
        siege, process = Siege(server, model), psutil.Process(server.process.pid)
        parts = parts_of(siege)
        process.rlimit(psutil.RLIMIT_DATA, (CAP_MB * MB, CAP_MB * MB))
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
        server.api.timeout, siege.began = httpx2.Timeout(GIVE_UP_SECONDS), time.monotonic()
        with ThreadPoolExecutor(len(parts)) as pool:
            tasks = [pool.submit(part) for part in parts]
        faults = [repr(task.exception())[:300] for task in tasks if task.exception()]
        while (left := siege.still_open()) and time.monotonic() < siege.began + GIVE_UP_SECONDS:
            time.sleep(1)
        seconds = time.monotonic() - siege.began
        peak_kb = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        server.ask("Hello again")
        faults += [f"{left} stalled connections are still open"] if left else []
        faults += [f"endless headers got {dict(siege.refusals)}"] if set(siege.refusals) != {"431"} else []
        faults += [server.log()[-3000:]] if "Traceback" in server.log() else []
    for name, times in sorted(siege.seconds.items()):
        print(f"{len(times):4} times, median {statistics.median(times):5.2f} s, longest {max(times):5.2f} s  {name}")
    print(f"{len(siege.stalled) - left} of {len(siege.stalled)} stalled connections were closed in {seconds:.0f} s.")
    print(f"Peak memory {peak_kb // KB} MB, with RLIMIT_DATA at {CAP_MB} MB. Load average {os.getloadavg()[0]:.1f}.")
    print("\n".join(f"WRONG: {fault}" for fault in faults) or "No honest request failed.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()

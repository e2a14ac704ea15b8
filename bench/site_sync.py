"""A documentation tree is indexed through a kill -9, and synced again. Usage: python -m bench.site_sync FOLDER"""

import argparse
import threading
import time
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench._knowledge import serving
from tests.support.knowledge import documents, new_base, search
from tests.support.receiver import Received, Receiver, Reply
from tests.support.server import Server, ok
from tests.support.site import follow

KILL_AFTER_PAGES = 250


class Files(SimpleHTTPRequestHandler):
    statuses: Counter[int] = Counter()  # noqa: RUF012

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        self.statuses[int(code)] += 1

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class CountingEmbedder:
    """Answers as an embeddings API does, with vectors that mean nothing."""

    texts = 0

    def __call__(self, request: Received) -> Reply:
        inputs = request.json()["input"]
        self.texts += len(inputs)
        data = [{"index": index, "embedding": [1.0, len(text) % 7 / 7]} for index, text in enumerate(inputs)]
        return Reply(json={"object": "list", "model": "counting", "data": data})


def wait(server: Server, path: str, visited: float = float("inf")) -> dict[str, Any]:
    while (source := ok(server.api.get(path))["source"])["status"] == "syncing" and source["visited"] < visited:
        time.sleep(0.5)
    return dict(source)


def report(name: str, source: dict[str, Any], embedder: CountingEmbedder, started: float) -> None:
    print(f"{name}: {source['status']} in {time.monotonic() - started:.0f} s, {source['counts']}")
    print(f"  the site's answers: {dict(Files.statuses)}; passages embedded: {embedder.texts}", flush=True)


def measure(server: Server, url: str, embedder: CountingEmbedder) -> None:
    started, base = time.monotonic(), new_base(server)
    path = follow(server, base, url, maxPages=10_000)
    source = wait(server, path, KILL_AFTER_PAGES)
    assert source["status"] == "syncing", f"The sync ended before the kill: {source}"
    server.kill()
    print(f"kill -9 after {source['visited']} addresses", flush=True)
    report("first sync", first := wait(server.start(), path), embedder, started)
    pages = documents(server, base, status="ready")
    print(f"  {len(pages)} documents at {len({page['sourceUrl'] for page in pages})} addresses", flush=True)
    assert len(pages) == len({page["sourceUrl"] for page in pages}) == first["counts"]["added"]
    assert search(server, base, pages[-1]["fileName"])["retrieval"] == "hybrid"

    started, embedder.texts = time.monotonic(), 0
    Files.statuses.clear()
    ok(server.api.post(f"{path}/sync"), 202)
    report("second sync", second := wait(server, path), embedder, started)
    assert (embedder.texts, second["counts"]["unchanged"]) == (0, len(pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a tree of HTML files with an index.html")
    folder = parser.parse_args().folder
    print(f"{sum(1 for _ in folder.rglob('*.html'))} HTML files", flush=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=str(folder))) as site, Receiver() as provider:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        provider.script("/v1/embeddings", embedder := CountingEmbedder())
        variables = {
            "SKERRY_EMBEDDINGS": "openai-compatible/counting",
            "SKERRY_OPENAI_COMPATIBLE_BASE_URL": f"{provider.url}/v1",
        }
        with serving(**variables) as server:
            measure(server, f"http://127.0.0.1:{site.server_port}/", embedder)
        site.shutdown()


if __name__ == "__main__":
    main()

"""Search time at 50,000 passages against 1,000, and memory. Usage: python -m bench.search_scale DATA_FOLDER"""

import argparse
import random
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from bench._knowledge import load, read_records, serving
from chalicelib.knowledge.embedder import BUILTIN, Embedder, Vectors
from chalicelib.knowledge.index.passages import Outline
from chalicelib.resources.anonymization import Anonymization
from chalicelib.runs.runtime import Runtime
from tests.support.knowledge import search, upload_of
from tests.support.server import ROOT, Server

SIZES = (1_000, 50_000)
PASSAGES_A_DOCUMENT = 10
DIMENSIONS = 384


class QuickToIndex(Embedder):
    """Queries go to the built-in model. Passages get random vectors of its length, which cost a search the same."""

    async def embed(
        self, texts: Sequence[str], *, seconds: float | None = None, anonymize: Anonymization | None = None
    ) -> Vectors:
        if len(texts) == 1:
            return await super().embed(texts, seconds=seconds, anonymize=anonymize)
        vectors = np.random.default_rng(len(texts[0])).standard_normal((len(texts), DIMENSIONS), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def plug_in(runtime: Runtime) -> None:
    runtime.knowledge.embedder = QuickToIndex(BUILTIN, runtime.models)


def make_uploads(sentences: list[str], passages: int) -> list[dict[str, str]]:
    draw, uploads = random.Random(passages), []
    for number in range(passages // PASSAGES_A_DOCUMENT):
        text = " ".join(draw.choices(sentences, k=PASSAGES_A_DOCUMENT * 20))
        *_, last = islice(Outline(text).passages(), PASSAGES_A_DOCUMENT)
        text = text[: last.offset + len(last.text)]
        assert len(list(Outline(text).passages())) == PASSAGES_A_DOCUMENT
        uploads.append(upload_of(f"{number}.txt", text))
    return uploads


def compare(server: Server, bases: list[str], queries: list[str], retrieval: str) -> None:
    """Each query goes to both bases in turn, so that the machine's other work weighs on both alike."""
    seconds: dict[str, list[float]] = {base: [] for base in bases}
    for query in [queries[0], *queries]:
        for base in bases:
            started = time.perf_counter()
            results = search(server, base, query)
            seconds[base].append(time.perf_counter() - started)
            assert results["retrieval"] == retrieval and results["documents"], results
    small, large = (statistics.median(times[1:]) * 1000 for times in seconds.values())
    first = seconds[bases[-1]][0]
    print(f"{retrieval}: {small:.1f} ms and {large:.1f} ms, ratio {large / small:.2f}; first search {first:.2f} s")


@contextmanager
def peak_memory(server: Server) -> Iterator[None]:
    process, done, samples = psutil.Process(server.process.pid), threading.Event(), [0]

    def sample() -> None:
        while not done.wait(0.05):
            samples.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    print(f"  the server's peak resident memory: {max(samples) / 1e6:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds cranfield/, or that folder itself")
    parser.add_argument("--real-vectors", action="store_true", help="embed the passages too, which is slow")
    options = parser.parse_args()
    folder = options.data / "cranfield" if (options.data / "cranfield").is_dir() else options.data
    abstracts = (record["W"] for record in read_records(folder / "cran.all.1400"))
    sentences = [f"{sentence}." for abstract in abstracts for sentence in abstract.split(" .") if sentence]
    queries = [record["W"] for record in read_records(folder / "cran.qry")]
    plugin = {} if options.real_vectors else {"SKERRY_PLUGINS": "bench.search_scale", "PYTHONPATH": str(ROOT)}
    print(f"Median search time at {SIZES[0]:,} and {SIZES[1]:,} passages, over {len(queries)} queries", flush=True)
    with serving(SKERRY_EMBEDDINGS=BUILTIN, **plugin) as server:
        with peak_memory(server):
            bases = [load(server, make_uploads(sentences, size)) for size in SIZES]
            compare(server, bases, queries, "hybrid")
        server.stop()
        server.env |= {"SKERRY_EMBEDDINGS": "off", "SKERRY_PLUGINS": ""}
        with peak_memory(server.start()):
            compare(server, bases, queries, "lexical")


if __name__ == "__main__":
    main()

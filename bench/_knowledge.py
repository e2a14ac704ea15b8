"""What the search benchmarks share: the Cranfield collection, and a server to load it into."""

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.environment import download_variables
from tests.support.knowledge import documents, new_base, post
from tests.support.server import ROOT, Server, ok

UPLOADS_A_REQUEST = 1000


def read_records(path: Path) -> list[dict[str, str]]:
    """Each record's fields by their letter: T is the title and W the text."""
    records = []
    for record in re.split(r"^\.I .*\n", path.read_text(), flags=re.MULTILINE)[1:]:
        parts = re.split(r"^\.([TABW]) *\n", record, flags=re.MULTILINE)[1:]
        fields: dict[str, str] = defaultdict(str)
        for letter, text in zip(parts[::2], parts[1::2], strict=True):
            fields[letter] = " ".join(f"{fields[letter]} {text}".split())
        records.append(fields)
    return records


@contextmanager
def serving(**variables: str) -> Iterator[Server]:
    """A chat model is named, and never called, so that the server does not fetch the built-in one."""
    usual = {"HF_HOME": str(ROOT / ".cache" / "huggingface"), "SKERRY_MODEL": "openai-compatible/unused"}
    environment = download_variables() | usual | variables
    with tempfile.TemporaryDirectory(prefix="skerry-bench-") as folder, Server(folder, environment) as server:
        yield server


def load(server: Server, uploads: Sequence[dict[str, str]], **fields: str) -> str:
    """A new base with these documents, once they are indexed."""
    base = new_base(server, **fields)
    for start in range(0, len(uploads), UPLOADS_A_REQUEST):
        ok(post(server, base, {"documents": uploads[start : start + UPLOADS_A_REQUEST]}), 201)
    while documents(server, base, status="indexing", limit=1):
        time.sleep(5)
    return str(base)

"""Model lists and embeddings."""

import math
import zlib
from urllib.parse import parse_qs

from tests.support.vendors.request import require

MODELS = ("scripted", "scripted-large", "scripted-embedding")
CONTEXT_LENGTH = 200_000
DIMENSIONS = 64


def models(provider, query):
    if provider == "anthropic":  # two to a page, whatever the limit, so that paging is always needed
        after = parse_qs(query).get("after_id")
        rest = MODELS[MODELS.index(after[0]) + 1 :] if after else MODELS
        data = [{"id": name, "display_name": name.title(), "max_input_tokens": CONTEXT_LENGTH} for name in rest[:2]]
        return {"data": data, "has_more": len(rest) > 2, "last_id": data[-1]["id"]}
    if provider == "openrouter":
        return {"data": [{"id": name, "name": name.title(), "context_length": CONTEXT_LENGTH} for name in MODELS]}
    prefix = "models/" if provider == "google" else ""
    return {"object": "list", "data": [{"id": prefix + name, "object": "model"} for name in MODELS]}


def embeddings(texts):
    require(0 < len(texts) <= 100 and all(texts), "input must be 1 to 100 texts, none of them empty")
    return {"data": [{"index": index, "embedding": vector(text)} for index, text in enumerate(texts)][::-1]}


def vector(text):
    """A unit vector of word counts, so that texts with words in common are near each other."""
    counts = [0.0] * DIMENSIONS
    for word in text.lower().split() or [""]:
        counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return [count / math.hypot(*counts) for count in counts]

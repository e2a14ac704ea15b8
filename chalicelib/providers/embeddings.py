"""Vectors for texts, from an OpenAI-style `/embeddings`."""

import asyncio
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from chalicelib.providers.accounts import Target
from chalicelib.providers.errors import BAD_REPLY, STALLED, TOO_LONG, CallFailed
from chalicelib.providers.messages import ModelError
from chalicelib.providers.retries import Backoff, RetryPolicy
from chalicelib.providers.transport.clients import Clients
from chalicelib.providers.wire.draft import storable

BATCH = 96
"""Google takes 100 texts in a request, the fewest of any vendor."""


class _Vector(BaseModel, defer_build=True, allow_inf_nan=False):
    index: int = 0
    embedding: list[float]


class _Vectors(BaseModel, defer_build=True):
    data: list[_Vector]


async def embed(clients: Clients, policy: RetryPolicy, target: Target, texts: Sequence[str]) -> list[list[float]]:
    vectors: list[list[float]] = []
    backoff = Backoff(policy)
    while batch := texts[len(vectors) : len(vectors) + BATCH]:
        try:
            vectors += await _embed_batch(clients, policy, target, batch)
            backoff = Backoff(policy)
        except CallFailed as failure:
            if failure.code == TOO_LONG:
                raise ModelError(
                    f"A text is too long for {target.name}: {failure.vendor_message}", code=TOO_LONG
                ) from None
            await backoff.pause_or_raise(failure)
    return vectors


async def _embed_batch(
    clients: Clients, policy: RetryPolicy, target: Target, texts: Sequence[str]
) -> list[list[float]]:
    client = await clients.get(target.account)
    # OpenAI refuses an empty text.
    inputs = [storable(text) or " " for text in texts]
    try:
        async with asyncio.timeout(policy.stall_seconds):
            vectors = _Vectors.model_validate_json(await client.embed(target.model_id, inputs)).data
    except TimeoutError:
        raise CallFailed(f"{target.name} sent nothing for {policy.stall_seconds:g} seconds.", code=STALLED) from None
    except ValidationError:
        vectors = []
    if len(vectors) != len(texts):
        raise CallFailed(
            f"{target.name} did not give one vector for each text. Is it an embedding model?", code=BAD_REPLY
        )
    return [vector.embedding for vector in sorted(vectors, key=lambda vector: vector.index)]

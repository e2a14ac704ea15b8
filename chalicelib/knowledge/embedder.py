"""Vectors for texts, from the model that a knowledge base or SKERRY_EMBEDDINGS names."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from chalicelib.platform.errors import Invalid
from chalicelib.providers.messages import ModelError
from chalicelib.providers.models import Models, check_model_name
from chalicelib.resources.anonymization import Anonymization

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

BUILTIN, MULTILINGUAL, OFF = "builtin", "multilingual", "off"


class LocalEmbedder(Protocol):
    """The port for a built-in model. The emulator plugs one in; on AWS there is none."""

    model_id: str

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Returns a vector for each text, loading the model if need be. Raises `ModelError`."""


def server_embedder(setting: str | None, models: Models) -> "Embedder":
    if setting and setting not in (BUILTIN, OFF):
        try:
            check_model_name(setting)
        except ValueError as error:
            raise Invalid(f"SKERRY_EMBEDDINGS must be {BUILTIN}, {OFF} or a model's type/id: {error}") from None
    return Embedder(setting, models)


class Embedder:
    def __init__(self, setting: str | None, models: Models) -> None:
        self._setting = setting or BUILTIN
        self._models = models
        self.local: LocalEmbedder | None = None

    @property
    def is_built_in(self) -> bool:
        return self._setting in (BUILTIN, MULTILINGUAL)

    @property
    def model_id(self) -> str:
        """Vectors may be compared only if they were made under the same id."""
        if self.is_built_in:
            return self.local.model_id if self.local else OFF
        return self._setting

    @property
    def available(self) -> bool:
        """Whether there is a model to ask, though asking may fail."""
        return self.model_id != OFF

    async def embed(
        self, texts: Sequence[str], *, seconds: float | None = None, anonymize: Anonymization | None = None
    ) -> Vectors:
        """Returns a row of unit length for each text, so that a dot product is a cosine. Raises `ModelError`.

        Under `anonymize`, a hosted model gets the texts masked. The built-in one sends them nowhere.
        """
        import numpy as np

        if not self.available:
            raise ModelError("There is no embedding model. Name one in SKERRY_EMBEDDINGS.", code="embeddings_off")
        if not texts:
            return np.empty((0, 0), np.float32)
        try:
            async with asyncio.timeout(seconds):
                vectors = np.array(await self._ask(texts, anonymize), np.float32)
        except TimeoutError:
            raise ModelError(f"{self.model_id} gave no vectors within {seconds} seconds.") from None
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    async def _ask(self, texts: Sequence[str], anonymize: Anonymization | None) -> "Vectors | list[list[float]]":
        if self.local and self.is_built_in:
            return await self.local.embed(texts)
        rows = await self._models.embed(self._setting, texts, anonymize)
        if not rows[0] or any(len(row) != len(rows[0]) for row in rows):
            raise ModelError(f"{self._setting} gave empty vectors, or vectors of different lengths.")
        return rows

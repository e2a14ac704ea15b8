"""The router that needs no language model: kernel ridge regression on the embeddings of the examples."""

import asyncio
import hashlib
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from chalicelib.assistant.choices import LONGEST_MESSAGE, Choice, options_of
from chalicelib.knowledge.embedder import Embedder, Vectors
from chalicelib.platform.table import ConditionFailed, Put, version_of
from chalicelib.providers.excerpts import start_of
from chalicelib.resources.agents import companion_key
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.assistants import Assistant, Thresholds
from chalicelib.resources.languages import in_language
from chalicelib.resources.scope import Scope

# Chosen on Banking77's training split, where this beats the nearest example by three points. With a sharper kernel,
# no one threshold of confidence suits both a few flows and many.
SHARPNESS = 2
RIDGE = 0.1

SAME_TEXT = 0.999
"""At this cosine the message is one of the examples."""
SUGGESTIONS = 3
LEAST_SUGGESTED = 0.1

FITS_KEPT = 16


def _kernel(cosines: Vectors) -> Vectors:
    import numpy as np

    return np.exp(SHARPNESS * (cosines - np.float32(1)))


@dataclass(frozen=True)
class Fit:
    examples: Vectors
    weights: Vectors
    """A row for each example, and a column for each label."""
    labels: Sequence[int]

    @classmethod
    def of(cls, examples: Vectors, labels: Sequence[int]) -> "Fit":
        import numpy as np

        gram = _kernel(examples @ examples.T) + np.float32(RIDGE) * np.eye(len(examples), dtype=np.float32)
        targets = np.eye(max(labels) + 1, dtype=np.float32)[list(labels)]
        return cls(examples, np.linalg.solve(gram, targets).astype(np.float32), labels)

    def predict(self, message: Vectors, thresholds: Thresholds) -> tuple[int | None, list[int]]:
        """Gives the label, or else None and the likeliest labels. A label's score is the confidence in it."""
        cosines = self.examples @ message
        if cosines.max() >= SAME_TEXT:
            return self.labels[int(cosines.argmax())], []
        if cosines.max() < thresholds.similarity:
            return None, []
        scores = _kernel(cosines) @ self.weights
        best = [int(label) for label in (-scores).argsort()[:SUGGESTIONS]]
        if max(scores[best[0]], 0) >= thresholds.least_confidence:
            return best[0], []
        return None, [label for label in best if scores[label] >= LEAST_SUGGESTED]


class Routed(NamedTuple):
    choice: Choice
    suggestions: list[str]
    """When the router is unsure, a message for each of the likeliest options."""


@dataclass
class ExampleRouter:
    """Keeps the latest fits, each under a digest of all that it was made from."""

    embedder: Embedder
    _fits: dict[bytes, Fit] = field(default_factory=dict)
    _fitting: WeakValueDictionary[bytes, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def route(
        self,
        scope: Scope,
        agent_id: str,
        assistant: Assistant,
        message: str,
        languages: Sequence[str] = (),
        anonymize: Anonymization | None = None,
    ) -> Routed:
        """Raises `ModelError` when there are no embeddings."""
        options = [option for option in options_of(assistant) if option.examples]
        if not options:
            return Routed(Choice(), [])
        fit = await self._fit(scope, agent_id, [option.examples for option in options], anonymize)
        vector = (await self.embedder.embed([start_of(message, LONGEST_MESSAGE, anonymize)], anonymize=anonymize))[0]
        label, likely = fit.predict(vector, assistant.thresholds)
        choice = Choice() if label is None else options[label].choice
        offered = (in_language(options[each].wording or options[each].examples[0], languages) for each in likely)
        return Routed(choice, list(dict.fromkeys(offered)))

    async def _fit(self, scope: Scope, agent_id: str, groups: list[list[str]], anonymize: Anonymization | None) -> Fit:
        name = self._digest(groups, anonymize)
        async with self._fitting.setdefault(name, asyncio.Lock()):
            if (fit := self._fits.pop(name, None)) is None:
                vectors = await self._vectors(scope, agent_id, [text for group in groups for text in group], anonymize)
                fit = await asyncio.to_thread(Fit.of, vectors, [n for n, group in enumerate(groups) for _ in group])
            self._fits[name] = fit
        if len(self._fits) > FITS_KEPT:
            del self._fits[next(iter(self._fits))]
        return fit

    async def _vectors(self, scope: Scope, agent_id: str, texts: list[str], anonymize: Anonymization | None) -> Vectors:
        """Stored, so that another process, or an edit, embeds only the examples that are new."""
        import numpy as np

        key = companion_key(scope, agent_id, "vectors")
        names = [self._digest(text, anonymize).hex() for text in texts]
        known: dict[str, Vectors] = {}
        if item := await scope.table.get(key):
            stored = np.load(io.BytesIO(item.value))
            known = dict(zip(stored["names"].tolist(), stored["vectors"], strict=True))
        missing = {name: text for name, text in zip(names, texts, strict=True) if name not in known}
        known.update(zip(missing, await self.embedder.embed(list(missing.values()), anonymize=anonymize), strict=True))
        vectors = np.stack([known[name] for name in names])
        if missing:
            np.savez(packed := io.BytesIO(), names=names, vectors=vectors)
            with suppress(ConditionFailed):  # another process has just stored them
                await scope.table.transact(Put(key, packed.getvalue(), version_of(item)))
        return vectors

    def _digest(self, content: object, anonymize: Anonymization | None) -> bytes:
        made_from = [self.embedder.model_id, content, *([anonymize.to_json()] if anonymize else [])]
        return hashlib.blake2b(json.dumps(made_from).encode(), digest_size=16).digest()

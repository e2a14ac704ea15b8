"""Runs a small BERT encoder from its published safetensors, with NumPy."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gguf.utility import SafetensorsLocal
from pydantic import BaseModel

from chalicelib.knowledge.embedder import Vectors


class Architecture(BaseModel):
    num_attention_heads: int
    num_hidden_layers: int
    layer_norm_eps: float


class Bert:
    """The weights are mapped, not read: most of the file is a table of tokens, of which a base uses few."""

    def __init__(self, weights: Path, config: Path) -> None:
        self._shape = Architecture.model_validate_json(config.read_bytes())
        self._weights = {
            name: np.asarray(tensor.mmap_bytes()).view(np.float32).reshape(tensor.shape)
            for name, tensor in SafetensorsLocal(weights).tensors.items()
            if tensor.dtype == "F32"
        }

    def __call__(self, ids: Sequence[int]) -> Vectors:
        """Returns a vector for each token of one text."""
        states = (
            self._weights["embeddings.word_embeddings.weight"][list(ids)]
            + self._weights["embeddings.position_embeddings.weight"][: len(ids)]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normalized("embeddings", states)
        for number in range(self._shape.num_hidden_layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", states)
            states = self._added(f"{layer}.attention.output", attended, states)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._added(f"{layer}.output", widened, states)
        return states

    def _attention(self, name: str, states: Vectors) -> Vectors:
        by_head = (len(states), self._shape.num_attention_heads, -1)
        queries, keys, values = (
            self._linear(f"{name}.{part}", states).reshape(by_head).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = (queries / math.sqrt(keys.shape[-1])) @ keys.swapaxes(1, 2)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Vectors = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _added(self, name: str, update: Vectors, states: Vectors) -> Vectors:
        return self._normalized(name, states + self._linear(f"{name}.dense", update))

    def _linear(self, name: str, states: Vectors) -> Vectors:
        result: Vectors = states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _normalized(self, name: str, states: Vectors) -> Vectors:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._shape.layer_norm_eps)
        standard = (states - states.mean(axis=-1, keepdims=True)) / spread
        result: Vectors = standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        return result


def _gelu(values: Vectors) -> Vectors:
    """NumPy has no error function, so this is the usual approximation, which is within 0.001 of it."""
    result: Vectors = 0.5 * values * (1 + np.tanh(math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values)))
    return result

"""The built-in embedding models: a small one for English, and a larger one for some 50 languages."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from chalicelib.knowledge.embedder import Vectors
from chalicelib.providers.messages import ModelError

THREADS = max((os.cpu_count() or 1) // 2, 1)
"""The other cores stay free for requests."""
TEXTS_AT_ONCE = 16
"""A thread cannot be stopped, so each is given only a moment's work."""
HUB_SECONDS = 10
RETRY_SECONDS = 30


class Encoder(Protocol):
    """A loaded model. It is made from its files, in their order."""

    repo: ClassVar[str]
    files: ClassVar[tuple[str, ...]]

    def __init__(self, *paths: str) -> None: ...

    def encode(self, text: str) -> Vectors: ...


class BuiltinEmbedder:
    """Fetches and loads its model when it is first asked."""

    def __init__(self, kind: type[Encoder], say: Callable[[str], None]) -> None:
        self.model_id = f"builtin/{kind.repo}"
        self._kind, self._say = kind, say
        self._loading: asyncio.Task[Encoder | ModelError] | None = None
        self._tried_at = 0.0

    async def embed(self, texts: Sequence[str]) -> Vectors:
        encoder = await self._encoder()
        import numpy as np

        rows = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            rows += await asyncio.to_thread(list, map(encoder.encode, texts[start : start + TEXTS_AT_ONCE]))
        return np.array(rows, np.float32)

    async def _encoder(self) -> Encoder:
        failed = self._loading and self._loading.done() and isinstance(self._loading.result(), ModelError)
        if self._loading is None or (failed and time.monotonic() - self._tried_at > RETRY_SECONDS):
            self._loading = asyncio.create_task(asyncio.to_thread(self._load))
        loaded = await asyncio.shield(self._loading)  # a caller that gives up does not stop it for the others
        if isinstance(loaded, ModelError):
            raise ModelError(str(loaded))
        return loaded

    def _load(self) -> Encoder | ModelError:
        try:
            return self._kind(*map(self._fetch, self._kind.files))
        except Exception as error:  # the errors of tokenizers and ONNX Runtime have no narrower base
            self._tried_at = time.monotonic()
            return ModelError(f"Could not load the built-in embedding model {self._kind.repo}: {error}")

    def _fetch(self, file: str) -> str:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        repo = self._kind.repo
        if isinstance(cached := try_to_load_from_cache(repo, file), str):
            return cached
        # Left to itself, a download retries an unreachable hub for over 20 s, and then hides the cause.
        size = get_hf_file_metadata(hf_hub_url(repo, file), token=False, timeout=HUB_SECONDS).size
        self._say(f"Downloading {repo}/{file} ({(size or 0) / 1e6:,.0f} MB) for search by meaning.")
        return hf_hub_download(repo, file, token=False)


class EnglishEncoder:
    """all-MiniLM-L6-v2 in 8 bits, on ONNX Runtime."""

    repo: ClassVar[str] = "Xenova/all-MiniLM-L6-v2"
    files: ClassVar[tuple[str, ...]] = ("onnx/model_quantized.onnx", "tokenizer.json")
    MAX_TOKENS = 256
    """What the model's makers cut its input at."""

    def __init__(self, *paths: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        weights, tokenizer = paths
        self._tokenize = _tokenizer(tokenizer, self.MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def encode(self, text: str) -> Vectors:
        """One text at a time: the 8-bit model scales a whole batch together, so neighbours would change a vector."""
        import numpy as np

        ids = np.array([self._tokenize(text)], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Vectors = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector


class MultilingualEncoder:
    """paraphrase-multilingual-MiniLM-L12-v2, on NumPy."""

    repo: ClassVar[str] = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    files: ClassVar[tuple[str, ...]] = ("model.safetensors", "config.json", "tokenizer.json")
    WINDOW = 128
    """The most tokens that the model was trained on. A longer text has the mean of its windows."""
    MAX_TOKENS = 4 * WINDOW

    def __init__(self, *paths: str) -> None:
        from threadpoolctl import threadpool_limits

        from .bert import Bert

        weights, config, tokenizer = paths
        self._tokenize = _tokenizer(tokenizer, self.MAX_TOKENS)
        self._model = Bert(Path(weights), Path(config))
        threadpool_limits(THREADS, "blas")

    def encode(self, text: str) -> Vectors:
        import numpy as np

        first, *ids, last = self._tokenize(text)
        windows = np.array_split(np.array(ids, np.int64), len(ids) // (self.WINDOW - 2) + 1)
        vector: Vectors = np.mean([self._model([first, *window, last]).mean(axis=0) for window in windows], axis=0)
        return vector


def _tokenizer(path: str, max_tokens: int) -> Callable[[str], Sequence[int]]:
    from tokenizers import Tokenizer, Truncation

    settings = Tokenizer.from_file(path)
    settings.padding, settings.truncation = None, Truncation(max_tokens)
    compiled = settings.compile()
    return lambda text: compiled.encode(text[: max_tokens * 50]).ids

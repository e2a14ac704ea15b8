"""The built-in embedding model: all-MiniLM-L6-v2 in 8 bits, on ONNX Runtime."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence

from chalicelib.knowledge.embedder import Vectors
from chalicelib.providers.messages import ModelError

REPO = "Xenova/all-MiniLM-L6-v2"
WEIGHTS, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
MAX_TOKENS = 256
"""What the model's makers cut its input at."""
TEXTS_AT_ONCE = 16
"""A thread cannot be stopped, so each is given only a moment's work."""
HUB_SECONDS = 10
RETRY_SECONDS = 30


class BuiltinEmbedder:
    """Fetched and loaded when it is first asked."""

    model_id = f"builtin/{REPO}"

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._loading: asyncio.Task[_Encoder | ModelError] | None = None
        self._tried_at = 0.0

    async def embed(self, texts: Sequence[str]) -> Vectors:
        encoder = await self._encoder()
        import numpy as np

        groups = (texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE))
        return np.concatenate([await asyncio.to_thread(encoder.encode, group) for group in groups])

    async def _encoder(self) -> "_Encoder":
        failed = self._loading and self._loading.done() and isinstance(self._loading.result(), ModelError)
        if self._loading is None or (failed and time.monotonic() - self._tried_at > RETRY_SECONDS):
            self._loading = asyncio.create_task(asyncio.to_thread(self._load))
        loaded = await asyncio.shield(self._loading)  # a caller that gives up does not stop it for the others
        if isinstance(loaded, ModelError):
            raise ModelError(str(loaded))
        return loaded

    def _load(self) -> "_Encoder | ModelError":
        try:
            return _Encoder(self._fetch(WEIGHTS), self._fetch(TOKENIZER))
        except Exception as error:  # the errors of tokenizers and ONNX Runtime have no narrower base
            self._tried_at = time.monotonic()
            return ModelError(f"Could not load the built-in embedding model {REPO}: {error}")

    def _fetch(self, file: str) -> str:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(REPO, file), str):
            return cached
        # Left to itself, a download retries an unreachable hub for over 20 s, and then hides the cause.
        size = get_hf_file_metadata(hf_hub_url(REPO, file), token=False, timeout=HUB_SECONDS).size
        self._say(f"Downloading {REPO}/{file} ({(size or 0) / 1e6:,.0f} MB) for search by meaning.")
        return hf_hub_download(REPO, file, token=False)


class _Encoder:
    def __init__(self, weights: str, tokenizer: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        settings = Tokenizer.from_file(tokenizer)
        settings.padding, settings.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = settings.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max((os.cpu_count() or 1) // 2, 1)  # the rest stay free for requests
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One text at a time: the 8-bit model scales a whole batch together, so neighbours would change a vector."""
        import numpy as np

        rows = []
        for text in texts:
            ids = np.array([self._tokenizer.encode(text[: MAX_TOKENS * 50]).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            rows.append(self._session.run(None, inputs)[0][0].mean(axis=0))
        return np.array(rows, np.float32)

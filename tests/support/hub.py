"""A model hub on loopback, and a tiny model with random weights that llama.cpp really loads."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

WIDTH = 64
CONTEXT = 4096


def tiny_model():
    """The files of a repository laid out as SmolLM2's is. The model never chooses to stop."""
    tokens = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *bytes_to_unicode().values(), "ab"]
    config = {
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "max_position_embeddings": CONTEXT,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "num_hidden_layers": 1,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "model": {"vocab": {token: number for number, token in enumerate(tokens)}, "merges": ["a b"]},
        "added_tokens": [{"id": number} for number in range(3)],
    }
    template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": template}).encode(),
        "model.safetensors": _safetensors(_weights(tokens)),
    }


def _weights(tokens):
    random = np.random.default_rng(0)
    embeddings = np.ones((len(tokens), WIDTH))
    embeddings[tokens.index("ab")] = 2  # the likeliest next token, whatever came before
    matrices = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
    return (
        {"model.embed_tokens.weight": embeddings}
        | {f"model.{name}.weight": np.ones(WIDTH) for name in norms}
        | {f"model.layers.0.{name}.weight": random.normal(0, 0.01, (WIDTH, WIDTH)) for name in matrices}
    )


def _safetensors(weights):
    index, body = {}, b""
    for name, values in weights.items():
        data = gguf.quantize(values.astype(np.float32), gguf.GGMLQuantizationType.BF16).tobytes()
        index[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    header = json.dumps(index).encode()
    return len(header).to_bytes(8, "little") + header + body


class Hub(ThreadingHTTPServer):
    """Serves `files`, keyed `OWNER/REPO/FILE`. While `flowing` is clear, a download stalls half-way."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        self.stalled = threading.Event()
        self.flowing = threading.Event()
        self.flowing.set()

    def publish(self, repo, files):
        self.files |= {f"{repo}/{name}": data for name, data in files.items()}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Tests hang up mid-download on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._begin()

    def do_GET(self):
        data = self._begin()
        self.wfile.write(data[: len(data) // 2])
        if not self.server.flowing.is_set():
            self.server.stalled.set()
            self.server.flowing.wait()
        self.wfile.write(data[len(data) // 2 :])

    def _begin(self):
        self.server.requests.append(self)
        data = self.server.files.get(self.path[1:].replace("/resolve/main/", "/"), b"")
        self.send_response(200 if data else 404)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.send_header("X-Repo-Commit", "c" * 40)
        self.end_headers()
        return data

    def log_message(self, *_):
        pass

"""Turns SmolLM2's published safetensors into the 8-bit GGUF file that llama.cpp loads, without torch."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from pydantic import BaseModel

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
"""The files that must lie beside `model.safetensors`."""


class Architecture(BaseModel):
    hidden_size: int
    intermediate_size: int
    max_position_embeddings: int
    num_attention_heads: int
    num_hidden_layers: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    bos_token_id: int
    eos_token_id: int


class BytePairs(BaseModel):
    vocab: dict[str, int]
    merges: list[str]


class AddedToken(BaseModel):
    id: int


class Tokenizer(BaseModel):
    model: BytePairs
    added_tokens: list[AddedToken]


class Prompting(BaseModel):
    chat_template: str


def convert(source: Path, target: Path) -> None:
    """`target` appears whole or not at all."""
    config, tokenizer, prompting = ((source / name).read_bytes() for name in DESCRIPTIONS)
    architecture = Architecture.model_validate_json(config)
    writer = gguf.GGUFWriter(None, "llama")
    _add_architecture(writer, architecture)
    _add_tokenizer(writer, Tokenizer.model_validate_json(tokenizer))
    # This template leaves tools out of the prompt, which suits a model too small to use them.
    writer.add_chat_template(Prompting.model_validate_json(prompting).chat_template)
    _add_weights(writer, architecture, source / "model.safetensors")

    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        writer.write_header_to_file(draft)
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        with draft.open("r+b") as written:
            os.fsync(written)
        draft.replace(target)


def _add_architecture(writer: gguf.GGUFWriter, architecture: Architecture) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(architecture.max_position_embeddings)
    writer.add_block_count(architecture.num_hidden_layers)
    writer.add_embedding_length(architecture.hidden_size)
    writer.add_feed_forward_length(architecture.intermediate_size)
    writer.add_layer_norm_rms_eps(architecture.rms_norm_eps)
    writer.add_head_count(architecture.num_attention_heads)
    writer.add_head_count_kv(architecture.num_key_value_heads)
    writer.add_rope_dimension_count(architecture.hidden_size // architecture.num_attention_heads)
    writer.add_rope_freq_base(architecture.rope_theta)
    writer.add_bos_token_id(architecture.bos_token_id)
    writer.add_eos_token_id(architecture.eos_token_id)


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Tokenizer) -> None:
    by_id = dict(sorted((number, token) for token, number in tokenizer.model.vocab.items()))
    control = {token.id for token in tokenizer.added_tokens}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(list(by_id.values()))
    writer.add_token_types([gguf.TokenType.CONTROL if number in control else gguf.TokenType.NORMAL for number in by_id])
    writer.add_token_merges(tokenizer.model.merges)
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, architecture: Architecture, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, architecture.num_hidden_layers)
    rotated = {"q_proj": architecture.num_attention_heads, "k_proj": architecture.num_key_value_heads}
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for published, tensor in SafetensorsLocal(file).tensors.items():
        name = names.get_name(published, try_suffixes=[".weight"])
        if name is None or tensor.dtype != "BF16":
            raise ValueError(f"{file} has an unexpected tensor: {published} of type {tensor.dtype}")
        values = _floats(tensor)
        if heads := rotated.get(published.split(".")[-2]):
            values = interleave_halves(values, heads)
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, eight_bit), raw_dtype=eight_bit)


def _floats(tensor: LocalTensor) -> NDArray[np.float32]:
    return gguf.dequantize(np.asarray(tensor.mmap_bytes()), gguf.GGMLQuantizationType.BF16).reshape(tensor.shape)


def interleave_halves(rows: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Rotary embeddings pair a head's two halves in transformers, and its neighbouring rows in llama.cpp."""
    first, second = np.split(rows.reshape(heads, -1, rows.shape[1]), 2, axis=1)
    return np.stack([first, second], axis=2).reshape(rows.shape)

import gguf
import numpy as np
import pytest

from skerry.local.builtin.convert import convert, interleave_halves
from tests.support.hub import CONTEXT, WIDTH


def test_the_file_keeps_the_architecture_and_the_weights(tiny_gguf):
    reader = gguf.GGUFReader(tiny_gguf)
    embeddings = next(tensor for tensor in reader.tensors if tensor.name == "token_embd.weight")
    values = gguf.dequantize(embeddings.data, embeddings.tensor_type)
    assert reader.fields["llama.context_length"].contents() == CONTEXT
    assert values[-2:] == pytest.approx(np.array([[1] * WIDTH, [2] * WIDTH]), abs=0.01)


def test_each_heads_halves_are_interleaved():
    rows = np.arange(8, dtype=np.float32).reshape(8, 1)
    assert interleave_halves(rows, heads=2).ravel().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]


def test_a_conversion_that_fails_part_way_leaves_nothing(published, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(gguf.GGUFWriter, "write_tensors_to_file", full_disk)
    with pytest.raises(OSError, match="No space"):
        convert(published, tmp_path / "out" / "tiny.gguf")
    assert list((tmp_path / "out").iterdir()) == []

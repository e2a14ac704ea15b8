from pathlib import Path

import pytest

from chalicelib.providers.messages import ModelError
from skerry.local.builtin.choices import DEFAULT, SMALL, Cache, Choice, choices


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("", [DEFAULT, SMALL]),
        (" small\n", [SMALL]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", [SMALL]),
        (f"{DEFAULT.repo}/{DEFAULT.file}", [DEFAULT]),
        ("acme/models/q4/chat.gguf", [Choice(repo="acme/models", file="q4/chat.gguf")]),
        ("/models/a/b/chat.GGUF", [Choice(file="/models/a/b/chat.GGUF")]),
    ],
)
def test_the_setting_picks_the_models_to_try(name, expected):
    assert choices({"SKERRY_BUILTIN_MODEL": name}) == expected


def test_a_file_that_exists_wins_over_a_hub_name(tmp_path, monkeypatch):
    file = tmp_path / "acme/models/chat.gguf"
    file.parent.mkdir(parents=True)
    file.touch()
    monkeypatch.chdir(tmp_path)
    assert choices({"SKERRY_BUILTIN_MODEL": "acme/models/chat.gguf"}) == [Choice(file=str(file))]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("gpt-4", "OWNER/REPO/FILE.gguf"),
        ("a/b", "OWNER/REPO/FILE.gguf"),
        ("a/b/c-00001-of-00002.gguf", "all the parts"),
    ],
)
def test_a_name_that_cannot_work_is_refused_with_advice(name, advice):
    with pytest.raises(ModelError, match=advice):
        choices({"SKERRY_BUILTIN_MODEL": name})


@pytest.mark.parametrize(
    ("environ", "folder"),
    [
        ({"HOME": "/h"}, "/h/.cache/huggingface/hub"),
        ({"HOME": "/h", "XDG_CACHE_HOME": "/x"}, "/x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "/x", "HF_HOME": "/hf"}, "/hf/hub"),
        ({"HF_HOME": "/hf", "HF_HUB_CACHE": "/c"}, "/c"),
    ],
)
def test_models_live_in_the_usual_hugging_face_cache(environ, folder):
    assert Cache.named_by(environ).hub == Path(folder)

"""Choosing, fetching and serving, with the real child process and the real llama.cpp."""

import asyncio
import subprocess
import sys

import httpx2
import pytest

from chalicelib.providers.messages import ModelError
from skerry.local.builtin.choices import DEFAULT, SMALL
from tests.support.environment import free_port
from tests.support.hub import CONTEXT, tiny_model


async def ask(endpoint, key=None):
    async with httpx2.AsyncClient(trust_env=False, timeout=120) as client:
        return await client.post(
            f"{endpoint.base_url}/chat/completions",
            headers={"Authorization": f"Bearer {key or endpoint.api_key}"},
            json={"messages": [{"role": "user", "content": "Hello"}]},
        )


def test_importing_and_describing_load_no_heavy_library(environment):
    program = (
        "import sys; from skerry.local.builtin import BuiltinModel; from chalicelib.platform.settings import Settings;"
        "BuiltinModel(Settings(), print).describe();"
        "print({'gguf', 'httpx2', 'huggingface_hub', 'numpy', 'xllamacpp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "set()\n"


async def test_the_start_up_message_names_the_model_its_size_and_better_ones(builtin, hub):
    message = builtin().describe()
    for fact in ("builtin/qwen2.5-1.5b-instruct-q4_k_m", "1.1 GB", "weak", "ANTHROPIC_API_KEY", "SKERRY_BUILTIN_MODEL"):
        assert fact in message
    assert hub.requests == []


async def test_the_default_is_downloaded_once_with_a_bar_and_no_token(builtin, hub, tiny_gguf, said, tmp_path):
    hub.publish(DEFAULT.repo, {DEFAULT.file: tiny_gguf.read_bytes()})
    (tmp_path / ".cache/huggingface").mkdir(parents=True)
    (tmp_path / ".cache/huggingface/token").write_text("hf_saved")
    assert (await builtin(HF_TOKEN="hf_given").endpoint()).model_id == DEFAULT.id
    assert any("100%|####" in line for line in said)
    assert not any("Authorization" in request.headers for request in hub.requests)

    hub.requests.clear()
    again = builtin()
    assert "download" not in again.describe()
    assert (await again.endpoint()).model_id == DEFAULT.id
    assert hub.requests == []


async def test_the_small_model_stands_in_says_it_is_weak_and_then_works_offline(builtin, hub, said):
    hub.publish(SMALL.repo, tiny_model())
    model = builtin()
    assert model.calls_tools
    assert (await model.endpoint()).model_id == model.model_id == "smollm2-135m-instruct"
    assert not model.calls_tools
    assert any("answered 404" in line and "It is weak" in line for line in said)

    offline = builtin(HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    assert (await offline.endpoint()).model_id == "smollm2-135m-instruct"


async def test_a_model_that_never_stops_is_cut_off(builtin, tiny_gguf):
    endpoint = await builtin(tiny_gguf).endpoint()
    reply = (await ask(endpoint)).json()
    assert (endpoint.model_id, endpoint.context_length) == ("my-tiny", CONTEXT)
    assert (reply["choices"][0]["finish_reason"], reply["usage"]["completion_tokens"]) == ("length", 2048)


async def test_the_server_wants_its_key_and_keeps_off_the_terminal(builtin, tiny_gguf, capfd):
    endpoint = await builtin(tiny_gguf).endpoint()
    assert (await ask(endpoint, key="wrong")).status_code == 401
    assert capfd.readouterr() == ("", "")


async def test_a_named_model_has_no_fallback_and_is_tried_again(builtin, hub, tiny_gguf):
    hub.publish(SMALL.repo, tiny_model())
    model = builtin("acme/models/q8/chat.gguf")
    with pytest.raises(ModelError, match=r"acme/models/q8/chat\.gguf.*404"):
        await model.endpoint()
    hub.publish("acme/models", {"q8/chat.gguf": tiny_gguf.read_bytes()})
    assert (await model.endpoint()).model_id == "chat"


async def test_an_unreachable_hub_is_named_with_what_to_do(builtin):
    with pytest.raises(ModelError, match=r"127\.0\.0\.1 cannot be reached.*SKERRY_BUILTIN_MODEL"):
        await builtin(HF_ENDPOINT=f"http://127.0.0.1:{free_port()}").endpoint()


async def test_offline_mode_is_named(builtin):
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE is set"):
        await builtin(HF_HUB_OFFLINE="1").endpoint()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gpt-4", "Set it to 'small'"), ("~nobody-here/chat.gguf", "does not exist"), ("x" * 300 + ".gguf", "not exist")],
    ids=["no gguf", "missing", "too long"],
)
async def test_a_bad_setting_fails_runs_and_not_the_start(builtin, name, cause):
    model = builtin(name)
    assert "cannot start" in model.describe()
    assert model.model_id
    with pytest.raises(ModelError, match=cause):
        await model.endpoint()


async def test_a_damaged_file_is_named_with_llama_cpps_reason(builtin, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Not found</html>")
    with pytest.raises(ModelError, match=r"could not load .*page\.gguf.*magic"):
        await builtin(tmp_path / "page.gguf").endpoint()


async def test_a_cancelled_waiter_does_not_stop_the_load(builtin, hub):
    hub.publish(SMALL.repo, tiny_model())
    hub.flowing.clear()
    model = builtin("small")
    leaving, staying = asyncio.create_task(model.endpoint()), asyncio.create_task(model.endpoint())
    assert await asyncio.to_thread(hub.stalled.wait, 120)
    leaving.cancel()
    await asyncio.wait([leaving])
    hub.flowing.set()
    assert await staying == await model.endpoint()

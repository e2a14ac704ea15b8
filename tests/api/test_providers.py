import re

import pytest

from tests.support.server import ok
from tests.support.vendors import PROVIDERS, Call, Fail, Say, key_of


def test_every_provider_is_listed_with_no_key_in_sight(skerry):
    reply = skerry.api.get("/providers")
    providers = {provider["type"]: provider for provider in ok(reply)["providers"]}
    assert providers.keys() == {*PROVIDERS, "builtin"}
    assert providers["anthropic"]["hasApiKey"] and providers["anthropic"]["capabilities"]["supportsToolCalling"]
    assert "test-key" not in reply.text
    assert ok(skerry.api.get("/providers/google"))["provider"] == providers["google"]


def test_catalogues(skerry):
    assert ok(skerry.api.get("/providers/anthropic/models"))["models"][0].keys() >= {"id", "displayName"}
    assert ok(skerry.api.get("/providers/cloudflare/models")) == {"models": []}
    ok(skerry.api.get("/providers/nobody/models"), 404)


def test_a_saved_key_is_used_and_is_encrypted_at_rest(own_server, model):
    server = own_server({"SKERRY_ANTHROPIC_API_KEY": ""})
    assert "ANTHROPIC_API_KEY" in ok(server.api.get("/providers/anthropic/models"), 503)["error"]
    assert "anthropic" in str(ok(server.api.get("/models"))["warnings"]).lower()
    assert "ANTHROPIC_API_KEY" in ok(server.post_run("hi", model="anthropic/any", mode="sync"), 500)["error"]

    ok(server.app.patch("/app/providers/anthropic", json={"apiKey": key_of("anthropic")}))
    ok(server.app.patch("/app/settings", json={"defaultModel": "nobody/any"}), 400)
    ok(server.app.patch("/app/settings", json={"defaultModel": "anthropic/any"}))
    assert server.run(server.ask("hi")["runId"])["model"] == "anthropic/any"
    stored = b"".join(path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file())
    assert key_of("anthropic").encode() not in stored


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_provider_makes_a_tool_round_trip_and_takes_another_turn(embedded, model, marker, provider):
    call = Call("calculator", {"expression": "sqrt(144) + 3^2"})
    model.script(marker, Say(thinking="Let me see.", calls=[call]), Say("It is 21."))
    answer = embedded.ask(marker, model=f"{provider}/any")
    assert answer["content"] == "It is 21."
    assert model.requests(marker)[-1].messages[-1].text == '{"value": 21}'
    assert embedded.ask("thanks", model=f"{provider}/any", threadId=answer["threadId"])["content"] == "echo: thanks"


def test_bedrock_answers_with_no_key_through_the_servers_aws_credentials(own_server, model, marker):
    server = own_server({"SKERRY_BEDROCK_API_KEY": "", "SKERRY_MODEL": "bedrock/eu.anthropic.claude-sonnet-5-5"})
    assert server.ask(marker)["content"] == f"echo: {marker}"
    assert model.requests(marker)[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 ")


def test_a_server_that_uses_only_a_compatible_provider_imports_neither_sdk(own_server):
    server = own_server({"PYTHONPROFILEIMPORTTIME": "1"})
    server.ask("hi")
    ok(server.api.get("/providers"))
    imported = set(re.findall(r"^import time:.*\| +(\w+)", server.log(), re.MULTILINE))
    assert imported & {"aiohttp", "anthropic", "openai"} == {"aiohttp"}


def test_the_runs_model_comes_before_the_agents_and_fallbacks_after(skerry, model, marker):
    agent_id = skerry.agent(model="ollama/missing", fallbackModels=["poe/spare"], temperature=0.25)
    assert skerry.run(skerry.ask(marker, agentId=agent_id)["runId"])["model"] == "poe/spare"
    assert skerry.run(skerry.ask(marker, agentId=agent_id, model="mlx/a/b")["runId"])["model"] == "mlx/a/b"
    asked = [(seen.provider, seen.model, seen.body["temperature"]) for seen in model.requests(marker)]
    assert asked == [("ollama", "missing", 0.25), ("poe", "spare", 0.25), ("mlx", "a/b", 0.25)]


def test_a_refusal_reaches_the_user_and_the_thread_goes_on(skerry, model, marker):
    model.script(marker, Fail(401, "Incorrect API key"))
    failed = ok(skerry.post_run(marker, model="openai/any", mode="sync"), 500)
    assert failed["status"] == "error" and "OPENAI_API_KEY" in failed["error"]
    assert skerry.events(failed["runId"])[-1]["error"] == failed["error"] == skerry.run(failed["runId"])["error"]
    model.script(marker, Say("fine"))
    assert skerry.ask(marker, threadId=failed["threadId"])["content"] == "fine"

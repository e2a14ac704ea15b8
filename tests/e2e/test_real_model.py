"""The real small model, through the real server process."""

import asyncio
from pathlib import Path

import pytest

from chalicelib.platform.settings import Settings
from chalicelib.resources.assistants import NO_ANSWER_TEXT
from skerry.local.builtin import BuiltinModel
from tests.support.assistants import Visitor
from tests.support.environment import clean_environment, download_variables, free_port
from tests.support.model_process import model_processes, wait_until_gone
from tests.support.server import ROOT, Server, eventually, ok

pytestmark = pytest.mark.timeout(900)

QUESTION = "What is the capital of France?"
DELIVERY = "How long does delivery take?"
SMALL = {"SKERRY_BUILTIN_MODEL": "small", "HF_HOME": str(Path(__file__).parents[2] / ".cache" / "huggingface")}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Downloads the model if need be, and serves it apart from any Skerry server."""
    environ = clean_environment(tmp_path_factory.mktemp("home"), **SMALL, **download_variables())
    model = BuiltinModel(Settings(environ=environ), print)
    try:
        yield asyncio.run(model.endpoint())
    finally:
        asyncio.run(model.aclose())


def deltas_of_an_answer(server):
    events = server.stream(QUESTION)
    deltas = [event["delta"] for event in events if event["type"] == "STREAMING_CONTENT"]
    assert events[-1]["type"] == "GENERATION_COMPLETE", events[-1]
    assert "".join(deltas) == events[-1]["content"]
    assert "Paris" in events[-1]["content"]
    assert events[-1]["usage"]["inputTokens"] > 0
    assert events[-1]["usage"]["outputTokens"] > 0
    return deltas


def assert_streams_paris(server):
    """A server that was kept waiting for a core rightly joins a short answer into one delta, so that is asked again."""
    eventually(lambda: len(deltas_of_an_answer(server)) > 1)


@pytest.mark.parametrize(
    "provider", ["openai-compatible", "openai", "anthropic"], ids=["Chat Completions", "Responses", "Messages"]
)
def test_each_wire_protocol_streams_an_answer(tmp_path, llama, provider):
    prefix = "SKERRY_" + provider.upper().replace("-", "_")
    env = {
        "SKERRY_MODEL": f"{provider}/{llama.model_id}",
        f"{prefix}_BASE_URL": llama.base_url.removesuffix("/v1") if provider == "anthropic" else llama.base_url,
        f"{prefix}_API_KEY": llama.api_key,
    }
    with Server(tmp_path, env=env) as server:
        assert_streams_paris(server)
        assert model_processes(server.process.pid) == []


@pytest.mark.usefixtures("llama")
def test_with_no_provider_the_cached_built_in_model_answers_offline(tmp_path):
    with Server(tmp_path, env=SMALL) as server:
        assert_streams_paris(server)
        assert "builtin/smollm2-135m-instruct" in server.log()
        assert "It is weak" in server.log()


@pytest.mark.usefixtures("llama")
def test_the_model_ends_with_a_server_that_is_killed(tmp_path):
    with Server(tmp_path, env=SMALL) as server:
        assert_streams_paris(server)
        [child] = model_processes(server.process.pid)
        server.kill()
        wait_until_gone(child)


@pytest.fixture(scope="module")
def bookshop(tmp_path_factory, llama):
    """A server with no key and the example, so with both built-in models."""
    env = SMALL | {"SKERRY_EMBEDDINGS": ""} | download_variables()
    with Server(tmp_path_factory.mktemp("bookshop"), env=env) as server:
        assert server.cli("assistant", "load", ROOT / "examples/bookshop").returncode == 0
        yield server


def test_the_bookshop_answers_from_its_document_and_names_it(bookshop):
    answer = Visitor(bookshop, "bookshop").say(DELIVERY)
    assert "3 to 5" in answer["content"]
    assert [source["name"] for source in answer["sources"]] == ["delivery.md"]


def test_the_bookshop_declines_an_unrelated_question_without_a_model_call(bookshop):
    answer = bookshop.ask(QUESTION, agentId="bookshop")
    assert (answer["content"], answer["sources"], answer["unanswered"]) == (NO_ANSWER_TEXT, [], True)
    assert answer["usage"]["inputTokens"] == 0


def test_an_ordinary_agent_gets_the_passages_as_the_model_has_no_tools(bookshop):
    bases = [base["id"] for base in ok(bookshop.api.get("/knowledge/bases"))["bases"]]
    answer = bookshop.ask(DELIVERY, agentId=bookshop.agent(knowledgeBaseIds=bases, temperature=0))
    assert "3 to 5" in answer["content"]


def test_an_unreachable_hub_ends_the_run_with_what_to_do(tmp_path):
    env = {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    with Server(tmp_path, env=env) as server:
        ending = server.stream(QUESTION)[-1]
        assert ending["type"] == "GENERATION_ERROR"
        assert "cannot be reached" in ending["error"]
        assert "SKERRY_BUILTIN_MODEL" in ending["error"]
        assert server.api.get("/agents").status_code == 200
        assert "Traceback" not in server.log()

"""The example assistant with the built-in embedding model."""

import pytest

from tests.support.assistants import message, new_assistant
from tests.support.environment import download_variables
from tests.support.server import ROOT, Server

BUILT_IN = {"SKERRY_EMBEDDINGS": "", "HF_HOME": str(ROOT / ".cache" / "huggingface")}


@pytest.fixture(scope="module")
def server(tmp_path_factory, model):
    with Server(tmp_path_factory.mktemp("router"), BUILT_IN | download_variables() | model.environment()) as server:
        yield server


def test_a_new_assistant_routes_by_meaning_where_no_keyword_matches(server):
    lost = {"id": "lost", "examples": ["My parcel never arrived"], "actions": [message("Sorry.")]}
    hours = {"id": "hours", "question": "What are your opening hours?", "answer": "9 to 5."}
    agent = new_assistant(server, flows=[lost], faqs=[hours])

    assert server.ask("what are the opening hours", agentId=agent)["route"] == {"by": "embeddings", "faqId": "hours"}
    assert server.ask("the package did not come", agentId=agent)["route"] == {"by": "embeddings", "flowId": "lost"}


def test_an_unsure_router_offers_buttons_that_lead_to_their_flows(server):
    examples = {"lost": "I lost my card", "broken": "My card is broken"}
    flows = [{"id": name, "examples": [text], "actions": [message(name)]} for name, text in examples.items()]
    agent = new_assistant(server, flows=flows, defaultActions=[message("Which?")], thresholds={"confidence": 0.9})
    unsure = server.ask("a problem with my card", agentId=agent)

    assert unsure["content"] == "Which?"
    assert {server.ask(button["reply"], agentId=agent)["content"] for button in unsure["buttons"]} == {"lost", "broken"}


def test_the_example_routes_by_meaning_and_abstains_on_the_rest(server):
    assert server.cli("assistant", "load", ROOT / "examples/bookshop").returncode == 0
    refund, hours, person, unrelated = (
        server.ask(text, agentId="bookshop")
        for text in (
            "how do I send this back and get paid",
            "what time do you close?",
            "get me an actual person",
            "Volcanoes",
        )
    )

    assert refund["route"] == {"by": "embeddings", "flowId": "refund"}
    assert hours["route"] == {"by": "embeddings", "faqId": "hours"}
    assert (person["route"], person["escalation"]["helpDeskId"]) == ({"by": "embeddings"}, "orders")
    assert unrelated["route"] == {"by": "default"}

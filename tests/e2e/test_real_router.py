"""The example assistant with the built-in embedding model."""

from tests.support.environment import download_variables
from tests.support.server import ROOT

BUILT_IN = {"SKERRY_EMBEDDINGS": "", "HF_HOME": str(ROOT / ".cache" / "huggingface")}


def test_the_example_routes_by_meaning_and_abstains_on_the_rest(own_server):
    server = own_server(BUILT_IN | download_variables())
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

import pytest

from skerry.local.replay import replay_file
from tests.support.assistants import CLASSIFIER, SHOP, Visitor, answers, beside_shadow, catalog, message, new_assistant
from tests.support.vendors import Call, Say


@pytest.mark.parametrize("by_visitor", [False, True])
async def test_a_turn_replays_with_no_request_and_no_model_call(embedded, model, marker, api, by_visitor):
    ticket = {"type": "api_request", "catalogId": "shop", "method": "POST", "path": "/tickets"}
    shop = catalog(api, "POST /tickets", {"method": "GET", "path": "/stock", "public": True})
    actions = [ticket, message("Filed."), {"type": "search_knowledge"}]
    looking = Say(calls=[Call("api_query", {"catalogId": "shop", "path": "/stock"})])
    model.script(marker, beside_shadow(answers(), Say('{"flow": null}'), looking, Say("In stock [source: made up].")))
    block = SHOP | {"defaultActions": actions, "apiCatalogs": [shop], "classifierModel": CLASSIFIER}
    agent = new_assistant(embedded, public=True, preflight="shadow", **block)
    run = Visitor(embedded, agent).say(marker) if by_visitor else embedded.ask(marker, agentId=agent)

    await replay_file(embedded.api.get(f"/runs/{run['runId']}/recording").content)

    assert run["content"] == "Filed.\n\nIn stock."
    assert (len(api.requests()), len(model.requests(marker))) == (2, 4)

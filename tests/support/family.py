"""A family of runs that would spend far more than its eldest may."""

from tests.support.server import ok
from tests.support.vendors import Call, Say

LIMIT = 5000


def delegating_agent(client, model, marker, **settings):
    """Gives the eldest's agent. Each run with the marker in its message delegates ten ways, and then answers."""

    def delegate_then_answer(request):
        if request.messages[-1].role == "tool":
            return Say("Done.")
        return Say(calls=[Call("sub_agent", {"agentId": f"{marker}-junior", "message": marker})] * 10)

    model.script(marker, delegate_then_answer)
    for name, own in {"junior": {}, "senior": {"maxTotalTokens": LIMIT} | settings}.items():
        agent = {"id": f"{marker}-{name}", "defaultSettings": {"enabledTools": {"sub_agent": True}, **own}}
        ok(client.api.post("/agents", json=agent), 201)
    return f"{marker}-senior"


def spent_by(client, agent_prefix):
    """What the ledger holds for the agents whose ids begin so."""
    usage = ok(client.api.get("/usage", params={"groupBy": "agent"}))["usage"]
    return sum(each["totalTokens"] for each in usage if each["key"].startswith(agent_prefix))

"""Leaves runs unfinished, each in another state. `freezer.py` keeps them there until the server is killed."""

import threading

from tests.support import knowledge
from tests.support.asking import answer, pending
from tests.support.assistants import Visitor, message, new_assistant
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say


def leave(server, model, never):
    """Returns the ids and tokens that a client would have kept."""
    agent = server.agent(enabledTools=dict.fromkeys(("pay", "post", "sub_agent"), True))

    def submit(text, *calls):
        model.script(text, Say(calls=calls))
        return server.submit(text, agentId=agent)["runId"]

    def delegating(text, task, reply):
        model.script(task, reply)
        return submit(text, Call("sub_agent", {"agentId": agent, "message": task}))

    kept = {"childAsks": delegating("Have Cy paid.", "Pay Cy.", Say(calls=[Call("pay", {"text": "Cy"})]))}
    pending(server, kept["childAsks"])

    release = threading.Event()
    kept["childEnded"] = parent = delegating("Have it counted.", "Count.", Say("There are nine.", hold=release))
    child = server.wait_for_event(parent, "SUB_AGENT_STARTED")["childRunId"]
    _hold(server, parent)
    release.set()
    server.finished(child)

    kept["answered"] = run = submit("Pay both.", Call("pay", {"text": "Ada"}), Call("pay", {"text": "Bob"}))
    requests = pending(server, run, 2)
    _hold(server, run)
    for request in requests:
        ok(answer(server, run, request, "allow" if request["input"]["text"] == "Ada" else "deny"))

    kept["workflow"] = _workflow(server, model, agent)
    kept["inUnsafeTool"] = submit("Post it.", Call("post", {"text": "frozen"}))
    server.wait_for_event(kept["inUnsafeTool"], "TOOL_CALL_STARTED")
    return kept | {"visitors": _visitors(server, model, never)}


def _hold(server, run_id):
    """Waits until the run has parked, and keeps it from going on."""
    eventually((server.folder / f"rested-{run_id}").exists)
    (server.folder / f"hold-{run_id}").touch()


def _workflow(server, model, agent):
    release = threading.Event()
    model.script("First node.", Say("One."))
    model.script("Second node.", Say("Two.", hold=release))
    model.script("Third node.", Say(calls=[Call("pay", {"text": "Di"})]))
    nodes = [
        {"id": "noted", "prompt": "First node."},
        {"id": "unnoted", "prompt": "Second node."},
        {"id": "asking", "prompt": "Third node.", "dependsOn": ["noted"]},
        {
            "id": "last",
            "prompt": "Join {{outputs.noted}} {{outputs.unnoted}} {{outputs.asking}}",
            "dependsOn": ["unnoted", "asking"],
        },
    ]
    body = {"graph": {"nodes": [node | {"agentId": agent} for node in nodes]}, "mode": "async"}
    run_id = ok(server.api.post("/workflows/execute", json=body), 202)["runId"]
    pending(server, run_id)
    _hold(server, run_id)
    release.set()
    server.finished(next(event for event in server.follow(run_id) if event.get("nodeId") == "unnoted")["nodeRunId"])
    return run_id


def _visitors(server, model, never):
    """One visitor's run is cut short in the search itself, and another's in the answer that follows it."""
    base = knowledge.new_base(server)
    knowledge.add(server, base, "refunds.md", "A refund takes five days.")
    flow = {"id": "refund", "keywords": ["refund"], "actions": [message("One moment."), {"type": "search_knowledge"}]}
    block = {"public": True, "flows": [flow], "defaultActions": [{"type": "basic_reply"}]}
    agent, kept = new_assistant(server, {"knowledgeBaseIds": [base]}, **block), {}
    for cut_in, query in {"search": "refund frozen", "answer": "refund"}.items():
        visitor, question = Visitor(server, agent), f"A refund? ({cut_in})"
        thread = server.run(visitor.say("Hello.")["runId"])["threadId"]
        server.ask("A private note.", agentId=agent, threadId=thread)
        model.script(question, Say(calls=[Call("search_knowledge", {"query": query})]), Say("Half of it.", hold=never))
        cut, queued = (
            ok(visitor.request("POST", "/messages", json={"text": text, "mode": "async"}), 202)["run"]["runId"]
            for text in (question, f"Thanks. ({cut_in})")
        )
        sign = "Half" if cut_in == "answer" else "TOOL_CALL_STARTED"
        next(event for event in server.follow(cut) if sign in event["type"] + event.get("delta", ""))
        kept[cut_in] = {"agentId": agent, "headers": visitor.headers, "cut": cut, "queued": queued}
    return kept

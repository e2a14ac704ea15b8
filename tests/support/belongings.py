"""A user who has one of everything."""

import base64
from types import SimpleNamespace

from tests.support.server import ok, unique
from tests.support.vendors import Call, Say

TOOLS = dict.fromkeys(("slate", "sub_agent", "risky", "read_attachment", "slow"), True)
DRAW = {"name": "draw", "description": "Draws.", "inputSchema": {"type": "object"}}


def agent_with_tools(owner):
    agent = {"id": unique("agent"), "userApprovals": True, "defaultSettings": {"enabledTools": TOOLS}}
    return ok(owner.api.post("/agents", json=agent), 201)["agent"]["id"]


def data_url(text):
    return f"data:text/plain;base64,{base64.b64encode(text.encode()).decode()}"


def attach(user, thread_id, text):
    file = {"threadId": thread_id, "fileName": f"{text[:30]}.txt", "dataUrl": data_url(text)}
    return ok(user.api.post("/attachments", json=file), 201)["attachment"]["id"]


def new_thread(user, **fields):
    return ok(user.api.post("/threads", json=fields), 201)["thread"]["id"]


def ui_chat(chat_id, text):
    return {"id": chat_id, "messages": [{"id": unique(), "role": "user", "parts": [{"type": "text", "text": text}]}]}


def one_of_everything(user, agent_id, model):
    """Gives the ids of the user's records, and `secret`: a word that is in each of them."""
    secret = unique("secret")
    long_text = f"{secret} {'padding ' * 6000}"  # it spills into a blob

    def script(*calls):
        model.script(marker := unique("marker"), Say(f"{secret}.", calls=calls), Say(f"Done, {secret}."))
        return f"{secret} {marker}"

    thread = new_thread(user, title=secret, protected=True, metadata={"a": secret}, threadVariables={"b": secret})
    ok(user.api.put("/threads/active", json={"threadId": thread}))
    attachment = attach(user, thread, secret)
    message = script(
        Call("slate", {"action": "write", "name": secret, "content": long_text}),
        Call("sub_agent", {"agentId": "general", "message": secret}),
        Call("slow", {"text": long_text * 2}),
    )
    given = {"attachments": [attachment], "messageId": secret, "tabContext": secret}
    run = user.ask(message, agentId=agent_id, threadId=thread, input=given, metadata={"c": secret})["runId"]
    (child,) = ok(user.api.get(f"/threads/{thread}"))["thread"]["subAgentHistories"]
    (document,) = ok(user.api.get(f"/threads/{thread}/documents"))["documents"]
    ok(user.api.post(f"/threads/{thread}/fork"), 201)

    asking = user.submit(script(Call("risky")), agentId=agent_id, secrets={"token": secret})["runId"]
    waiting = user.submit(script(Call("draw", {"what": secret})), agentId=agent_id, clientTools=[DRAW])["runId"]
    ok(user.api.delete(f"/threads/{(trashed := new_thread(user, title=secret))}"), 204)
    upload = ok(user.api.post("/uploads", json={"size": len(secret)}), 201)["upload"]
    ok(user.api.put(upload["url"], content=secret), 204)
    user.api.post(f"/ai-sdk/{agent_id}", json=ui_chat(chat := unique("chat"), secret)).raise_for_status()
    chatted = {"model": agent_id, "messages": [{"role": "user", "content": secret}]}
    ok(user.api.post("/openai/chat/completions", json=chatted))
    return SimpleNamespace(
        secret=secret,
        thread=thread,
        trashed=trashed,
        run=run,
        child_run=child["runId"],
        child_thread=child["threadId"],
        attachment=attachment,
        document=document["id"],
        upload=upload["uploadId"],
        chat=chat,
        response=ok(user.api.post("/openai/responses", json={"model": agent_id, "input": secret}))["id"],
        memory=ok(user.api.post("/memories", json={"text": secret}), 201)["memory"]["id"],
        asking_run=asking,
        approval=user.wait_for_event(asking, "TOOL_APPROVAL_REQUIRED")["toolCallId"],
        waiting_run=waiting,
        client_call=user.wait_for_event(waiting, "CLIENT_TOOL_REQUESTED")["toolCallId"],
    )

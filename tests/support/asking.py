"""Making a tool ask for approval, and answering it."""

from tests.support.server import eventually, ok


def change_settings(client, **changes):
    return ok(client.app.patch("/app/settings", json=changes))["settings"]


def pending(client, run_id, count=1):
    def look():
        run = client.run(run_id)
        assert run["status"] == "running", run
        return run["phase"] == "awaiting_approval" and len(run["pendingApprovals"]) == count and run["pendingApprovals"]

    return eventually(look)


def answer(client, run_id, request, decision):
    return client.api.post(f"/runs/{run_id}/approvals/{request['toolCallId']}", json={"decision": decision})


def tool_results(client, thread_id):
    return [message["content"] for message in client.messages(thread_id) if message["role"] == "tool"]


def client_calls(client, run_id):
    def look():
        run = client.run(run_id)
        assert run["status"] == "running", run
        return run["phase"] == "awaiting_client" and run["pendingClientCalls"]

    return eventually(look)


def give(client, run_id, call, **outcome):
    return client.api.post(f"/runs/{run_id}/tool-results/{call['toolCallId']}", json=outcome)

"""Every route in the OpenAPI document, with every kind of principal, and with another user's ids."""

import json
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import get_args

import pytest

from chalicelib.resources.principal import ADMIN, API_KEY, NOBODY, SOME_USER, Principal, Role
from tests.support.assistants import IDENTITY_SECRET, SHOP, Visitor, new_assistant, signed
from tests.support.belongings import agent_with_tools, data_url, one_of_everything, ui_chat
from tests.support.identity_provider import IdentityProvider
from tests.support.keys import make_key
from tests.support.receiver import Receiver
from tests.support.server import RELAY_SECRET, TOKEN, ok
from tests.support.users import as_user, holding, issue_token


@dataclass
class Probe:
    """A request of Bob's. `<name>` in it stands for that id of Ada's, from `one_of_everything`, or for `<agent>`."""

    path: str
    body: object = None
    status: int = 404
    """What Bob gets. Whatever it is, the reply holds nothing of Ada's, and her records stay as they were."""


def run(**fields):
    return {"agentId": "<agent>", "input": {"message": "hello"}, **fields}


HELLO = [{"id": "m1", "role": "user", "content": "hello"}]
ASK = {"name": "ask_<agent>", "arguments": {"message": "hello", "threadId": "<thread>"}}


def a2a(method, **params):
    return Probe("/v1/a2a/<agent>", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, 200)


def a2a_message(**ids):
    return a2a("SendMessage", message={"messageId": str(ids), "role": "ROLE_USER", "parts": [{"text": "allow"}], **ids})


USERS_ROUTES = {
    "GET /v1/threads": [
        Probe(f"/v1/threads?{query}", status=200)
        for query in ("", "userId=ada", "groupId=acme", "parentThreadId=<thread>", "sort=updated", "q=<secret>")
    ],
    "POST /v1/threads": [Probe("/v1/threads", {"id": "<thread>", "userId": "ada"}, 201)],
    "GET /v1/threads/active": [Probe("/v1/threads/active", status=200)],
    "PUT /v1/threads/active": [Probe("/v1/threads/active", {"threadId": "<thread>"})],
    "GET /v1/threads/trash": [Probe("/v1/threads/trash", status=200)],
    "GET /v1/threads/trash/count": [Probe("/v1/threads/trash/count", status=200)],
    "POST /v1/threads/trash/empty": [Probe("/v1/threads/trash/empty", status=200)],
    "GET /v1/threads/{id}": [Probe("/v1/threads/<thread>"), Probe("/v1/threads/<child_thread>")],
    "PATCH /v1/threads/{id}": [Probe("/v1/threads/<thread>", {"title": "Mine"})],
    "DELETE /v1/threads/{id}": [Probe("/v1/threads/<thread>")],
    "POST /v1/threads/{id}/restore": [Probe("/v1/threads/<trashed>/restore")],
    "POST /v1/threads/{id}/erase": [Probe("/v1/threads/<trashed>/erase")],
    "POST /v1/threads/{id}/fork": [Probe("/v1/threads/<thread>/fork")],
    "GET /v1/threads/{id}/messages": [Probe("/v1/threads/<thread>/messages")],
    "GET /v1/threads/{id}/attachments": [Probe("/v1/threads/<thread>/attachments")],
    "GET /v1/threads/{id}/documents": [Probe("/v1/threads/<thread>/documents")],
    "GET /v1/threads/{id}/documents/{document_id}": [Probe("/v1/threads/<thread>/documents/<document>")],
    "GET /v1/threads/{id}/documents/{document_id}/versions": [
        Probe("/v1/threads/<thread>/documents/<document>/versions")
    ],
    "GET /v1/changes": [],  # it names no record and never ends: test_no_leak.py follows it
    "GET /v1/runs": [
        Probe(f"/v1/runs?{query}", status=200)
        for query in ("", "userId=ada", "groupId=acme", "threadId=<thread>", "phase=awaiting_approval")
    ],
    "POST /v1/runs": [
        Probe("/v1/runs", run(threadId="<thread>")),
        Probe("/v1/runs", run(input={"message": "hello", "attachments": ["<attachment>"]})),
        Probe("/v1/runs", run(input={"message": "hello", "messageId": "<secret>"}), 202),
    ],
    "GET /v1/runs/{id}": [Probe("/v1/runs/<run>"), Probe("/v1/runs/<child_run>")],
    "GET /v1/runs/{id}/events": [Probe("/v1/runs/<run>/events"), Probe("/v1/runs/<run>/events?after=0")],
    "POST /v1/runs/{id}/feedback": [Probe("/v1/runs/<run>/feedback", {"rating": "down"})],
    "POST /v1/runs/{id}/cancel": [Probe("/v1/runs/<asking_run>/cancel")],
    "POST /v1/runs/{id}/approvals/{tool_call_id}": [
        Probe("/v1/runs/<asking_run>/approvals/<approval>", {"decision": "allow"})
    ],
    "POST /v1/runs/{id}/tool-results/{tool_call_id}": [
        Probe("/v1/runs/<waiting_run>/tool-results/<client_call>", {"result": 1})
    ],
    "GET /v1/attachments": [Probe("/v1/attachments", status=200), Probe("/v1/attachments?userId=ada", status=200)],
    "POST /v1/attachments": [
        Probe("/v1/attachments", {"threadId": "<thread>", "fileName": "a.txt", "dataUrl": data_url("a")}),
        Probe("/v1/attachments", {"threadId": "<bobs_thread>", "fileName": "a.txt", "uploadId": "<upload>"}),
    ],
    "GET /v1/attachments/{id}": [Probe("/v1/attachments/<attachment>")],
    "GET /v1/attachments/{id}/content": [Probe("/v1/attachments/<attachment>/content")],
    "PATCH /v1/attachments/{id}": [Probe("/v1/attachments/<attachment>", {"fileName": "mine.txt"})],
    "DELETE /v1/attachments/{id}": [Probe("/v1/attachments/<attachment>")],
    "POST /v1/uploads": [Probe("/v1/uploads", {"size": 1}, 201)],
    "POST /v1/mcp": [Probe("/v1/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ASK}, 200)],
    "POST /v1/openai/chat/completions": [
        Probe("/v1/openai/chat/completions", {"model": "<agent>", "messages": HELLO, "user": "ada"}, 200)
    ],
    "POST /v1/openai/responses": [
        Probe("/v1/openai/responses", {"model": "<agent>", "input": "hello", "previous_response_id": "<response>"})
    ],
    "GET /v1/openai/responses/{id}": [
        Probe(f"/v1/openai/responses/<response>{query}") for query in ("", "?stream=true")
    ],
    "POST /v1/openai/responses/{id}/cancel": [Probe("/v1/openai/responses/<response>/cancel")],
    "POST /v1/ag-ui/{id}": [Probe("/v1/ag-ui/<agent>", {"threadId": "<thread>", "runId": "r", "messages": HELLO})],
    "POST /v1/ai-sdk/{id}": [
        Probe("/v1/ai-sdk/<agent>", ui_chat("<chat>", "hello"), 200),
        Probe("/v1/ai-sdk/<agent>", ui_chat("<thread>", "hello")),
    ],
    "GET /v1/ai-sdk/{id}/{chat_id}/stream": [Probe("/v1/ai-sdk/<agent>/<child_thread>/stream")],
    "POST /v1/a2a/{id}": [
        *(a2a(method, id="<asking_run>") for method in ("GetTask", "CancelTask", "SubscribeToTask")),
        a2a_message(taskId="<asking_run>"),
        a2a_message(contextId="<thread>"),
    ],
    "GET /v1/a2a/{id}/.well-known/agent-card.json": [Probe("/v1/a2a/<agent>/.well-known/agent-card.json", status=200)],
    "GET /v1/memories": [Probe("/v1/memories", status=200)],
    "POST /v1/memories": [Probe("/v1/memories", {"text": "Mine.", "userId": "ada"}, 201)],
    "PATCH /v1/memories/{id}": [Probe("/v1/memories/<memory>", {"text": "Mine."})],
    "DELETE /v1/memories/{id}": [Probe("/v1/memories/<memory>")],
    "GET /v1/users/{id}/memories": [Probe("/v1/users/ada/memories")],
    "POST /v1/users/{id}/memories": [Probe("/v1/users/ada/memories", {"text": "Mine."})],
    "PATCH /v1/users/{id}/memories/{memory_id}": [
        Probe(f"/v1/users/{user}/memories/<memory>", {"text": "Mine."}) for user in ("ada", "bob")
    ],
    "DELETE /v1/users/{id}/memories/{memory_id}": [
        Probe(f"/v1/users/{user}/memories/<memory>") for user in ("ada", "bob")
    ],
}
"""Each route that a user may call, with requests that name another user's records wherever the route takes an id."""

VISITORS_ROUTES = {
    "GET /v1/public/{id}/messages": [Probe("/v1/public/<shop>/messages", status=200)],
    "GET /v1/public/{id}/events": [],  # it names no record and never ends: assistant/test_desk.py follows it
    "POST /v1/public/{id}/messages": [Probe("/v1/public/<shop>/messages", {"text": "hi", "threadId": "<thread>"}, 202)],
    "POST /v1/public/{id}/handover": [
        Probe("/v1/public/<shop>/handover", {"helpDeskId": "billing", "contact": "bob@example.test"}, 202)
    ],
    "GET /v1/public/{id}/runs/{run_id}": [
        Probe("/v1/public/<shop>/runs/<visit>"),
        Probe("/v1/public/<shop>/runs/<run>"),
    ],
    "POST /v1/public/{id}/runs/{run_id}/feedback": [
        Probe(f"/v1/public/<shop>/runs/{run}/feedback", {"rating": "down"}) for run in ("<visit>", "<run>")
    ],
    "GET /v1/public/{id}/runs/{run_id}/events": [Probe("/v1/public/<shop>/runs/<visit>/events")],
}
"""The same for visitors. `<visit>` is a run of Ada's with the assistant `<shop>`."""

VISITOR = Principal(kind="visitor", id="bob", user_id="bob")
USERS = {"user token": SOME_USER, "JWT": SOME_USER, "token for a user": Principal(kind="key", user_id="bob")}
USERS |= {"relay secret for a user": Principal(kind="admin", user_id="bob")}
USERS |= {"admin key for a user": Principal(kind="key", role="admin", user_id="bob")}
VISITORS = {"signed visitor": VISITOR, "anonymous visitor": VISITOR}
KEYS = {f"{role} key": Principal(kind="key", role=role) for role in get_args(Role)}
KEYS |= {"bound key": Principal(kind="key", role="admin", bound_profile_id="any")}
PRINCIPALS = {"nobody": NOBODY, "token": API_KEY, "relay secret": ADMIN} | USERS | VISITORS | KEYS


@pytest.fixture(scope="module")
def world(shared_servers, model):
    owner = shared_servers("embedded").new_profile()
    profile_id, agent = owner.api.headers["X-Profile-Id"], agent_with_tools(owner)
    shop = new_assistant(owner, **SHOP, public=True, identitySecret=IDENTITY_SECRET, visitorsPerMinute=99)
    ids = vars(one_of_everything(as_user(owner, "ada", "acme"), agent, model))
    ids["visit"] = Visitor(owner, shop, identity=signed("ada")).say(ids["secret"])["runId"]
    bobs_thread = ok(as_user(owner, "bob").api.post("/threads", json={}), 201)["thread"]["id"]

    def bearer(token, **headers):
        return {"Authorization": f"Bearer {token}", "X-Profile-Id": profile_id, **headers}

    with Receiver() as receiver:
        agents = [agent, shop, "general"]
        provider = IdentityProvider(receiver).trusted_by(owner, agentIds=agents, groupClaim="org")
        bob = {"X-User-Id": "bob", "X-Group-Id": "acme"}
        credentials = {f"{role} key": bearer(make_key(owner, role)["secret"]) for role in get_args(Role)} | {
            "nobody": {},
            "token": bearer(TOKEN),
            "relay secret": {"x-relay-auth": RELAY_SECRET, "X-Profile-Id": profile_id},
            "bound key": bearer(make_key(owner, "admin", profileId=profile_id)["secret"]),
            "user token": bearer(issue_token(owner, "bob", groupId="acme", agentIds=agents)),
            "JWT": bearer(provider.sign("bob", org="acme")),
            "token for a user": bearer(TOKEN, **bob),
            "relay secret for a user": {"x-relay-auth": RELAY_SECRET, "X-Profile-Id": profile_id, **bob},
            "admin key for a user": bearer(make_key(owner, "admin")["secret"], **bob),
            "signed visitor": Visitor(owner, shop, identity=signed("bob")).headers,
            "anonymous visitor": Visitor(owner, shop).headers,
        }
        paths = ok(owner.api.get("/openapi.json"))["paths"]
        yield SimpleNamespace(
            owner=owner,
            http=holding(owner, "none", **{"A2A-Version": "1.0"}).app,
            credentials=credentials,
            adas=ids,
            names=ids | {"agent": agent, "shop": shop, "bobs_thread": bobs_thread},
            routes={
                f"{method.upper()} {path}": operation["x-permission"]
                for path, methods in paths.items()
                for method, operation in methods.items()
            },
        )


def bare_status(world, who, route):
    method, path = re.sub(r"\{\w+\}", world.names["shop"], route).split()
    with world.http.stream(method, path, headers=world.credentials[who]) as reply:
        return reply.status_code


@pytest.mark.parametrize(("table", "principal"), [("USERS_ROUTES", SOME_USER), ("VISITORS_ROUTES", VISITOR)])
def test_no_route_that_people_may_call_is_left_out(world, table, principal):
    open_to_them = {route for route, needs in world.routes.items() if needs != "public" and principal.can(needs)}
    probed = set(globals()[table])

    lines = [f'    "{route}": [Probe("{_with_ids(route.split()[1])}")],' for route in sorted(open_to_them - probed)]
    assert not lines, (
        f"A {principal.kind} may call these routes. If they must not, give each a permission that they lack. Otherwise "
        f"add these lines to {table} in {__file__}, with a body if the route needs one. An id that is not in "
        "`one_of_everything` (tests/support/belongings.py) goes there, which also tests its erasure.\n"
        + "\n".join(lines)
    )
    assert not probed - open_to_them, f"Remove these from {table}: a {principal.kind} cannot call them."


def _with_ids(path):
    return re.sub(r"(\w+?)s?/\{\w+\}", lambda found: f"{found[0].partition('/')[0]}/<{found[1]}>", path)


@pytest.mark.parametrize("who", PRINCIPALS)
def test_a_route_refuses_a_principal_without_its_permission(world, who):
    """A delivery proves itself by a signature, which the tests of webhooks, messaging and uploads cover."""
    principal = PRINCIPALS[who]

    def refusal(needs):
        is_known = who != "nobody" and (needs == "visit") == (who in VISITORS)
        is_the_token = needs == "admin" and principal.kind == "key" and not principal.role
        return 403 if is_known and not is_the_token else 401

    closed = {route: needs for route, needs in world.routes.items() if needs != "deliver" and not principal.can(needs)}
    statuses = {route: bare_status(world, who, route) for route in closed}
    assert statuses == {route: refusal(needs) for route, needs in closed.items()}


@pytest.mark.parametrize("who", PRINCIPALS)
def test_a_route_that_reads_admits_a_principal_with_its_permission(world, who):
    reads = [route for route, needs in world.routes.items() if route[:3] == "GET" and PRINCIPALS[who].can(needs)]

    assert [route for route in reads if bare_status(world, who, route) in (401, 403, 500)] == []


@pytest.mark.parametrize("who", [*USERS, *VISITORS])
def test_no_route_shows_or_changes_another_users_records(world, who):
    before, faults = ok(world.owner.api.get("/users/ada/export")), []
    for route, probes in (USERS_ROUTES if who in USERS else VISITORS_ROUTES).items():
        for probe in probes:
            asked = re.sub(r"<(\w+)>", lambda name: world.names[name[1]], json.dumps([probe.path, probe.body]))
            path, body = json.loads(asked)
            reply = world.http.request(route.split()[0], path, json=body, headers=world.credentials[who])
            shown = [name for name, value in world.adas.items() if value in reply.text and value not in asked]
            is_a_list = reply.status_code == 200 and route[:3] == "GET"
            shown += [name for name in ("thread", "secret") if is_a_list and world.adas[name] in reply.text]
            if reply.status_code != probe.status or shown or "no route" in reply.text:
                faults.append(f"{route} as {probe.path} shows Ada's {shown}: {reply.status_code} {reply.text[:200]}")

    assert faults == []
    assert ok(world.owner.api.get("/users/ada/export")) == before


def test_the_ids_that_are_hidden_from_another_user_are_real(world):
    probes = [probe for route, probes in USERS_ROUTES.items() if route[:3] == "GET" for probe in probes]
    paths = [re.sub(r"<(\w+)>", lambda name: world.names[name[1]], probe.path) for probe in probes]
    ada = as_user(world.owner, "ada").app

    assert [path for path in paths if not ada.get(path).is_success] == []

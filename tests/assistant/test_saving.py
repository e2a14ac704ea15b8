import pytest

from tests.support.assistants import BILLING, HOURS, REFUND, Visitor, catalog, message, new_assistant, post_assistant
from tests.support.server import ok

SHOP = {"id": "shop", "baseUrl": "https://api.example.test", "endpoints": [{"method": "GET", "path": "/orders/{id}"}]}
ORDER = {"type": "api_request", "catalogId": "shop", "path": "/orders/1"}
EMAIL = {"type": "send_email", "subject": "s", "body": "b"}
CREDENTIAL = "very-secret-credential"


def acting(*actions):
    return {"flows": [REFUND, {"id": "f", "actions": list(actions)}], "helpDesks": [BILLING], "apiCatalogs": [SHOP]}


def with_endpoint(**fields):
    return {"apiCatalogs": [SHOP | {"endpoints": [SHOP["endpoints"][0] | fields]}]}


@pytest.mark.parametrize(
    ("block", "path"),
    [
        (acting({"type": "escalate", "helpDeskId": "gone"}), "flows.1.actions.0.helpDeskId"),
        ({"defaultActions": [{"type": "escalate"}]}, "defaultActions.0.helpDeskId"),
        (acting(ORDER | {"catalogId": "gone"}), "flows.1.actions.0.catalogId"),
        (acting(ORDER | {"method": "DELETE"}), "flows.1.actions.0.path"),
        (acting(ORDER | {"headers": {"Authorization": "x"}}), "flows.1.actions.0.headers.Authorization"),
        (acting(message("{{actions.o.body}}"), ORDER | {"id": "o"}), "flows.1.actions.0.text"),
        (acting({"type": "message"}), "flows.1.actions.0.text"),
        (acting({"type": "dance"}), "flows.1.actions.0.type"),
        (acting(EMAIL | {"to": "{{message.text}}"}), "flows.1.actions.0.to"),
        (acting(EMAIL | {"to": "{{message.text}}@example.test"}), "flows.1.actions.0.to"),
        (acting({"type": "button", "label": "x", "url": "javascript:alert(1)"}), "flows.1.actions.0.url"),
        (acting({"type": "button", "label": "x", "url": "https://{{message.text}}"}), "flows.1.actions.0.url"),
        ({"faqs": [HOURS, HOURS]}, "faqs.1.id"),
        ({"classifierModel": "nobody/model"}, "classifierModel"),
        ({"helpDesks": [{"id": "d", "channels": [{"type": "webhook"}]}]}, "helpDesks.0.channels.0.url"),
        ({"allowedOrigins": ["https://example.test/page"]}, "allowedOrigins.0"),
        ({"allowedOrigins": ["*", "http://[x"]}, "allowedOrigins.1"),
        ({"allowedOrigins": ["http://[::1]:3000"]}, "allowedOrigins.0"),
        ({"allowedOrigins": ["https://\u017fhop.test"]}, "allowedOrigins.0"),
        ({"apiCatalogs": [SHOP | {"headers": {"X-Key": "a\r\nHost: b"}}]}, "apiCatalogs.0.headers.X-Key"),
        ({"identitySecret": "short"}, "identitySecret"),
        ({"apiCatalogs": [SHOP | {"baseUrl": "https://me:pw@example.test"}]}, "apiCatalogs.0.baseUrl"),
        (with_endpoint(path="/a/../b"), "apiCatalogs.0.endpoints.0.path"),
        (
            with_endpoint(parameters=[{"name": "id", "value": "{{visitor.id}}"}]),
            "apiCatalogs.0.endpoints.0.parameters.0.in",
        ),
    ],
)
def test_a_broken_assistant_is_refused_with_the_path_of_the_field(embedded, block, path):
    assert [problem["path"] for problem in ok(post_assistant(embedded, **block), 400)["details"]] == [
        f"assistant.{path}"
    ]


def test_a_missing_knowledge_base_is_refused(embedded):
    refusal = ok(post_assistant(embedded, {"knowledgeBaseIds": ["kb_gone"]}), 400)
    assert refusal["details"][0]["path"] == "defaultSettings.knowledgeBaseIds.0"


def test_a_patch_that_removes_a_desk_in_use_changes_nothing(embedded):
    agent = new_assistant(embedded, **acting({"type": "escalate", "helpDeskId": "billing"}))
    assert (
        "helpDeskId" in ok(embedded.api.patch(f"/agents/{agent}", json={"assistant": {"helpDesks": []}}), 400)["error"]
    )
    assert ok(embedded.api.get(f"/agents/{agent}"))["agent"]["assistant"]["helpDesks"]


def test_credentials_are_used_and_never_shown_or_stored_in_the_clear(embedded, shared_servers, api):
    shop = catalog(api, "GET /orders/{id}", headers={"Authorization": f"Bearer {CREDENTIAL}"})
    created = post_assistant(embedded, apiCatalogs=[shop], defaultActions=[ORDER], identitySecret=CREDENTIAL)
    agent = ok(created, 201)["agent"]["id"]
    run = embedded.ask("hello", agentId=agent)["runId"]

    assert api.requests()[0].headers["authorization"] == f"Bearer {CREDENTIAL}"
    shown = [embedded.api.get(path) for path in ("/agents", f"/runs/{run}/recording", f"/runs/{run}/events?after=0")]
    for reply in [created, embedded.api.post(f"/agents/{agent}/export"), *shown]:
        assert reply.is_success
        assert CREDENTIAL not in reply.text and "gAAAA" not in reply.text
    files = shared_servers("embedded").data_dir.glob("*")
    assert not any(CREDENTIAL.encode() in file.read_bytes() for file in files if file.is_file())


def test_a_header_is_trimmed_and_sent_as_utf_8(embedded, api):
    headers = {"Authorization": " Bearer …\n"}
    desk = {"id": "desk", "channels": [{"type": "webhook", "url": api.url, "headers": headers}]}
    shop = catalog(api, "GET /orders/{id}", headers=headers)
    agent = new_assistant(embedded, apiCatalogs=[shop], helpDesks=[desk], defaultActions=[ORDER], public=True)
    visitor = Visitor(embedded, agent)
    visitor.say("hello")
    visitor.hand_over("desk")

    assert [request.headers["authorization"].encode("latin-1") for request in api.requests()] == [
        "Bearer …".encode()
    ] * 2


def test_a_masked_credential_is_kept_until_its_origin_changes(skerry, api):
    shop = catalog(api, "GET /orders/{id}", headers={"X-Key": CREDENTIAL})
    agent = new_assistant(skerry, apiCatalogs=[shop], defaultActions=[ORDER])
    masked = ok(skerry.api.get(f"/agents/{agent}"))["agent"]["assistant"]["apiCatalogs"][0]

    for base_url in (f"{api.url}/v3", f"http://localhost:{api.port}"):
        ok(skerry.api.patch(f"/agents/{agent}", json={"assistant": {"apiCatalogs": [masked | {"baseUrl": base_url}]}}))
        skerry.ask("hello", agentId=agent)

    assert [request.headers.get("x-key") for request in api.requests()] == [CREDENTIAL, None]


def test_a_public_id_belongs_to_one_profile_at_a_time(embedded, shared_servers):
    other, agent = shared_servers("embedded").new_profile(), new_assistant(embedded, public=True)
    twin = {"id": agent, "assistant": {"public": True}}
    ok(other.api.post("/agents", json=twin), 409)
    ok(embedded.api.patch(f"/agents/{agent}", json={"assistant": {"public": False}}))
    ok(other.api.post("/agents", json=twin), 201)
    other.disconnect()

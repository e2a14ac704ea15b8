import time

import httpx2
import pytest

from chalicelib.platform.errors import Invalid
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors import flow
from tests.support.oauth import VENDORS, browse
from tests.support.server import ok


def connectors(client):
    return ok(client.api.get("/connectors"))["connectors"]


def test_the_catalog_names_five_vendors_and_an_unconfigured_one_says_what_to_set(embedded):
    catalog = ok(embedded.api.get("/connectors/catalog"))["catalog"]
    assert {entry["name"] for entry in catalog} == {"Google", "Microsoft", "GitHub", "Notion", "Slack"}
    assert all(entry["category"] and "defaultScopes" in entry and not entry["configured"] for entry in catalog)
    assert "SKERRY_OAUTH_GOOGLE_CLIENT_ID" in ok(embedded.app.post("/auth/google/start"), 503)["error"]
    assert "google" in ok(embedded.app.post("/auth/gogle/start"), 404)["error"]


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_account_is_connected_tested_and_deleted(client, vendors, vendor):
    connector = vendors.connect(client, vendor)
    path = f"/connectors/{connector['id']}"
    assert (connector["provider"], connector["status"]) == (vendor, "active")
    assert connector.get("email") == (None if vendor == "slack" else vendors.email)
    assert ok(client.api.get(path))["connector"] == connector
    assert not [name for name in connector if "token" in name.lower()]
    health = {"status": "healthy", "isTokenExpired": False, "canRefresh": True}
    assert ok(client.api.post(f"{path}/test")) == {"health": health}
    ok(client.new_profile().api.get(path), 404)
    ok(client.api.delete(path), 204)
    ok(client.api.post(f"{path}/test"), 404)
    assert vendors.connect(client, vendor)["id"] == connector["id"]


def test_each_vendor_is_asked_in_its_own_way(client, vendors):
    asked = {}
    for vendor in VENDORS:
        vendors.consent(client, vendor, scopes=[] if vendor == "notion" else ["a", "b"])
        asked[vendor] = vendors.requests(f"/{vendor}/authorize")[0].query
    assert (asked["google"]["access_type"], asked["google"]["prompt"]) == ("offline", "consent")
    assert asked["microsoft"]["scope"] == "offline_access User.Read a b"
    assert asked["slack"]["scope"] == "a,b"
    assert asked["notion"]["owner"] == "user" and "scope" not in asked["notion"]


def test_starting_needs_a_credential(client):
    assert httpx2.post(f"{client.url}/auth/google/start", trust_env=False).status_code == 401


def test_a_state_works_once_and_only_at_its_vendor(client, vendors):
    back = vendors.consent(client)
    for wrong in (back.replace("state=", "state=x"), back.partition("&state")[0], back.replace("/google/", "/github/")):
        assert browse(wrong).status_code == 400
    assert vendors.requests("/google/token") == vendors.requests("/github/token") == connectors(client) == []
    assert [browse(back).status_code for _ in range(2)] == [200, 400]


def test_a_code_from_another_sign_in_fails_its_proof(client, vendors):
    theirs, ours = httpx2.URL(vendors.consent(client)), httpx2.URL(vendors.consent(client))
    page = browse(ours.copy_set_param("code", theirs.params["code"]))
    assert page.status_code == 400 and "invalid_grant" in page.text and connectors(client) == []


def test_a_refusal_is_shown_as_text(client, vendors):
    back = httpx2.URL(vendors.consent(client)).copy_remove_param("code").copy_set_param("error", "<b>denied</b>")
    page = browse(back)
    assert page.status_code == 400 and "&lt;b&gt;denied" in page.text and connectors(client) == []


async def test_a_sign_in_lapses_after_ten_minutes(platform, vendors, monkeypatch):
    platform.settings.environ = vendors.environment()
    started = await flow.start(Scope(platform, "default"), "google", vendors.url, None)
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    state = httpx2.URL(started.authorization_url).params["state"]
    with pytest.raises(Invalid, match="ten minutes"):
        await flow.finish(platform, "google", flow.Outcome(state=state, code="code"))

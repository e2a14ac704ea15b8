"""Keys, what each role is shown, the audit trail, and a profile's sign-in and erasure."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.assistants import SHOP, Visitor, new_assistant
from tests.support.browser import open_page
from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, submit
from tests.support.identity_provider import IdentityProvider
from tests.support.keys import make_key, with_key
from tests.support.knowledge import add, new_base
from tests.support.server import ok, unique
from tests.support.users import holding

CHANGES = re.compile(
    "^(New|Add|Edit|Delete|Remove|Import|Copy$|Fire|Save|Set up|Connect|Choose files|Run$|Replay|Install)"
)


def profile_of(server):
    return server.api.headers["X-Profile-Id"]


def sign_in(page, secret):
    field(page, "Relay secret or key").fill(secret)
    page.keyboard.press("Enter")


@contextmanager
def signed_in(browser, server, role):
    """With a key that is bound to the test's profile. Fails if the console asks for anything that is refused."""
    refused = []
    with open_page(browser, server.url) as page:
        page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
        sign_in(page, make_key(server, role, profileId=profile_of(server), rateFactor=10)["secret"])
        expect(page.get_by_text(f"Your key's role: {role}")).to_be_visible()
        yield page
    assert refused == []


def views(page):
    return page.get_by_role("navigation", name="Console").get_by_role("link")


def test_a_key_is_shown_once_signs_in_and_is_signed_out_when_revoked(page, browser, embedded):
    name = unique("Backend")
    go(page, "settings/keys")
    press(page, "New key")
    fill(page.get_by_role("dialog"), {"Name": name, "Role": "Admin", "Expires": "In 7 days"})
    portrait(page, "key-new")
    press(page, "Create")
    secret = page.get_by_role("group", name="Secret").locator("code").inner_text()
    portrait(page, "key-secret")
    press(page, "Done")
    expect(row(page, name)).to_contain_text(secret[:15])
    assert secret not in page.content()
    portrait(page, "keys")

    with open_page(browser, embedded.url) as colleague:
        sign_in(colleague, secret)
        expect(views(colleague).last).to_have_text("Settings")
        confirm(page, f"Revoke {name}", "Revoke")
        expect(colleague.get_by_role("alert")).to_contain_text("You were signed out")
        sign_in(colleague, secret)
        expect(colleague.get_by_role("alert")).to_contain_text("nor one of its keys")


def test_an_editor_with_a_bound_key_works_in_its_profile_and_has_no_settings(browser, embedded):
    agent = new_assistant(embedded, public=True)
    with signed_in(browser, embedded, "editor") as page:
        expect(field(page, "Profile").get_by_role("option")).to_have_count(1)
        expect(views(page).filter(has_text="Settings")).to_have_count(0)
        go(page, "settings")
        expect(page.get_by_role("alert")).to_have_text("Your key does not open Settings.")
        page.goto(f"{embedded.url}/?profile=default#/agents/{agent}/public")
        expect(page.get_by_role("group", name="Embed line")).to_contain_text(embedded.url)


@pytest.mark.parametrize("role", ["viewer", "runner"])
def test_a_role_that_only_reads_the_configuration_is_offered_no_change(browser, embedded, role):
    agent, base = new_assistant(embedded, **SHOP), new_base(embedded)
    add(embedded, base, "hours.md", "We open at nine.")
    function = {"name": "stock", "language": "javascript", "source": "return 1;"}
    function_id = ok(embedded.api.post("/functions", json=function), 201)["function"]["id"]
    ok(embedded.api.post("/skills", json={"prompt": "x"}), 201)
    ok(embedded.api.post("/triggers", json={"name": "Hook", "kind": "webhook", "prompt": "x", "modeId": agent}), 201)
    pages = ["agents", f"knowledge/{base}", f"functions/{function_id}", "skills", "triggers", "mcp", "connectors"]
    pages.append("hub")
    with signed_in(browser, embedded, role) as page:
        for address in [*pages, f"agents/{agent}/apis", f"agents/{agent}/preflight", f"agents/{agent}/flows"]:
            go(page, address)
            page.wait_for_function("hash => location.hash == hash", arg=f"#/{address}")
            expect(views(page).and_(page.locator("[aria-current]"))).to_have_attribute(
                "href", f"#/{address.split('/')[0]}"
            )
            expect(page.get_by_role("status", name="Loading")).to_have_count(0)
            expect(page.get_by_role("main").get_by_role("button", name=CHANGES)).to_have_count(0)
        page.get_by_role("group", name="flow 1").get_by_role("button").click()
        expect(field(page, "Keywords")).to_be_disabled()
        portrait(page, f"assistant-{role}")


def test_a_viewer_opens_a_skill_and_a_trigger_to_read_them(browser, embedded):
    ok(embedded.api.post("/skills", json={"displayName": "Brief", "prompt": "Be brief."}), 201)
    hook = {"name": "Hook", "kind": "webhook", "prompt": "Be brief.", "modeId": "general"}
    ok(embedded.api.post("/triggers", json=hook), 201)
    with signed_in(browser, embedded, "viewer") as page:
        for view, name in [("skills", "Brief"), ("triggers", "Hook")]:
            go(page, view)
            press(page, f"Read {name}")
            dialog = page.get_by_role("dialog")
            expect(field(dialog, "Prompt")).to_have_value("Be brief.")
            expect(dialog.locator("input:enabled, select:enabled, textarea:enabled, [type=submit]")).to_have_count(0)
            portrait(page, f"{view}-viewer")
            press(dialog, "Done")
            expect(dialog).to_have_count(0)


def test_support_reads_the_visitors_threads_and_nothing_else(browser, embedded):
    Visitor(embedded, new_assistant(embedded, **SHOP, public=True)).say("When are you open?")
    [visit] = ok(embedded.api.get("/threads"))["threads"]
    ok(embedded.api.post(f"/threads/{visit['id']}/messages", json={"text": "A regular.", "internal": True}), 201)
    ok(embedded.api.post("/threads", json={"title": "Salaries"}), 201)
    with signed_in(browser, embedded, "support") as page:
        expect(views(page)).to_have_text(["Chat", "Inbox"])
        expect(field(page, "Profile")).to_have_text("Test")
        threads = page.get_by_role("navigation", name="Threads").get_by_role("listitem")
        expect(threads).to_have_count(1)
        threads.get_by_role("link").click()
        expect(page.get_by_role("log")).to_contain_text("When are you open?")
        expect(page.get_by_role("log")).to_contain_text("Note by Support")
        expect(field(page, "Message")).to_have_count(0)
        expect(page.get_by_role("main").get_by_role("button", name=re.compile("trash|Archive thread"))).to_have_count(0)
        expect(page.get_by_text("There is no agent")).to_have_count(0)
        portrait(page, "chat-support")


def test_the_audit_trail_shows_what_a_key_did(page, embedded):
    name = unique("Deploy")
    editor = with_key(embedded, "editor", name=name)
    agent = editor.agent()
    editor.disconnect()
    embedded.agent()
    go(page, "settings/keys")
    page.get_by_role("link", name=f"Activity of {name}").click()
    entries = page.get_by_role("table", name="Audit trail").locator("tbody tr")
    expect(entries).to_have_text([re.compile(f"Create agent.*{agent}.*{name}", re.DOTALL)])
    fill(page, {"Key": "Anyone"})
    expect(entries.first).to_contain_text("The API token")
    portrait(page, "audit")


def test_a_profile_is_erased_after_its_contents_are_named(page, embedded):
    doomed, name = embedded.new_profile(), unique("Tenant")
    ok(embedded.app.patch(f"/app/profiles/{profile_of(doomed)}", json={"name": name}))
    new_base(doomed, "Handbook")
    make_key(embedded, "viewer", name="Their key", profileId=profile_of(doomed))
    doomed.disconnect()
    go(page, "settings/profiles")
    press(page, f"Erase {name}")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["Handbook", "Their key"])
    portrait(page, "profile-erase")
    press(page, "Erase")
    expect(row(page, name)).to_have_count(0)
    ok(embedded.api.get(f"/profiles/{profile_of(doomed)}"), 404)


def test_a_profile_is_given_its_users_sign_in(page, embedded, receiver):
    provider = IdentityProvider(receiver)
    go(page, f"settings/profiles?edit={profile_of(embedded)}")
    page.get_by_role("checkbox", name="Accept your own sign-in tokens").check()
    fill(page, {"Keys URL (JWKS)": "login", "Issuer": provider.issuer, "Audience": "skerry"})
    page.get_by_role("group", name="Agents that users may run").get_by_role("checkbox", name="General").check()
    press(page, "Save")
    expect_problem(field(page, "Keys URL (JWKS)"), re.compile("http"))
    portrait(page, "profile-sign-in")
    submit(page, {"Keys URL (JWKS)": receiver.url + provider.path})
    user = holding(embedded, provider.sign("ada"))
    assert ok(user.api.get("/auth/info"))["profileId"] == profile_of(embedded)
    user.disconnect()

import hashlib
import hmac
import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import console
from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, save, submit
from tests.support.mcp_servers import STDIO_SERVER, ProtectedServer, RemoteServer, add, local, remote, rpc
from tests.support.oauth import OAuthVendors
from tests.support.server import ok, unique
from tests.support.vendors import Say

DROP = """(zone, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def shown_value(page, label):
    return page.get_by_role("group", name=label, exact=True).locator("code").inner_text()


def test_documents_are_uploaded_indexed_found_and_deleted(page, tmp_path):
    go(page, "knowledge")
    expect(page.get_by_text("No knowledge bases yet")).to_be_visible()
    portrait(page, "knowledge-empty")
    press(page, "New knowledge base")
    submit(page, {"Name": "Handbook"}, "Create")
    (ferries := tmp_path / "ferries.txt").write_text("The last ferry leaves at <b>nine</b> in the evening.")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose files")
    chooser.value.set_files(ferries)
    page.get_by_text("Drop files here").evaluate(DROP, ["puffins.md", "Puffins nest on the north cliff."])
    expect(row(page, "Ready")).to_have_count(2)

    fill(page, {"Query": "when is the last ferry"})
    press(page, "Search")
    expect(page.get_by_role("article").first).to_contain_text("leaves at <b>nine</b>")
    portrait(page, "knowledge")
    confirm(page, "Delete ferries.txt")
    expect(row(page, "Ready")).to_have_count(1)
    fill(page, {"Query": "ferry"})
    press(page, "Search")
    expect(page.get_by_text("Found 0 documents")).to_be_visible()
    confirm(page, "Delete Handbook")
    expect(page.get_by_text("No knowledge bases yet")).to_be_visible()


def test_a_skill_is_saved_changed_and_deleted(page, embedded):
    go(page, "skills")
    press(page, "New skill")
    page.get_by_role("checkbox", name="Shopping").check()
    submit(page, {"Name": "Summarise", "Tags": "writing, short", "Prompt": "Summarise this in three lines."})
    press(page, "Favourite: Summarise")
    expect(page.get_by_role("button", name="Favourite", pressed=True)).to_be_visible()
    portrait(page, "skills")
    (skill,) = ok(embedded.api.get("/skills"))["skills"]
    assert (skill["tags"], skill["modes"], skill["isFavorite"]) == (["writing", "short"], ["shopping"], True)

    press(page, "Edit Summarise")
    page.get_by_role("checkbox", name="Shopping").uncheck()
    submit(page, {"Tags": ""})
    (skill,) = ok(embedded.api.get("/skills"))["skills"]
    assert (skill["tags"], skill.get("modes")) == ([], None)
    confirm(page, "Delete Summarise")
    expect(page.get_by_text("No skills yet")).to_be_visible()


def test_a_schedule_shows_its_next_times_and_fires_now(page, embedded, model, marker):
    model.script(marker, Say("Good morning."))
    go(page, "triggers")
    press(page, "New trigger")
    fill(page, {"Name": "Digest", "Repeats": "Every few minutes", "Minutes": "5", "Prompt": marker})
    press(page, "Save")
    expect_problem(field(page, "Minutes"), re.compile("Enter 15 or more"))
    fill(page, {"Repeats": "Once a week", "Day": "Friday", "Time": "08:30", "Time zone": "Asia/Tokyo"})
    expect(page.get_by_role("group", name="Next times").locator("time[datetime*='T23:30']")).to_have_count(3)
    portrait(page, "trigger-editor")
    submit(page, {})
    (trigger,) = ok(embedded.api.get("/triggers"))["triggers"]
    expect(row(page, "Fridays at 08:30").locator("time")).to_have_attribute("datetime", trigger["nextRunAt"])
    portrait(page, "triggers")
    page.get_by_role("switch", name="Digest is on").click()
    expect(row(page, "Digest").locator("time")).to_have_count(0)

    press(page, "Edit Digest")
    field(page, "A workflow").check()
    submit(page, {"Repeats": "Only when fired"})
    press(page, "Fire Digest now")
    expect(page.get_by_role("region", name="Graph")).to_contain_text("first")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("Good morning.")


def test_a_webhooks_secret_is_shown_once_and_can_be_replaced(page, embedded):
    def deliver(url, secret):
        signature = hmac.new(secret.encode(), b"{}", hashlib.sha256).hexdigest()
        return page.request.post(url, data=b"{}", headers={"X-Webhook-Signature": signature}).status

    go(page, "triggers")
    press(page, "New trigger")
    fill(page, {"Name": "Builds", "Fires": "On a webhook", "Prompt": "Explain {{webhook.body}}"})
    press(page, "Save")
    url, first = shown_value(page, "URL"), shown_value(page, "Secret")
    portrait(page, "trigger-secret")
    press(page, "Done")
    expect(page.get_by_text(first)).to_have_count(0)
    assert deliver(url, first) == 202
    confirm(page, "New secret for Builds", "Replace")
    second = shown_value(page, "Secret")
    assert (deliver(url, first), deliver(url, second)) == (401, 202)
    press(page, "Done")

    press(page, "New adapter")
    fill(page, {"Id": (adapter := unique("team")), "Signing secret": "signing", "Bot token": "token"})
    press(page, "Save")
    assert shown_value(page, "URL") == f"{embedded.url}/v1/messaging/{adapter}/events"


def test_a_local_mcp_server_is_added_started_and_stopped(page, embedded):
    go(page, "mcp")
    press(page, "New server")
    submit(page, {"Name": "Small", "Id": "small", "Command": sys.executable, "Arguments": f"-I\n{STDIO_SERVER}"})
    press(page, "Tools of Small")
    expect(page.get_by_role("dialog")).to_contain_text("small__")
    portrait(page, "mcp-tools")
    press(page, "Done")
    expect(row(page, "Small")).to_contain_text("Running")
    portrait(page, "mcp")
    press(page, "Stop Small")
    expect(row(page, "Small")).to_contain_text("Stopped")
    confirm(page, "Delete Small")
    expect(page.get_by_text("No MCP servers yet")).to_be_visible()


def test_editing_a_remote_mcp_server_keeps_the_secrets_that_were_not_touched(page, embedded, tmp_path):
    with RemoteServer(tmp_path) as far:
        go(page, "mcp")
        press(page, "New server")
        fill(page, {"Name": "Far", "Id": "far", "Kind": "Remote server", "URL": f"{far.url}/mcp", "Token": "tok"})
        for number, name in enumerate(("x-kept", "x-dropped"), 1):
            press(page, "Add header")
            fill(page, {f"Name of header {number}": name, f"Value of header {number}": "yes"})
        submit(page, {})
        press(page, "Edit Far")
        portrait(page, "mcp-editor")
        press(page, "Remove header 2")
        submit(page, {"Name": "Farther"})
        ok(rpc(embedded, "far", "tools/list"))
        sent = far.last_headers()
        assert (sent["authorization"], sent["x-kept"], sent.get("x-dropped")) == ("Bearer tok", "yes", None)


def test_a_protected_mcp_server_is_signed_in_to_and_out_of(page, tmp_path):
    with ProtectedServer(tmp_path) as far:
        go(page, "mcp")
        press(page, "New server")
        submit(page, {"Name": "Far", "Id": "far", "Kind": "Remote server", "URL": f"{far.url}/mcp"})
        press(page, "Sign in to Far")
        link = page.get_by_role("link", name="Continue to")
        expect(link).to_be_visible()
        page.get_by_text("Scopes, or an app of your own").click()
        fill(page, {"Scopes": "notes, drafts"})
        press(page, "Use these")
        expect(link).to_have_attribute("href", re.compile(r"scope=notes\+drafts"))
        portrait(page, "mcp-sign-in")
        with page.context.expect_page() as opened:
            link.click()
        opened.value.get_by_role("link", name="Allow").click()
        expect(opened.value.get_by_role("heading")).to_have_text("Signed in")
        opened.value.close()
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(row(page, "Far")).to_contain_text("Signed in")
        portrait(page, "mcp-signed-in")
        press(page, "Tools of Far")
        expect(page.get_by_role("dialog")).to_contain_text("far__whoami")
        press(page, "Done")
        press(page, "Sign out of Far")
        press(page.get_by_role("dialog"), "Sign out")
        expect(page.get_by_role("button", name="Sign in to Far")).to_be_visible()


def test_a_start_failure_stays_beside_its_server_until_that_is_mended(page, embedded):
    add(embedded, local(command="no-such-program"))
    go(page, "mcp")
    press(page, "Start Small")
    expect(row(page, "Small").get_by_role("status")).to_contain_text("no-such-program")
    portrait(page, "mcp-failed")
    press(page, "Edit Small")
    submit(page, {"Command": sys.executable})
    expect(row(page, "Small").get_by_role("status")).to_be_empty()


def test_a_url_at_another_host_asks_for_the_stored_secrets_again(page, embedded, tmp_path):
    with RemoteServer(tmp_path) as far:
        add(embedded, remote(far.url.replace("127.0.0.1", "localhost"), authToken="old", headers={"x-key": "old"}))
        go(page, "mcp?edit=far")
        fill(page, {"URL": f"{far.url}/mcp"})
        press(page, "Save")
        expect(page.get_by_text("The address is at another host now")).to_have_count(2)
        press(page, "Remove header 1")
        press(page, "Replace Token")
        submit(page, {"Token": "new"})
        ok(rpc(embedded, "far", "tools/list"))
        assert far.last_headers()["authorization"] == "Bearer new"


def new_function(server, **fields):
    function = {"name": "tally", "description": "Counts.", "language": "javascript", "source": "1;", **fields}
    return ok(server.api.post("/functions", json=function), 201)["function"]["id"]


def test_a_function_that_returns_nothing_says_how_to_return(page, embedded):
    go(page, f"functions/{new_function(embedded)}")
    press(page, "Run")
    expect(page.get_by_role("note")).to_contain_text("It returned nothing")


def test_renaming_a_function_names_its_agents_first(page, embedded):
    go(page, f"functions/{new_function(embedded)}")
    agent = embedded.agent(enabledTools={"tally": True})
    fill(page, {"Name": "total"})
    expect(page.get_by_role("region", name="Used by")).to_contain_text(f"The agent {agent}")
    portrait(page, "function-renamed")


@pytest.mark.parametrize(("view", "name"), [("functions/{}", "tally"), ("mcp", "Small")])
def test_deleting_a_tool_names_its_agents_first(page, embedded, view, name):
    add(embedded, local())
    go(page, view.format(new_function(embedded)))
    agent = embedded.agent(enabledTools={"tally": True, "small": True})
    press(page, f"Delete {name}")
    expect(page.get_by_role("region", name="Used by")).to_contain_text(f"The agent {agent}")


def test_a_function_is_written_tried_and_mended(page):
    go(page, "functions")
    press(page, "New function")
    schema = '{"type": "object", "properties": {"n": {"type": "number"}}}'
    fill(page, {"Name": "double", "Source": "return missing * 2;", "Input schema": schema})
    press(page, "Save")
    fill(page, {"Input": '{"n": 21}'})
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("missing")
    fill(page, {"Source": "return input.n * 2;"})
    save(page)
    press(page, "Run")
    expect(page.get_by_role("group", name="Result")).to_contain_text("42")
    portrait(page, "function")
    go(page, "functions")
    expect(row(page, "double")).to_contain_text("JavaScript")


def test_an_account_is_connected_tested_and_disconnected(browser, own_server):
    with OAuthVendors() as vendors:
        server = own_server({name: value for name, value in vendors.environment().items() if "GOOGLE" in name})
        with console(browser, server) as page:
            go(page, "connectors")
            press(page, "Set up Slack")
            expect(page.get_by_role("dialog")).to_contain_text("SKERRY_OAUTH_SLACK_CLIENT_ID")
            press(page, "Done")
            press(page, "Connect Google")
            with page.context.expect_page() as consent:
                page.get_by_role("link", name="Continue to Google").click()
            expect(consent.value.get_by_role("heading")).to_have_text("Connected")
            consent.value.close()
            expect(page.get_by_role("dialog")).to_have_count(0)
            press(page, f"Test {vendors.email}")
            expect(page.get_by_text(f"{vendors.email} works.")).to_be_visible()
            portrait(page, "connectors")

            vendors.reset()
            press(page, f"Test {vendors.email}")
            expect(row(page, vendors.email)).to_contain_text("Needs reauthorization")
            confirm(page, f"Disconnect {vendors.email}", "Disconnect")
            expect(page.get_by_text("No accounts connected")).to_be_visible()

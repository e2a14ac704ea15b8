"""Before a thing is deleted, copied, exported or imported, a dialog says what that touches."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.assistants import IDENTITY_SECRET, message, new_assistant
from tests.support.console import expect_problem, field, fill, go, portrait, press, save, submit, tab
from tests.support.knowledge import new_base
from tests.support.server import ok, unique

DESK = {
    "id": "orders",
    "name": "Orders",
    "channels": [{"type": "webhook", "url": "http://localhost/desk", "headers": {"X-Key": "desk-key"}}],
}


def listed(page, heading):
    return page.get_by_role("dialog").get_by_role("region", name=heading).get_by_role("listitem")


def stored(server, agent):
    return ok(server.api.get(f"/agents/{agent}"))["agent"]


def skills_of(server, agent):
    return {skill["displayName"] for skill in ok(server.api.post(f"/agents/{agent}/export"))["skills"]}


def choose_file(page, content):
    with page.expect_file_chooser() as chooser:
        press(page, "Import")
    chooser.value.set_files({"name": "shop.json", "mimeType": "application/json", "buffer": content.encode()})


@pytest.fixture
def shop(embedded):
    """A public assistant with a base, a function, an MCP server, secrets, skills and a trigger."""

    def create(path, **fields):
        return ok(embedded.api.post(path, json=fields), 201)

    create("/functions", name="stock", language="javascript", source="return 1;")
    create("/mcp-servers", id="crm", name="CRM", serverType="remote", url=embedded.url, enabled=False)
    settings = {"knowledgeBaseIds": [new_base(embedded, "Handbook")], "enabledTools": {"stock": True, "crm": True}}
    agent = new_assistant(embedded, settings, public=True, identitySecret=IDENTITY_SECRET, helpDesks=[DESK])
    ok(embedded.api.patch(f"/agents/{agent}", json={"branding": {"name": "Shop"}}))
    create("/skills", displayName="Refunds", prompt="x", modes=[agent])
    create("/skills", displayName="Salaries", prompt="x")
    create("/triggers", name="Nightly", prompt="x", modeId=agent, schedule={"type": "manual"})
    return agent


def test_deleting_names_what_uses_the_thing(page, shop):
    for view, name in [("knowledge", "Handbook"), ("functions", "stock"), ("mcp", "CRM"), ("skills", "Refunds")]:
        go(page, view)
        if view in ("knowledge", "functions"):
            page.get_by_role("link", name=name, exact=True).click()
        press(page, f"Delete {name}")
        expect(listed(page, "Used by")).to_have_text(["The agent Shop"])
        page.keyboard.press("Escape")


def test_deleting_an_agent_names_what_uses_it_and_what_goes_with_it(page, shop):
    go(page, f"agents/{shop}")
    press(page, "Delete Shop")
    expect(listed(page, "Used by")).to_have_text(["The trigger Nightly", "The skill Refunds"])
    expect(listed(page, "Goes with it")).to_contain_text(["public chat", "X-Key of the help desk Orders", "identity"])
    portrait(page, "agent-delete")


def test_the_tools_tab_says_what_is_gone_and_what_visitors_do_not_get(page, embedded, shop):
    [base] = stored(embedded, shop)["defaultSettings"]["knowledgeBaseIds"]
    embedded.api.delete(f"/knowledge/bases/{base}")
    go(page, f"agents/{shop}/tools")
    expect(page.get_by_role("note")).to_contain_text(["was deleted", "Visitors do not get the tools"])
    page.get_by_role("checkbox", name="Calculator").check()
    save(page)
    portrait(page, "assistant-tools")
    field(page, "A deleted knowledge base").uncheck()
    save(page)
    assert "knowledgeBaseIds" not in stored(embedded, shop)["defaultSettings"]


def test_a_copy_takes_what_the_owner_chooses(page, embedded, shop):
    go(page, f"agents/{shop}")
    press(page, "Copy")
    expect(listed(page, "Shared with the original")).to_contain_text(["Handbook", "stock", "CRM"])
    page.get_by_role("checkbox", name="With its stored secrets").check()
    portrait(page, "agent-copy")
    submit(page, {}, "Create")
    expect(page.get_by_role("heading", name="Shop copy")).to_be_visible()
    assistant = stored(embedded, "shop-copy")["assistant"]
    assert (assistant["public"], assistant["identitySecret"]) == (False, "********")
    assert skills_of(embedded, "shop-copy") == {"Refunds", "Salaries"}


def test_an_export_leaves_out_the_skills_that_are_for_all_agents(page, shop):
    go(page, f"agents/{shop}")
    press(page, "Export")
    expect(field(page, "Salaries (for all agents)")).not_to_be_checked()
    expect(listed(page, "Not in the file")).to_contain_text(["Handbook", "stock", "CRM", "X-Key", "identity secret"])
    field(page, "Nightly").uncheck()
    portrait(page, "agent-export")
    with page.expect_download() as download:
        submit(page, {}, "Export")
    package = json.loads(download.value.path().read_text())
    assert ([skill["displayName"] for skill in package["skills"]], package["triggerTemplates"]) == (["Refunds"], [])


def test_an_import_beside_its_original_is_renamed_and_not_public(page, embedded, shop):
    go(page, "agents")
    expect(page.get_by_role("link", name="Shop", exact=True)).to_be_visible()
    choose_file(page, "\ufeff" + embedded.api.post(f"/agents/{shop}/export").text)
    expect(listed(page, "Secrets to give again")).to_contain_text(["X-Key of the help desk Orders", "identity secret"])
    fill(page, {"Name": "Second shop"})
    expect(field(page, "Id")).to_have_value("second-shop")
    field(page, "Nightly").uncheck()
    portrait(page, "agent-import")
    for wrong, problem in [(shop, "taken"), ("two words", "Use only letters")]:
        fill(page, {"Id": wrong})
        press(page.get_by_role("dialog"), "Import")
        expect_problem(field(page, "Id"), re.compile(problem))
    submit(page, {"Id": (made := unique("shop"))}, "Import")
    expect(page.get_by_role("heading", name="Second shop")).to_be_visible()
    assert not stored(embedded, made)["assistant"]["public"]
    assert len(ok(embedded.api.get("/triggers"))["triggers"]) == 1


def test_a_file_that_is_no_package_is_named(page):
    go(page, "agents")
    choose_file(page, "name,price")
    expect(page.get_by_role("alert")).to_have_text("shop.json was not imported. It is not a file that Export made.")


def test_a_desks_new_id_follows_through_and_its_removal_is_shown_at_the_action(page, embedded):
    desks = [{"id": name, "channels": [{"type": "phone", "address": "555"}]} for name in ("orders", "sales")]
    flow = {"id": "help", "name": "Help", "actions": [message("Hi"), {"type": "escalate", "helpDeskId": "orders"}]}
    agent = new_assistant(embedded, helpDesks=desks, flows=[flow])
    go(page, f"agents/{agent}/desks")
    press(page, "orders Phone")
    expect(field(page, "Id")).to_have_accessible_description(re.compile("Used by: Help"))
    fill(page, {"Id": "returns"})
    save(page)
    assert stored(embedded, agent)["assistant"]["flows"][0]["actions"][1]["helpDeskId"] == "returns"
    press(page, "Remove help desk 1")
    press(page, "Save")
    expect_problem(field(page, "Help desk"), re.compile("This help desk was removed"))


def test_a_desks_new_url_asks_for_its_stored_header_again(page, embedded):
    agent = new_assistant(embedded, helpDesks=[DESK])
    go(page, f"agents/{agent}/desks")
    press(page, "Orders Webhook")
    page.get_by_role("button", name="Webhook http://localhost/desk").click()
    fill(page, {"URL": "http://localhost/other"})
    press(page, "Save")
    expect(page.get_by_text("what is stored does not follow")).to_be_visible()
    press(page, "Replace X-Key")
    page.keyboard.type("another-key")
    save(page)
    [channel] = stored(embedded, agent)["assistant"]["helpDesks"][0]["channels"]
    assert (channel["url"], list(channel["headers"])) == ("http://localhost/other", ["X-Key"])


def test_an_apis_stored_header_follows_it_to_another_path_but_not_to_another_host(page, embedded):
    agent = embedded.agent(apiCatalogs=[{"id": "shop", "baseUrl": "http://localhost/v1", "headers": {"X-Key": "k"}}])
    go(page, f"agents/{agent}/apis")
    press(page, "shop 0 endpoints")
    fill(page, {"Base URL": "http://localhost/v2"})
    save(page)
    fill(page, {"Base URL": "http://127.0.0.1/v2"})
    press(page, "Save")
    expect(page.get_by_text("what is stored does not follow")).to_be_visible()
    assert list(stored(embedded, agent)["defaultSettings"]["apiCatalogs"][0]["headers"]) == ["X-Key"]


def test_flows_faqs_and_desks_need_no_typed_id(page, embedded):
    agent = new_assistant(embedded)
    go(page, f"agents/{agent}")
    page.get_by_role("checkbox", name="Users answer their own approvals").check()
    tab(page, "FAQs")
    press(page, "Add FAQ")
    fill(page, {"Question": "Are you open?", "Answer": "Yes."})
    tab(page, "Help desks")
    press(page, "Add help desk")
    fill(page, {"Name": "Front desk"})
    tab(page, "Flows")
    press(page, "Add flow")
    fill(page, {"Name": "Money back"})
    press(page, "Save")
    expect_problem(field(page, "Text"), re.compile("^Fill this in"))
    fill(page, {"Text": "Of course."})
    press(page, "Save")
    expect_problem(field(page, "Email address"), re.compile("one email address"))
    fill(page, {"Email address": "desk@example.test"})
    save(page)
    saved = stored(embedded, agent)
    ids = [saved["assistant"][name][0]["id"] for name in ("flows", "faqs", "helpDesks")]
    assert (ids, saved["userApprovals"]) == (["money-back", "are-you-open", "front-desk"], True)

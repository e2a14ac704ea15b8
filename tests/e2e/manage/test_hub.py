import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible, assert_touchable
from tests.support.browser import PHONE, console, screenshot
from tests.support.console import fill, go, portrait, press
from tests.support.hub_packages import SECRETS, agree, publish
from tests.support.mcp_servers import local
from tests.support.server import ok


def test_a_shipped_package_is_installed_evaluated_and_removed(page, embedded):
    go(page, "hub")
    card, dialog = page.get_by_role("region", name="Table analyst"), page.get_by_role("dialog")
    press(card, "Install: Table analyst")
    dialog.get_by_text("Its code").click()
    expect(dialog.get_by_text("function numberOf")).to_be_visible()
    portrait(page, "hub-plan")
    press(dialog, "Allow and install")
    expect(card).to_contain_text("Installed: 1.0.0")
    portrait(page, "hub")
    press(card, "Run evals: Table analyst")
    expect(page.get_by_role("region", name="1. Totals by group")).to_be_visible()
    user = embedded.agent(enabledTools={"table_stats": True})
    go(page, "hub")
    press(card, "Remove: Table analyst")
    expect(dialog.get_by_role("region", name="Used by")).to_contain_text(user)
    press(dialog, "Remove")
    expect(card.get_by_role("button", name="Install")).to_be_visible()
    assert ok(embedded.api.get("/functions"))["functions"] == []


@pytest.fixture
def own_hub(browser, own_server, tmp_path):
    publish(hub := tmp_path / "hub")
    server = own_server({"SKERRY_HUB_URL": str(hub)})
    with console(browser, server, "default", **PHONE) as page:
        yield server, hub, page


def test_on_a_phone_an_update_shows_its_new_command_and_asks_for_its_secret(own_hub):
    server, hub, page = own_hub
    agree(server, secrets=SECRETS)
    publish(hub, version="1.1.0", mcpServers=[local(env={"KEY": "********"})], description="<b>Bold</b> " * 60)
    go(page, "hub")
    press(page, "Update: Kit")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("region", name="It will now also be able to")).to_contain_text("Run the command")
    expect(dialog.get_by_role("region", name="Kept")).to_contain_text("X-Key")
    expect(dialog).to_contain_text("<b>Bold</b>")
    expect(dialog.get_by_role("heading", name="Update Kit")).to_be_in_viewport()
    expect(dialog.get_by_role("button", name="Allow and update")).not_to_be_in_viewport()
    press(dialog, "Allow and update")
    expect(dialog.get_by_label("small.env.KEY", exact=True)).to_have_attribute("aria-invalid", "true")
    assert_accessible(page)
    assert_touchable(page)
    screenshot(page, "hub-update-phone")
    fill(dialog, {"small.env.KEY": "hush"})
    press(dialog, "Allow and update")
    expect(page.get_by_role("region", name="Kit")).to_contain_text("Installed: 1.1.0")
    assert ok(server.api.get("/mcp-servers/small/secret-names"))["envNames"] == ["KEY"]

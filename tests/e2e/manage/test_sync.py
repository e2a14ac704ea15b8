from playwright.sync_api import expect

from tests.support.console import go, portrait, row
from tests.support.mcp_servers import add, local
from tests.support.syncing import edit_skill, new_skill, sync


def test_a_conflict_leads_to_its_copy(page, embedded):
    other = embedded.new_profile()
    skill = new_skill(embedded, "first")
    sync(embedded, other)
    edit_skill(other, skill, "earlier")
    edit_skill(embedded, skill, "later")
    sync(embedded, other)
    go(page, "settings/sync")
    expect(page.get_by_role("table", name="Last syncs")).to_contain_text(other.api.headers["X-Profile-Id"])
    portrait(page, "settings-sync")
    page.get_by_role("link", name="Brief (conflict copy)").click()
    expect(page.get_by_role("dialog").locator("textarea").last).to_have_value("earlier")


def test_a_command_that_arrived_asks_to_be_checked(page, embedded):
    add(other := embedded.new_profile(), local())
    sync(embedded, other)
    go(page, "mcp")
    expect(row(page, "Small")).to_contain_text("A sync switched it off")
    page.get_by_role("switch", name="Small is on").click()
    expect(row(page, "Small")).not_to_contain_text("A sync switched it off")


def test_a_thread_that_arrived_is_shown(page, embedded, own_server):
    thread = (other := own_server()).ask("hello")["threadId"]
    sync(embedded, other)
    go(page, f"chat/{thread}")
    expect(page.get_by_text("echo: hello", exact=True)).to_be_visible()
    portrait(page, "chat-synced")

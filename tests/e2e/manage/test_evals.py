from playwright.sync_api import expect

from tests.support.console import confirm, field, go, portrait, press, row, tab
from tests.support.server import ok
from tests.support.vendors import Say


def test_a_revision_shows_its_changes_and_can_be_restored(page, embedded):
    agent = embedded.agent(systemPrompt="Be kind.\nBe brief.\nCite.")
    ok(
        embedded.api.patch(
            f"/agents/{agent}", json={"defaultSettings": {"systemPrompt": "Be kind.\n<b>Ramble.\nCite."}}
        )
    )
    go(page, f"agents/{agent}/revisions")
    expect(row(page, "Current")).to_contain_text("The API token")
    press(page, "Changes in revision 2")
    changes = page.get_by_role("group", name="defaultSettings.systemPrompt").locator("pre > *")
    expect(changes).to_have_text(["Be kind.", "- Be brief.", "+ <b>Ramble.", "Cite."])
    portrait(page, "revision")
    press(page, "Done")
    confirm(page, "Restore revision 1", "Restore")
    expect(row(page, "Current")).to_contain_text("3")
    tab(page, "General")
    expect(field(page, "System prompt")).to_have_value("Be kind.\nBe brief.\nCite.")


def test_results_arrive_in_the_open_list_and_a_run_becomes_a_case(page, embedded, model, marker):
    model.script(marker, Say('{"reason": "It names a date.", "holds": false}'))
    go(page, "evals")
    expect(page.get_by_text("No evals yet")).to_be_visible()
    cases = [{"input": "Hello."}, {"input": "When?", "expect": {"judge": marker}}]
    ok(embedded.api.post("/evals", json={"agentId": "general", "name": "Dates", "cases": cases}), 201)
    expect(row(page, "Dates")).to_contain_text("Failed")
    page.get_by_role("link", name="Dates").click()
    failed = page.get_by_role("region", name="2. When?")
    expect(failed).to_contain_text("It names a date. A model's verdict")
    portrait(page, "eval")
    failed.get_by_role("link", name="Open the run").click()
    press(page, "Make a case")
    expect(page.get_by_role("dialog")).to_contain_text("- input: When?")

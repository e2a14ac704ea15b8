"""What every form does: it guards and keeps unsaved work, hides secrets, makes ids and explains mistakes."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.assistants import new_assistant
from tests.support.console import confirm, expect_problem, field, fill, go, press, row, save, submit, tab
from tests.support.mcp_servers import RemoteServer, add, remote, rpc
from tests.support.server import ok

WAYS_OUT = {
    "back": lambda page: page.evaluate("history.back()"),
    "link": lambda page: page.get_by_role("link", name="Skills").click(),
    "typed address": lambda page: go(page, "usage"),
    "profile": lambda page: field(page, "Profile").select_option("default"),
    "sign out": lambda page: press(page, "Sign out"),
}


def question(page):
    return page.get_by_role("dialog", name="Leave without saving?")


def start_a_function(page):
    go(page, "functions")
    press(page, "New function")
    fill(page, {"Name": "half_done"})


@pytest.mark.parametrize("way", WAYS_OUT)
def test_every_way_of_leaving_asks_first(page, way):
    start_a_function(page)
    WAYS_OUT[way](page)
    press(question(page), "Keep editing")
    expect(page).to_have_url(re.compile("#/functions/new$"))
    expect(field(page, "Name")).to_have_value("half_done")
    WAYS_OUT[way](page)
    press(question(page), "Leave")
    expect(page.get_by_role("heading", name="New function")).to_have_count(0)


def test_closing_the_tab_asks_first(page):
    start_a_function(page)
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()


def test_a_settings_tab_asks_first(page):
    go(page, "settings/tools")
    fill(page, {"Seconds to wait for an approval": "5"})
    tab(page, "Prices")
    press(question(page), "Keep editing")
    expect(field(page, "Seconds to wait for an approval")).to_have_value("5")


def test_escape_asks_every_time_and_what_was_given_up_stays_gone(page):
    go(page, "skills")
    press(page, "New skill")
    fill(page, {"Prompt": "Half a thought"})
    for _ in range(3):
        page.keyboard.press("Escape")
        expect(question(page)).to_be_visible()
        page.keyboard.press("Escape")
        expect(question(page)).to_have_count(0)
        expect(field(page, "Prompt")).to_be_focused()
    confirm_leaving = question(page)
    press(page, "Cancel")
    press(confirm_leaving, "Leave")
    press(page, "New skill")
    expect(field(page, "Prompt")).to_have_value("")


def test_a_reload_keeps_a_draft_and_its_tab_and_takes_in_others_changes(page, embedded):
    agent = embedded.agent()
    go(page, f"agents/{agent}")
    fill(page, {"System prompt": "Be brief.", "Output schema": "{half"})
    tab(page, "APIs")
    ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": {"maxSteps": 7}}))
    page.reload()
    expect(page.get_by_role("tab", name="APIs")).to_have_attribute("aria-selected", "true")
    tab(page, "General")
    expect(field(page, "System prompt")).to_have_value("Be brief.")
    expect(field(page, "Output schema")).to_have_value("{half")
    expect(field(page, "Model calls in a run")).to_have_value("7")
    fill(page, {"Output schema": ""})
    save(page)
    assert page.evaluate("sessionStorage.length") == 0


def test_a_reload_reopens_a_dialog_with_its_draft_but_no_secret(page):
    go(page, "mcp")
    press(page, "New server")
    fill(page, {"Name": "Far", "Kind": "Remote server", "Token": "hush-token"})
    press(page, "Add header")
    fill(page, {"Name of header 1": "x-key", "Value of header 1": "hush-header"})
    assert "hush" not in page.evaluate("JSON.stringify([sessionStorage, localStorage, location.href])")
    page.reload()
    expect(field(page, "Name")).to_have_value("Far")
    expect(field(page, "Token")).to_have_value("")


def test_a_reload_keeps_a_typed_message(page):
    page.get_by_label("Message").fill("Half a question")
    page.reload()
    expect(page.get_by_label("Message")).to_have_value("Half a question")


def test_deleting_a_record_does_not_ask_about_its_unsaved_changes(page, embedded):
    agent = embedded.agent()
    go(page, f"agents/{agent}")
    fill(page, {"System prompt": "Be brief."})
    confirm(page, f"Delete {agent}")
    expect(row(page, "Built in")).to_have_count(3)


def test_a_stored_secret_has_no_text_to_edit_and_is_replaced_whole(page, embedded, tmp_path):
    with RemoteServer(tmp_path) as far:
        headers = {"x-replaced": "old", "x-kept": "kept"}
        add(embedded, remote(f"{far.url}/mcp", id="far", authToken="old", headers=headers))
        go(page, "mcp?edit=far")
        expect(page.get_by_text("Stored", exact=True)).to_have_count(3)
        expect(page.locator("input[type=password]")).to_have_count(0)
        for name, typed in {"Token": "new-token", "x-replaced": "new-header", "x-kept": ""}.items():
            press(page, f"Replace {name}")
            expect(page.locator("input:focus")).to_have_value("")
            page.keyboard.type(typed)
        submit(page, {})
        ok(rpc(embedded, "far", "tools/list"))
        sent = far.last_headers()
        assert (sent["authorization"], sent["x-replaced"], sent["x-kept"]) == ("Bearer new-token", "new-header", "kept")


def test_a_new_entrys_id_comes_from_its_name_and_a_stored_ones_stays(page, embedded):
    agent = new_assistant(embedded, faqs=[{"id": "open", "question": "Open", "answer": "From nine."}])
    go(page, f"agents/{agent}/faqs")
    for question in ("Open?", "营业时间"):
        press(page, "Add FAQ")
        fill(page, {"Question": question, "Answer": "Yes."})
    press(page, "Open From nine.")
    fill(page, {"Question": "Opening hours"})
    save(page)
    faqs = ok(embedded.api.get(f"/agents/{agent}"))["agent"]["assistant"]["faqs"]
    assert [faq["id"] for faq in faqs] == ["open", "open-2", "faq"]


@pytest.mark.parametrize(
    ("typed", "said"), [("", "Fill this in"), ("a b", "Use only letters, digits"), ("general", "This id is taken")]
)
def test_a_mistake_is_said_beside_its_field_with_no_path_or_pattern(page, typed, said):
    go(page, "agents")
    press(page, "New agent")
    fill(page, {"Name": "Guide"})
    expect(field(page, "Id")).to_have_value("guide")
    fill(page, {"Id": typed})
    press(page, "Create")
    expect_problem(field(page, "Id"), re.compile(said))
    expect(page.get_by_role("alert")).to_have_text("Check the marked fields.")


def test_a_confirmation_lists_what_goes_with_a_thing(page):
    expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    page.evaluate("""async () => {
      const { confirmed } = await import("/console/lib/ui.js");
      confirmed("Delete it?", "For good.", "Delete", { lists: { "Used by": ["<b>Shop</b>"], "Goes too": [] } });
    }""")
    expect(page.get_by_role("dialog").get_by_role("region")).to_have_text(["Used by<b>Shop</b>"])
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()

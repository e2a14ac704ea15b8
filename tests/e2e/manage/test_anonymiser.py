import re

from playwright.sync_api import expect

from tests.support.chat import log, open_thread
from tests.support.console import expect_problem, field, fill, go, portrait, press, row, save, submit
from tests.support.personal_data import ALL, SETTING
from tests.support.server import ok


def switch(page):
    return page.get_by_role("checkbox", name="Anonymise")


def test_an_agent_is_switched_on_given_terms_and_switched_off(page, embedded):
    agent = embedded.agent()

    def saved():
        save(page)
        return ok(embedded.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"].get("anonymize")

    go(page, f"agents/{agent}")
    switch(page).check()
    assert saved() is True
    fill(page, {"Names and words to mask": "Quill, Zoë\n\nProject Heron\n", "Countries of local phone numbers": "UK"})
    press(page, "Save")
    expect_problem(field(page, "Countries of local phone numbers"), re.compile("such as GB"))
    portrait(page, "agent-anonymiser")
    fill(page, {"Countries of local phone numbers": ""})
    assert saved() == {"terms": ["Quill, Zoë", "Project Heron"]}

    switch(page).uncheck()
    switch(page).check()
    expect(field(page, "Names and words to mask")).to_have_value("Quill, Zoë\nProject Heron")
    fill(page, {"Names and words to mask": ""})
    assert saved() == {}
    expect(switch(page)).to_be_checked()
    switch(page).uncheck()
    assert saved() is None


def test_a_knowledge_base_is_made_to_anonymise(page, embedded):
    go(page, "knowledge")
    press(page, "New knowledge base")
    switch(page).check()
    submit(page, {"Name": "Customers", "Names and words to mask": "Heron"}, "Create")
    assert ok(embedded.api.get("/knowledge/bases"))["bases"][0]["anonymize"] == {"terms": ["Heron"]}


def test_a_thread_shows_its_values_and_lists_their_placeholders(page, embedded):
    agent = embedded.agent(anonymize=SETTING)
    thread = open_thread(page, embedded, ALL, agentId=agent)
    expect(log(page)).to_contain_text(f"echo: {ALL}")
    embedded.ask("new@example.org", agentId=agent, threadId=thread)
    portrait(page, "chat-anonymised")
    press(page, "7 values masked")
    expect(row(page, "[IBAN_1]")).to_contain_text("An IBAN")
    expect(page.get_by_role("dialog")).not_to_contain_text("does not anonymise")
    portrait(page, "chat-placeholders")

    ok(embedded.api.patch(f"/threads/{thread}", json={"modeId": "general"}))
    expect(page.get_by_role("dialog")).to_contain_text("does not anonymise")

from playwright.sync_api import expect

from tests.support.assistants import REFUND, Visitor, message, new_assistant
from tests.support.console import field, fill, go, portrait, press, save, submit, tab
from tests.support.server import ok


def block_of(client, agent):
    return ok(client.api.get(f"/agents/{agent}"))["agent"]["assistant"]


def test_missed_questions_become_an_faq_and_a_flows_example(page, embedded):
    agent = new_assistant(embedded, public=True, flows=[REFUND], defaultActions=[message("Default.")])
    visitor = Visitor(embedded, agent)
    for text in ("Do you sell gift vouchers?", "do you sell a gift voucher", "I want my <b>money</b> back"):
        visitor.rate(visitor.say(text), "down", comment="That was no <i>answer</i>")
    go(page, f"agents/{agent}/insights")
    groups = page.get_by_role("article")
    expect(groups).to_contain_text(["Asked 2 times", "I want my <b>money</b> back"])
    portrait(page, "insights")

    press(groups.first, "Make an FAQ")
    submit(page, {"Answer": "Yes, from €10."}, "Add")
    expect(groups).to_have_count(1)
    press(groups.first, "Add to a flow")
    submit(page, {"Flow": "Money matters"}, "Add")

    expect(page.get_by_text("Nothing was missed")).to_be_visible()
    assert visitor.say("do you sell a gift voucher")["content"] == "Yes, from €10."
    assert block_of(embedded, agent)["flows"][0]["examples"] == ["I want my <b>money</b> back"]


def test_an_answer_is_rated_in_the_chat(page, embedded):
    run = embedded.ask("hello")
    go(page, f"chat/{run['threadId']}")
    press(page, "Not helpful")
    fill(page, {"What was wrong?": "Too short"})
    press(page, "Send comment")
    expect(field(page, "What was wrong?")).to_have_count(0)
    expect(page.get_by_role("button", name="Not helpful")).to_have_attribute("aria-pressed", "true")
    assert embedded.run(run["runId"])["feedback"] == {"rating": "down", "comment": "Too short"}


def test_a_save_shows_its_warnings(page, embedded):
    go(page, f"agents/{new_assistant(embedded, flows=[REFUND | {'keywords': []}])}")
    fill(page, {"Name": "Shop"})
    save(page)
    expect(page.get_by_role("region", name="Warnings")).to_contain_text("The flow 'refund' can never fire")


def test_a_text_is_edited_in_each_of_its_languages(page, embedded):
    faq = {"id": "hours", "question": {"en": "When?", "it": "Quando?"}, "answer": "At 9."}
    agent = new_assistant(embedded, greeting={"en": "Hello", "it": "Ciao"}, faqs=[faq])
    go(page, f"agents/{agent}/public")
    fill(page, {"Greeting (Italian)": "Salve"})
    tab(page, "FAQs")
    page.get_by_role("button", name="When?").click()
    fill(page, {"Translate: Answer": "German"})
    fill(page, {"Answer (German)": "Um 9."})
    portrait(page, "translations")
    save(page)
    saved = block_of(embedded, agent)
    assert saved["greeting"] == {"en": "Hello", "it": "Salve"}
    assert saved["faqs"][0] == faq | {"answer": {"en": "At 9.", "de": "Um 9."}, "keywords": [], "examples": []}

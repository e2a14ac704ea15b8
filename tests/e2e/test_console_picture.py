"""The scene in docs/console.png. The model is scripted, and the tools are real."""

from playwright.sync_api import expect

from tests.support.browser import console, say, screenshot
from tests.support.knowledge import add_all, new_base
from tests.support.server import ok
from tests.support.vendors import Call, Say

QUESTION = "What can I claim for three nights in Lisbon, meals included?"
ANSWER = """You can claim up to **€645** for the trip.

| | Limit | Days | Total |
|---|--:|--:|--:|
| Hotel | €145 | 3 | €435 |
| Meals | €52.50 | 4 | €210 |

Meals count on both travel days [source: Travel policy.md]. Send your receipts within 30 days \
[source: Expenses.md]."""
DOCUMENTS = {
    "Travel policy.md": "In Lisbon the hotel limit is €145 a night. Meals are €52.50 a day, travel days included.",
    "Expenses.md": "Send hotel and meals receipts within 30 days.",
}
EARLIER = ["Welcome pack for new starters", "Compare the two office leases", "Summarise the March board report"]


def test_an_agent_with_knowledge_names_its_sources_and_shows_its_steps(browser, own_server, model):
    server = own_server()
    base = new_base(server)
    add_all(server, base, DOCUMENTS)
    settings = {"knowledgeBaseIds": [base], "enabledTools": {"calculator": True}}
    agent = {"id": "handbook", "branding": {"name": "Handbook"}, "defaultSettings": settings}
    ok(server.api.post("/agents", json=agent), 201)
    for title in EARLIER:
        ok(server.api.post("/threads", json={"title": title}), 201)
    search = Call("search_knowledge", {"query": "Lisbon hotel and meals limits"})
    add_up = Call("calculator", {"expression": "3 * 145 + 4 * 52.50"})
    model.script(
        QUESTION,
        Say(calls=[search], thinking="The limits will be in the travel policy."),
        Say(calls=[add_up], thinking="Three nights make four days of meals."),
        Say(ANSWER, thinking="Show the sum, and the deadline for receipts."),
    )
    with console(browser, server, viewport={"width": 1280, "height": 720}) as page:
        page.get_by_label("Agent", exact=True).select_option("handbook")
        expect(page.get_by_role("heading", name="Handbook")).to_be_visible()
        say(page, QUESTION)
        expect(page.locator("cite")).to_have_text(list(DOCUMENTS))
        expect(page.get_by_role("list", name="Sources").get_by_role("listitem")).to_have_text(list(DOCUMENTS))
        page.get_by_text("Thinking").click()
        steps = page.get_by_role("list", name="Steps").locator("strong")
        expect(steps).to_have_text(["Model", "search_knowledge", "Model", "calculator", "Model"])
        page.mouse.move(0, 0)
        screenshot(page, "chat")
        page.emulate_media(color_scheme="dark")
        steps.nth(3).click()
        expect(page.get_by_text('"value": 645')).to_be_visible()
        screenshot(page, "chat-dark")

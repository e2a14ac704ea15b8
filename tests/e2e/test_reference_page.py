from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import PHONE, open_page, screenshot
from tests.support.server import ok


def test_the_reference_draws_every_route_and_finds_one_by_its_fields(browser, embedded):
    paths = ok(embedded.api.get("/openapi.json"))["paths"]
    operations = [one for methods in paths.values() for method, one in methods.items() if method != "options"]
    routes = sum(one["tags"] != ["console"] for one in operations)
    with open_page(browser, f"{embedded.url}/reference#runsCreateRun") as page:
        expect(page.get_by_text(f"curl -X POST '{embedded.url}/v1/runs'")).to_contain_text('"agentId"')
        page.get_by_role("button", name="Show fields of input").click()
        expect(page.get_by_text("tabContext")).to_be_visible()
        screenshot(page, "reference")
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        expect(page.get_by_role("button", name="Copy command")).to_have_count(routes)

        page.get_by_label("Search the API").fill("post OUTPUTSCHEMA")
        expect(page.locator("summary code")).to_have_text(["/v1/runs"])
        page.set_viewport_size(PHONE["viewport"])
        page.emulate_media(color_scheme="dark")
        screenshot(page, "reference-phone")
        assert_accessible(page)
        page.get_by_label("Search the API").fill("no such thing anywhere")
        expect(page.get_by_text("No route matches")).to_be_visible()

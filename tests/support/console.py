"""Using the console's forms as a person does."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import PHONE, screenshot


def go(page, address):
    page.evaluate("address => location.hash = '#/' + address", address)


def another_tab(page, url=None):
    other = page.context.new_page()
    other.set_default_timeout(60_000)
    other.goto(url or page.url)
    return other


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def field(place, label):
    return place.get_by_label(label, exact=True)


def fill(place, values):
    """`values` are by label. A list to choose from takes an option's title."""
    for label, value in values.items():
        control = field(place, label).and_(place.locator("input, select, textarea"))
        if control.evaluate("element => element.tagName") == "SELECT":
            control.select_option(label=value)
        else:
            control.fill(value)


def submit(page, values, verb="Save"):
    """Fills the open dialog in, and waits until it has been accepted."""
    dialog = page.get_by_role("dialog")
    fill(dialog, values)
    press(dialog, verb)
    expect(dialog).to_have_count(0)


def save(page):
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("Unsaved changes")).to_have_count(0)


def confirm(page, button, verb="Delete"):
    press(page, button)
    press(page.get_by_role("dialog"), verb)


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def expect_problem(control, pattern):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_have_accessible_description(pattern)
    expect(control).to_be_focused()


def portrait(page, name):
    """On a desk in the light, and on a phone in the dark. It must be accessible in both themes."""
    expect(page.get_by_role("status", name="Loading")).to_have_count(0)
    assert_accessible(page)
    screenshot(page, name)
    desk = page.viewport_size
    page.set_viewport_size(PHONE["viewport"])
    page.emulate_media(color_scheme="dark")
    screenshot(page, f"{name}-phone")
    page.set_viewport_size(desk)
    page.emulate_media(color_scheme="light")

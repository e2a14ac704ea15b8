import pytest

from tests.support.browser import console


@pytest.fixture
def page(browser, embedded):
    """The console, in the test's own profile."""
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"]) as page:
        yield page

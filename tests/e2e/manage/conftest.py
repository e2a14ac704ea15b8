import pytest

from tests.support.browser import console


@pytest.fixture
def page(browser, embedded):
    """The console, in the test's own profile."""
    profile = {"X-Profile-Id": embedded.api.headers["X-Profile-Id"]}
    with console(browser, embedded, extra_http_headers=profile) as page:
        yield page

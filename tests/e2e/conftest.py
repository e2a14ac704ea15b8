import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop while it is open, so it must close before another module's async tests."""
    with chromium() as browser:
        yield browser

import pytest

from tests.support.browser import chromium

SLOWEST_FILES = [
    "test_deploy.py",
    "test_chaos.py",
    "test_postgres.py",
    "test_schemathesis.py",
    "test_install.py",
    "test_bundle.py",
]


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that the others fill their waits and no worker is left alone at the end."""
    places = {name: place for place, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop while it is open, so it must close before another module's async tests."""
    with chromium() as browser:
        yield browser

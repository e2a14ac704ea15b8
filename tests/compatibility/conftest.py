import pytest

from tests.support.server import ROOT


@pytest.fixture(scope="session")
def plugin_environment():
    return {"SKERRY_PLUGINS": "tests.compatibility.plugin", "PYTHONPATH": str(ROOT)}

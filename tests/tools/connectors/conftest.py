import pytest

from tests.support.oauth import OAuthVendors
from tests.support.server import Server


@pytest.fixture(scope="session")
def connected_server(model, tmp_path_factory):
    with OAuthVendors() as vendors:
        with Server(tmp_path_factory.mktemp("connectors"), model.environment() | vendors.environment()) as server:
            yield server, vendors
        assert "Traceback" not in server.log(), server.log()


@pytest.fixture
def vendors(connected_server):
    connected_server[1].reset()
    return connected_server[1]


@pytest.fixture
def client(connected_server):
    client = connected_server[0].new_profile()
    yield client
    client.disconnect()

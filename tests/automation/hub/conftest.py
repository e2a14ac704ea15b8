import pytest

from tests.support.hub_packages import publish
from tests.support.server import Server


@pytest.fixture(scope="package")
def hub_server(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("hub")
    with Server(folder, model.environment() | {"SKERRY_HUB_URL": str(folder / "hub")}) as server:
        yield server
    assert "Traceback" not in server.log()


@pytest.fixture
def hub(hub_server):
    """The server's hub, which has the kit's first version."""
    publish(folder := hub_server.folder / "hub")
    return folder


@pytest.fixture
def owner(hub_server, hub):
    client = hub_server.new_profile()
    yield client
    client.disconnect()

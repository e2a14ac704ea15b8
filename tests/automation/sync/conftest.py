import pytest

from tests.support import plugin
from tests.support.server import Server


@pytest.fixture(scope="package")
def peers(model, tmp_path_factory):
    """Two more installations."""
    env = model.environment() | plugin.ENVIRONMENT
    with (
        Server(tmp_path_factory.mktemp("second"), env) as second,
        Server(tmp_path_factory.mktemp("third"), env) as third,
    ):
        yield second, third
    assert "fault in the server" not in second.log() + third.log()


@pytest.fixture
def other(peers):
    client = peers[0].new_profile()
    yield client
    client.disconnect()


@pytest.fixture
def third(peers):
    client = peers[1].new_profile()
    yield client
    client.disconnect()

import pytest

from tests.support.mcp_servers import RemoteServer
from tests.support.receiver import Receiver


@pytest.fixture(scope="session")
def far(tmp_path_factory):
    with RemoteServer(tmp_path_factory.mktemp("far")) as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver

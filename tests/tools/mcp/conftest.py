import pytest

from tests.support.mcp_servers import RemoteServer


@pytest.fixture(scope="session")
def far(tmp_path_factory):
    with RemoteServer(tmp_path_factory.mktemp("far")) as server:
        yield server

import os
import tempfile

import pytest

from chalicelib.platform.settings import Settings
from skerry.local.backends import open_backend
from tests.support import plugin
from tests.support.environment import DOWNLOAD_VARIABLES, clean_environment
from tests.support.postgres import Postgres
from tests.support.receiver import Receiver
from tests.support.server import Server, unique
from tests.support.site import Site
from tests.support.vendors import ModelServer


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Run the tests that try each backend, on PostgreSQL alone."
    )


def pytest_generate_tests(metafunc):
    if "each_backend" in metafunc.fixturenames:
        metafunc.parametrize("each_backend", ["postgres"] if metafunc.config.option.postgres else ["embedded", "moto"])


def pytest_collection_modifyitems(config, items):
    if config.option.postgres:
        items[:] = [item for item in items if "each_backend" in item.fixturenames]


def pytest_configure(config):
    """No key or endpoint of this machine reaches a test."""
    kept = {
        name: value for name, value in os.environ.items() if name in DOWNLOAD_VARIABLES or name.startswith("PYTEST")
    }
    home = tempfile.TemporaryDirectory(prefix="skerry-home-")
    config.add_cleanup(home.cleanup)
    environment = clean_environment(home.name, **kept)
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
async def platform(tmp_path):
    async with open_backend("embedded", tmp_path / "platform", Settings()) as backend:
        yield backend.platform


@pytest.fixture(scope="session")
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def marker():
    """Put it in a message, to script the model's replies to that message and find its requests."""
    return unique("marker")


@pytest.fixture(scope="session")
def postgres():
    """It syncs nothing, for speed: no test that shares it crashes the machine."""
    with Postgres(fsync="off") as postgres:
        yield postgres


@pytest.fixture(scope="session")
def shared_servers(request, model, tmp_path_factory):
    """Gives the one server of a backend. It must get through every test with no fault in its log."""
    servers = {}
    postgres = request.getfixturevalue("postgres") if request.config.option.postgres else None

    def shared(backend):
        if backend not in servers:
            folder = tmp_path_factory.mktemp(backend)
            database = postgres.new_database() if backend == "postgres" else {}
            servers[backend] = Server(folder, model.environment() | plugin.ENVIRONMENT | database, backend).start()
        return servers[backend]

    yield shared
    for server in servers.values():
        server.stop()
    for server in servers.values():
        assert "fault in the server" not in server.log() and "A handler failed" not in server.log(), server.log()


@pytest.fixture
def skerry(each_backend, shared_servers):
    """A client with a profile of its own, on each backend in turn."""
    client = shared_servers(each_backend).new_profile()
    yield client
    client.disconnect()


@pytest.fixture
def embedded(shared_servers):
    """The same, for what does not depend on the backend."""
    client = shared_servers("embedded").new_profile()
    yield client
    client.disconnect()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def own_server(model, tmp_path):
    """Starts servers that a test may kill or configure."""
    servers = []

    def start(env=None, **options):
        folder = tmp_path / f"server{len(servers)}"
        servers.append(Server(folder, model.environment() | plugin.ENVIRONMENT | (env or {}), **options))
        return servers[-1].start()

    yield start
    for server in servers:
        server.stop()

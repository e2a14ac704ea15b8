import pytest

from chalicelib.platform.settings import Settings
from skerry.local.backends import open_stores


@pytest.fixture
async def stores(request, each_backend, tmp_path):
    variables = request.getfixturevalue("postgres").new_database() if each_backend == "postgres" else {}
    with open_stores(each_backend, tmp_path, Settings(environ=variables)) as stores:
        yield stores


@pytest.fixture
def table(stores):
    return stores.table


@pytest.fixture
def blobs(stores):
    return stores.blobs

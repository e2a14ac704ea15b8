import pytest

from chalicelib.platform.settings import Settings
from skerry.local.backends import open_stores


@pytest.fixture(params=["embedded", "moto"])
async def stores(request, tmp_path):
    with open_stores(request.param, tmp_path, Settings(environ={})) as stores:
        yield stores


@pytest.fixture
def table(stores):
    return stores.table


@pytest.fixture
def blobs(stores):
    return stores.blobs

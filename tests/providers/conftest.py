from dataclasses import dataclass, replace

import pytest

from chalicelib.platform.settings import Settings
from chalicelib.providers import retries
from chalicelib.providers.local_model import LocalEndpoint
from chalicelib.providers.models import Models
from skerry.local.backends import open_backend
from tests.support.vendors import ModelServer, key_of


@dataclass
class ScriptedLocalModel:
    base_url: str
    model_id: str = "tiny"
    context_length: int = 8192
    starts: int = 0
    calls_tools: bool = True

    async def endpoint(self):
        self.starts += 1
        return LocalEndpoint(self.base_url, key_of("builtin"), self.model_id, self.context_length)


@pytest.fixture(autouse=True)
def _short_back_off(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def vendors():
    """A server of the test's own, so that it can count every request."""
    with ModelServer() as server:
        yield server


@pytest.fixture
def local_model(vendors):
    return ScriptedLocalModel(vendors.url("builtin"))


@pytest.fixture
async def store(tmp_path):
    async with open_backend("embedded", tmp_path / "data", Settings(environ={})) as backend:
        yield backend.platform


@pytest.fixture
async def models_with(store):
    """Makes `Models` that see only the given variables. They share one store, as restarts of a server do."""
    made = []

    def make(environ, local=None):
        settings = Settings(environ=environ, model=environ.get("SKERRY_MODEL"))
        made.append(Models(replace(store, settings=settings), local))
        return made[-1]

    yield make
    for models in made:
        await models.aclose()


@pytest.fixture
def models(models_with, vendors, local_model):
    return models_with(vendors.environment(), local_model)

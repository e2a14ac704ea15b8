import pytest

from chalicelib.platform.settings import Settings
from skerry.local.builtin import BuiltinModel
from skerry.local.builtin.convert import convert
from tests.support.environment import clean_environment
from tests.support.hub import Hub, tiny_model


@pytest.fixture
def hub():
    with Hub() as hub:
        yield hub


@pytest.fixture
def published(tmp_path):
    folder = tmp_path / "published"
    folder.mkdir()
    for name, data in tiny_model().items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def tiny_gguf(published, tmp_path):
    convert(published, tmp_path / "My Tiny.gguf")
    return tmp_path / "My Tiny.gguf"


@pytest.fixture
def environment(hub, tmp_path):
    return clean_environment(tmp_path, HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0")


@pytest.fixture
def said():
    return []


@pytest.fixture
async def builtin(environment, said):
    models = []

    def make(name="", **variables):
        environ = environment | {"SKERRY_BUILTIN_MODEL": str(name)} | variables
        models.append(BuiltinModel(Settings(environ=environ), said.append))
        return models[-1]

    yield make
    for model in models:
        await model.aclose()

"""Keys and base URLs, from variables and from the app."""

import pytest

from chalicelib.platform.errors import Invalid, NotFound
from chalicelib.providers.info import ProviderChange
from chalicelib.providers.messages import ModelError
from chalicelib.resources.server_settings import KEY
from tests.support.vendors import ModelServer, key_of
from tests.support.vendors.conversation import ask

COMPATIBLE = "openai-compatible"


@pytest.fixture
def elsewhere():
    with ModelServer() as server:
        yield server


async def save(models, provider, **fields):
    return await models.save_provider(provider, ProviderChange.model_validate(fields))


async def test_a_saved_key_wins_over_the_variable_and_is_stored_sealed(models_with, vendors, store):
    models = models_with(vendors.environment() | {"SKERRY_OPENAI_API_KEY": "stale"})

    info = await save(models, "openai", apiKey=f" {key_of('openai')}\n")

    assert (await models.complete(ask("openai/scripted", "go"))).message.text == "echo: go"
    assert key_of("openai").encode() not in (await store.table.get(KEY)).value + info.encode()

    await save(models, "openai", apiKey=None)
    with pytest.raises(ModelError, match="Check SKERRY_OPENAI_API_KEY"):
        await models.complete(ask("openai/scripted", "go"))


async def test_a_variables_key_is_not_sent_to_another_origin_saved_in_the_app(models, elsewhere):
    assert not (await save(models, COMPATIBLE, baseUrl=elsewhere.url(COMPATIBLE))).has_api_key
    assert not (await save(models, "openai", baseUrl=elsewhere.url("openai"))).configured

    await models.complete(ask(None, "go"))
    with pytest.raises(ModelError, match="a key saved in the app"):
        await models.complete(ask("openai/scripted", "go"))

    [seen] = elsewhere.everything()
    assert "authorization" not in seen.headers


async def test_a_variables_key_still_serves_another_path_of_its_own_origin(models, vendors):
    assert (await save(models, "openai", baseUrl=vendors.url("openai") + "/other/")).has_api_key


async def test_a_saved_key_goes_when_the_origin_changes_and_only_then(models_with, vendors, elsewhere):
    models = models_with({})
    await save(models, COMPATIBLE, apiKey="first")

    assert (await save(models, COMPATIBLE, baseUrl=vendors.url(COMPATIBLE))).has_api_key
    assert (await save(models, COMPATIBLE, baseUrl=vendors.url("ollama"))).has_api_key
    assert (await save(models, COMPATIBLE)).base_url == vendors.url("ollama")
    assert not (await save(models, COMPATIBLE, baseUrl=elsewhere.url(COMPATIBLE))).has_api_key
    assert (await save(models, COMPATIBLE, baseUrl=vendors.url(COMPATIBLE), apiKey="second")).has_api_key
    assert not (await save(models, COMPATIBLE, baseUrl=None)).has_api_key


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("apiKey", key) for key in ("", "two words", "line\r\nbreak", "ключ", "\ud800", "x" * 5000)),
        *(("baseUrl", url) for url in ("", "localhost:1", "ftp://localhost", "http://", "http://localhost:99999")),
        *(("baseUrl", url) for url in ("http://a:b@localhost", "http://localhost?key=1", "http://local\0host")),
        *(("baseUrl", url) for url in ("http://[::1", "http://localhost/\ud800", "http://[fe80::1]")),
    ],
)
async def test_a_bad_key_or_url_is_refused_and_nothing_is_stored(models, store, field, value):
    fields = {
        "api_key": "fine",
        "base_url": "http://127.0.0.1:1",
        "api_key" if field == "apiKey" else "base_url": value,
    }

    with pytest.raises(Invalid, match=field):
        await models.save_provider("openai", ProviderChange.model_construct(**fields))

    assert await store.table.get(KEY) is None


async def test_only_a_known_remote_provider_can_be_saved(models):
    with pytest.raises(NotFound, match="anthropic"):
        await save(models, "acme", apiKey="key")
    with pytest.raises(Invalid):
        await save(models, "builtin", apiKey="key")


async def test_cloudflares_address_is_made_from_the_account_id(models_with):
    async def cloudflare(**environ):
        return next(info for info in await models_with(environ).providers() if info.type == "cloudflare")

    whole = await cloudflare(CLOUDFLARE_API_TOKEN="token", CLOUDFLARE_ACCOUNT_ID="abc")

    assert (whole.configured, whole.base_url) == (True, "https://api.cloudflare.com/client/v4/accounts/abc/ai/v1")
    assert not (await cloudflare(CLOUDFLARE_API_TOKEN="token")).configured

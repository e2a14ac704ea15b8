"""The default model, catalogues and embeddings."""

import pytest

from chalicelib.platform.errors import NotFound, Unavailable
from chalicelib.providers.messages import ModelError
from chalicelib.providers.models import check_model_name
from chalicelib.resources.server_settings import change_settings
from tests.support.environment import free_port
from tests.support.vendors import PROVIDERS, Fail, key_of
from tests.support.vendors.conversation import ask
from tests.support.vendors.listings import MODELS, vector


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        ({}, "builtin/default"),
        ({"OPENAI_API_KEY": " ", "CLOUDFLARE_API_TOKEN": "for something else"}, "builtin/default"),
        ({"GEMINI_API_KEY": "key"}, "google/gemini-flash-latest"),
        ({"GEMINI_API_KEY": "key", "ANTHROPIC_API_KEY": "key"}, "anthropic/claude-sonnet-5-6"),
        ({"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "id", "AWS_BEARER_TOKEN_BEDROCK": "key"}, "builtin/default"),
        ({"AZURE_OPENAI_API_KEY": "key", "AZURE_OPENAI_ENDPOINT": "https://acme.invalid"}, "builtin/default"),
        ({"GEMINI_API_KEY": "key", "SKERRY_MODEL": "builtin"}, "builtin/default"),
    ],
)
async def test_the_default_model_follows_the_variables(models_with, local_model, environ, expected):
    assert await models_with(environ, local_model).default_model() == expected
    assert local_model.starts == 0


async def test_a_saved_default_wins_over_the_variable(models, store):
    await change_settings(store.table, lambda settings: settings.model_copy(update={"default_model": "poe/saved"}))

    assert (await models.complete(ask(None, "go"))).model == "poe/saved"


async def test_a_named_keyless_provider_gives_its_first_model_and_is_asked_once(models_with, vendors):
    models = models_with({"SKERRY_OLLAMA_BASE_URL": vendors.url("ollama") + "/"})

    assert await models.default_model() == (await models.complete(ask(None, "go"))).model == "ollama/scripted"
    assert [seen.protocol for seen in vendors.everything()] == ["models", "chat"]


async def test_with_no_model_at_all_the_error_says_what_to_set(models_with):
    with pytest.raises(ModelError, match="ANTHROPIC_API_KEY"):
        await models_with({}).default_model()


async def test_the_built_in_model_answers_under_its_real_name_and_no_other(models):
    assert (await models.complete(ask("builtin/default", "go"))).model == "builtin/tiny"
    with pytest.raises(ModelError, match="The built-in model is tiny"):
        await models.complete(ask("builtin/huge", "go"))


@pytest.mark.parametrize("name", ["", "gpt-5.5", "acme/model", "openai", "openai/", "openai/ x", "openai/a\0"])
def test_a_malformed_model_name_is_explained(name):
    with pytest.raises(ValueError, match=r"type/id|must follow"):
        check_model_name(name)


async def test_a_name_is_split_at_its_first_slash(models, vendors):
    await models.complete(ask("cloudflare/@cf/meta/llama", "go"))

    [seen] = vendors.requests()
    assert (seen.model, seen.headers["cf-aig-gateway-id"]) == ("@cf/meta/llama", "default")


@pytest.mark.parametrize("provider", sorted(set(PROVIDERS) - {"perplexity", "cloudflare", "bedrock"}))
async def test_a_catalogue_is_whole(models, provider):
    assert [(model.provider, model.id) for model in await models.catalogue(provider)] == [
        (provider, name) for name in MODELS
    ]


@pytest.mark.parametrize("provider", ["anthropic", "openrouter"])
async def test_a_catalogue_has_names_and_context_lengths_where_the_vendor_gives_them(models, provider):
    first, *_ = await models.catalogue(provider)

    assert (first.display_name, first.context_length) == ("Scripted", 200_000)


async def test_anthropics_list_is_asked_for_with_its_own_headers(models, vendors):
    await models.catalogue("anthropic")

    sent = [
        [seen.headers.get(name) for name in ("x-api-key", "anthropic-version", "authorization")]
        for seen in vendors.everything()
    ]
    assert sent == [[key_of("anthropic"), "2023-06-01", None]] * 2


async def test_vendors_with_no_list_are_not_asked_for_one(models, vendors):
    assert "perplexity/sonar" in [model.id for model in await models.catalogue("perplexity")]
    assert await models.catalogue("cloudflare") == vendors.everything() == []


async def test_a_catalogue_needs_a_known_and_configured_provider(models_with):
    with pytest.raises(NotFound):
        await models_with({}).catalogue("acme")
    for provider, variable in [("perplexity", "PERPLEXITY_API_KEY"), ("ollama", "SKERRY_OLLAMA_BASE_URL")]:
        with pytest.raises(Unavailable, match=f"Set {variable}"):
            await models_with({}).catalogue(provider)


async def test_all_models_lists_what_answers_and_warns_of_the_rest(models_with, vendors, local_model):
    environ = {
        "SKERRY_OLLAMA_BASE_URL": vendors.url("ollama"),
        "SKERRY_MLX_BASE_URL": f"http://127.0.0.1:{free_port()}",
    }
    models = models_with(environ, local_model)

    listing = await models.all_models()

    assert {model.provider for model in listing.models} == {"ollama", "builtin"}
    warnings = dict(warning.split(": ", 1) for warning in listing.warnings)
    assert set(warnings) == set(PROVIDERS) - {"ollama"}
    assert "cannot be reached" in warnings["mlx"]
    assert [info.type for info in await models.providers() if info.configured] == ["ollama", "mlx", "builtin"]


async def test_embeddings_come_back_in_order_over_many_batches(models):
    texts = ["", *(f"text {number}" for number in range(250))]

    assert await models.embed("openai/embedding", texts) == [vector(text) for text in texts]
    assert await models.embed("openai/embedding", []) == []


async def test_embeddings_are_retried_and_checked(models, vendors):
    vendors.script("text", Fail(429), {"data": [{"embedding": [1]}]})

    assert await models.embed("ollama/embedding", ["text"]) == [[1]]
    with pytest.raises(ModelError, match="one vector for each text"):
        await models.embed("ollama/embedding", ["text", "text"])
    with pytest.raises(ModelError, match="Anthropic has no embeddings"):
        await models.embed("anthropic/embedding", ["text"])

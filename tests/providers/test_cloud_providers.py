"""What Amazon Bedrock and Azure OpenAI add to the protocols that they share with Anthropic and OpenAI."""

import os

import pytest
from anthropic._cloud_clients.aws._auth import _get_session

from chalicelib.providers.accounts import find_account
from chalicelib.providers.info import ProviderChange
from chalicelib.providers.messages import ModelError
from chalicelib.providers.vendors import VENDORS
from chalicelib.resources.server_settings import read_settings
from tests.support.environment import clean_environment
from tests.support.vendors import Fail, Raw, Say, bedrock, key_of
from tests.support.vendors.conversation import ask

CLAUDE = "bedrock/global.anthropic.claude-sonnet-5-5"


@pytest.fixture(autouse=True)
def _dummy_aws_credentials(monkeypatch, tmp_path):
    """boto3 reads the process's environment, and the SDK remembers what it found."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    for name, value in clean_environment(tmp_path, AWS_SESSION_TOKEN="session-secret").items():
        monkeypatch.setenv(name, value)
    _get_session.cache_clear()


@pytest.fixture
def signing(models_with, vendors):
    return models_with({"SKERRY_BEDROCK_BASE_URL": vendors.url("bedrock"), "AWS_REGION": bedrock.REGION})


async def failure_of(models, name):
    with pytest.raises(ModelError) as caught:
        await models.complete(ask(name, "go"))
    return caught.value


async def is_configured(models, provider):
    return next(info.configured for info in await models.providers() if info.type == provider)


@pytest.mark.parametrize(
    "model_id",
    [
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-5-5",
    ],
)
async def test_bedrock_is_called_with_a_signature_and_no_ambient_key(signing, vendors, monkeypatch, model_id):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "ambient")

    reply = await signing.complete(ask(f"bedrock/{model_id}", "grüß dich"))

    [seen] = vendors.requests()
    assert (reply.message.text, seen.model) == ("echo: grüß dich", model_id)
    assert seen.headers["x-amz-security-token"] == "session-secret"


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
async def test_wrong_aws_credentials_are_named_and_not_quoted(signing, monkeypatch, variable):
    monkeypatch.setenv(variable, "wrong")

    error = await failure_of(signing, CLAUDE)

    assert error.code == "provider_bad_key"
    assert str(error).endswith("did not accept the credentials. Check the AWS role or profile.")


@pytest.mark.parametrize("profile", [None, "missing"])
async def test_missing_aws_credentials_are_named(signing, vendors, monkeypatch, profile):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    if profile:
        monkeypatch.setenv("AWS_PROFILE", profile)

    error = await failure_of(signing, CLAUDE)

    assert (error.code, vendors.everything()) == ("provider_not_configured", [])
    assert "AWS_PROFILE" in str(error)


def exception(name, message):
    return Raw([{"exception": name, "message": message}], content_type=bedrock.CONTENT_TYPE)


@pytest.mark.parametrize(
    ("turn", "code"),
    [
        (Fail(403, "User is not authorized to perform: bedrock:InvokeModelWithResponseStream"), "provider_forbidden"),
        (Fail(400, "The provided model identifier is invalid."), "model_not_found"),
        (Fail(400, "Invocation of model ID x with on-demand throughput isn't supported."), "model_not_found"),
        (Fail(400, "Input is too long for requested model."), "context_too_long"),
        (Fail(429, "Too many tokens, please wait before trying again."), "provider_rate_limited"),
        (exception("throttlingException", "Too many requests"), "provider_rate_limited"),
        (exception("validationException", "Something new"), "provider_rejected"),
        (exception("modelStreamErrorException", "Try again"), "provider_unavailable"),
    ],
)
async def test_each_of_bedrocks_errors_has_its_code(signing, vendors, turn, code):
    vendors.script("go", turn)

    error = await failure_of(signing, CLAUDE)

    assert error.code == code
    assert "It said: " in str(error)


@pytest.mark.parametrize("ending", [b"", b"\0\0\0\0"], ids=["cut", "wrong checksum"])
async def test_a_damaged_frame_from_bedrock_is_tried_again(signing, vendors, ending):
    finish = bedrock.frame({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})
    vendors.script("go", Raw([finish[:-4] + ending], content_type=bedrock.CONTENT_TYPE), Say("whole"))

    assert (await signing.complete(ask(CLAUDE, "go"))).message.text == "whole"


async def test_a_model_id_that_cannot_be_a_path_is_refused_before_any_request(signing, vendors):
    assert ((await failure_of(signing, "bedrock/..")).code, vendors.everything()) == ("provider_rejected", [])


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        ({"AWS_REGION": "eu-west-1"}, False),
        ({"AWS_REGION": "eu-west-1", "SKERRY_MODEL": CLAUDE}, True),
        ({"AWS_DEFAULT_REGION": "eu-west-1", "SKERRY_MODEL": CLAUDE}, True),
        ({"SKERRY_MODEL": CLAUDE}, False),
    ],
)
async def test_bedrock_is_configured_once_it_is_named_and_has_a_region(models_with, environ, expected):
    assert await is_configured(models_with(environ), "bedrock") is expected


async def test_a_named_bedrock_gives_a_default_and_a_list_without_being_asked(signing, vendors):
    assert await signing.default_model() == CLAUDE
    assert CLAUDE in [f"bedrock/{model.id}" for model in await signing.catalogue("bedrock")]
    assert vendors.everything() == []


@pytest.mark.parametrize(
    "host",
    ["bedrock-runtime.eu-west-3", "bedrock-runtime-fips.eu-west-3", "vpce-0a1-b2.bedrock-runtime.eu-west-3.vpce"],
)
async def test_the_region_of_a_saved_bedrock_address_is_the_one_signed_for(signing, store, host):
    await signing.save_provider("bedrock", ProviderChange(base_url=f"https://{host}.amazonaws.com"))

    account = find_account(VENDORS["bedrock"], store, await read_settings(store.table))

    assert account.usable().aws_region == "eu-west-3"


async def test_aws_credentials_are_not_sent_to_another_origin_saved_in_the_app(models_with, vendors):
    models = models_with({"AWS_REGION": bedrock.REGION})
    await models.save_provider("bedrock", ProviderChange(base_url=vendors.url("bedrock")))

    error = await failure_of(models, CLAUDE)

    assert (error.code, vendors.everything()) == ("provider_not_configured", [])


@pytest.mark.parametrize("ending", ["", "/", "/openai/v1/"])
async def test_azure_takes_its_endpoint_and_key_from_its_usual_variables(models_with, vendors, ending):
    environ = {"AZURE_OPENAI_ENDPOINT": vendors.url("azure") + ending, "AZURE_OPENAI_API_KEY": key_of("azure")}

    assert (await models_with(environ).complete(ask("azure/my-deployment", "go"))).message.text == "echo: go"


@pytest.mark.parametrize("endpoint", ["", "acme.openai.azure.com"])
async def test_azures_missing_or_malformed_endpoint_is_named(models_with, endpoint):
    error = await failure_of(models_with({"AZURE_OPENAI_ENDPOINT": endpoint, "AZURE_OPENAI_API_KEY": "key"}), "azure/a")

    assert error.code == "provider_not_configured"
    assert "AZURE_OPENAI_ENDPOINT" in str(error)


async def test_azure_gives_embeddings(models):
    assert len(await models.embed("azure/embedding", ["one", "two"])) == 2

"""A stage's secret and table, on moto. Its stacks are stood in for: `tests/e2e/test_deploy.py` has real ones."""

import asyncio
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from chalicelib.platform.aws import deployed
from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.platform.settings import Settings
from chalicelib.resources.credentials import rotate
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.records import RunInput, RunSpec
from skerry.infra import commands, stage
from skerry.local.aws.moto import connect_to_moto
from skerry.local.aws.provision import provisioned_stores
from tests.support.server import unique
from tests.support.starting import submit


@pytest.fixture
async def aws(monkeypatch, tmp_path):
    """A stage whose functions are destroyed and whose data is kept."""
    name, secret = unique("s"), StageSecret()
    manager = connect_to_moto("secretsmanager")
    version = manager.create_secret(Name=f"skerry/{name}", SecretString=secret.revealed())["VersionId"]
    outputs = [{"OutputKey": key, "OutputValue": name} for key in ("Table", "Bucket", "CodeBucket")]
    stacks = {f"skerrydata-{name}": {"Outputs": outputs}}
    session = SimpleNamespace(client=connect_to_moto, region_name="us-east-1")
    (bundle := tmp_path / "bundle.zip").touch()

    def apply(stack, template, parameters):
        stacks.setdefault(stack.name, {"Outputs": [{"OutputKey": "EndpointURL", "OutputValue": "https://localhost"}]})
        return stack.outputs()

    def deploy(*arguments):
        commands.register(cli := typer.Typer())
        return CliRunner().invoke(cli, ["deploy", "--stage", name, *arguments], catch_exceptions=False).stdout

    monkeypatch.setattr(stage, "boto3", SimpleNamespace(Session=lambda region_name: session))
    monkeypatch.setattr(stage, "write_package", lambda *_: bundle)
    monkeypatch.setattr(stage.Stack, "find", lambda stack: stacks.get(stack.name))
    monkeypatch.setattr(stage.Stack, "apply", apply)
    monkeypatch.setattr(deployed, "connect_to_aws", connect_to_moto)
    with provisioned_stores(name, connect_to_moto, "") as stores:
        yield SimpleNamespace(
            deploy=deploy,
            platform=Platform(Settings(), stores.table, stores.blobs, stores.queue, secret),
            delete_secret=lambda **how: manager.delete_secret(SecretId=f"skerry/{name}", **how),
            start_function=lambda: deployed._read_secret(f"skerry/{name}", version),
        )


def test_show_prints_the_token_that_a_rotation_made(aws):
    token = asyncio.run(rotate(aws.platform, "api_token"))
    assert aws.deploy("--show", "token").strip() == token


@pytest.mark.parametrize(("for_good", "way_forward"), [(False, "restore-secret"), (True, "--new-secrets")])
def test_a_deleted_secret_stops_the_deploy_and_the_functions(aws, for_good, way_forward):
    aws.delete_secret(ForceDeleteWithoutRecovery=for_good)
    with pytest.raises(SkerryError, match=way_forward):
        aws.deploy()
    with pytest.raises(SkerryError, match="secret is deleted"):
        aws.start_function()


def test_new_secrets_are_made_when_they_are_asked_for(aws):
    aws.delete_secret(ForceDeleteWithoutRecovery=True)
    aws.deploy("--new-secrets")
    assert aws.deploy("--show", "token").strip() != aws.platform.secrets.api_token.get_secret_value()


def test_a_deploy_after_a_restore_says_what_it_skipped(aws):
    run = asyncio.run(submit(Scope(aws.platform, "default"), RunSpec(input=RunInput(message="go"))))
    assert f"{run.run_id} was cancelled" in aws.deploy("--restored")


def test_nothing_is_skipped_under_running_functions(aws):
    aws.deploy()
    with pytest.raises(SkerryError, match="is running"):
        aws.deploy("--restored")

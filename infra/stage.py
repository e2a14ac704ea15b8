"""One deployment in an AWS account: a secret, a stack of data and a stack that runs."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError
from pydantic import SecretStr

from chalicelib.platform.aws.blobs import S3Blobs
from chalicelib.platform.aws.spread import SpreadTable
from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.platform.aws.table import DynamoTable
from chalicelib.platform.errors import Conflict, Invalid, NotFound, SkerryError
from chalicelib.platform.format import open_format
from chalicelib.platform.ports import LAMBDA, Platform
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.spill import SpillingTable
from chalicelib.resources.base import now
from chalicelib.resources.credentials import Credential, read_secret
from chalicelib.wiring import assemble
from chalicelib.wiring.restoring import skip_repeats

from .bundle import build_bundle
from .commands import stage_name
from .data_template import data_template
from .plugins import BundledPlugins
from .stack import Stack, template_body
from .template import template

Say = Callable[[str], None]

TEMPLATE_KEY = "template.json"


class StoredSecret(NamedTuple):
    value: StageSecret
    arn: str
    version: str


class NoQueue:
    """Work that is staged from outside the stage waits in the due index for the stage's own tick."""

    async def send(self, body: str) -> None: ...


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except NoRegionError:
        raise Invalid("No region is set. Give --region, or set AWS_DEFAULT_REGION.") from None
    except NoCredentialsError:
        raise Invalid("No AWS credentials were found. Set AWS_PROFILE, or run `aws configure`.") from None
    except (Boto3Error, BotoCoreError, ClientError, OSError) as error:
        raise SkerryError(str(error)) from error


def write_package(out: Path, plugins: BundledPlugins, say: Say, adapter_layer: str | None = None) -> Path:
    """Writes the two templates and the zip, and returns the zip's path."""
    out.mkdir(parents=True, exist_ok=True)
    (out / "data.json").write_text(json.dumps(data_template(), indent=2))
    (out / "template.json").write_text(json.dumps(template(adapter_layer), indent=2))
    return build_bundle(out, plugins, say)


class Stage:
    def __init__(self, name: str, region: str | None, say: Say) -> None:
        session = boto3.Session(region_name=region)
        cloudformation = session.client("cloudformation")
        self.region, self._say, self._secret_name = session.region_name, say, f"skerry/{name}"
        self._s3, self._dynamodb = session.client("s3"), session.client("dynamodb")
        self._secrets = session.client("secretsmanager")
        # The names begin differently, so that no stage's can be taken for another's.
        self._app = Stack(cloudformation, f"skerry-{name}", say)
        self._data = Stack(cloudformation, f"skerrydata-{name}", say)

    def secret(self) -> StoredSecret | None:
        try:
            found = self._secrets.get_secret_value(SecretId=self._secret_name)
        except self._secrets.exceptions.ResourceNotFoundException:
            return None
        except self._secrets.exceptions.InvalidRequestException:
            if "DeletedDate" not in self._secrets.describe_secret(SecretId=self._secret_name):
                raise
            raise Conflict(
                f"The secret {self._secret_name} is scheduled for deletion, and saved credentials need its key. Run "
                f"`aws secretsmanager restore-secret --secret-id {self._secret_name} --region {self.region}`."
            ) from None
        return StoredSecret(StageSecret.read(found["SecretString"]), found["ARN"], found["VersionId"])

    def secret_unless_new(self) -> StoredSecret | None:
        """None only for a stage with no data, where a new key makes nothing unreadable."""
        if (secret := self.secret()) is None and self._data.outputs():
            raise NotFound(
                f"The secret {self._secret_name} is gone, but the stage has data. Deploy once with --new-secrets and "
                "your --env-file: you get a new token, and must enter saved keys again."
            )
        return secret

    def credential(self, name: Credential) -> str:
        """The one that is valid now, which after a rotation is in the table."""
        if platform := self._platform():
            return asyncio.run(read_secret(platform, name))
        raise NotFound(f"There is no stack {self._data.name} in {self.region}.")

    def skip_repeats(self) -> list[str]:
        """For a table that was put back to an earlier time."""
        self._require_stopped("restore")
        if (platform := self._platform()) is None:
            raise NotFound(f"There is no stack {self._data.name} in {self.region}.")

        async def skip() -> list[str]:
            platform.table, platform.settings.plugins = await open_format(platform.table), ""
            return await skip_repeats(assemble(platform), now())

        return asyncio.run(skip())

    def stopped_storage(self, *, create: bool) -> tuple[SpreadTable, S3Blobs]:
        self._require_stopped("migrate")
        data = self._data.apply(data_template(), {}) if create else self._data.outputs()
        if not data:
            raise NotFound(f"There is no stack {self._data.name} in {self.region}.")
        return self._storage(data)

    def create_secret(self, secret: StageSecret) -> StoredSecret:
        made = self._secrets.create_secret(Name=self._secret_name, SecretString=secret.revealed())
        return StoredSecret(secret, made["ARN"], made["VersionId"])

    def url(self) -> str:
        if url := self._app.outputs().get("EndpointURL"):
            return url.rstrip("/")
        raise NotFound(f"There is no stack {self._app.name} in {self.region}.")

    def deploy(self, bundle: Path, variables: dict[str, str], adapter_layer: str | None = None) -> None:
        secret = self._save_secret(variables)
        self._say(f"Stack {self._data.name} in {self.region}:")
        data = self._data.apply(data_template(), {})
        with bundle.open("rb") as file:
            key = f"{hashlib.file_digest(file, 'sha256').hexdigest()}.zip"
        if key not in self._keys(data["CodeBucket"]):
            self._say("Uploading the bundle.")
            self._s3.upload_file(str(bundle), data["CodeBucket"], key)
        self._say(f"Stack {self._app.name} in {self.region}:")
        parameters = data | {"CodeKey": key, "Secret": secret.arn, "SecretVersion": secret.version}
        self._s3.put_object(Bucket=data["CodeBucket"], Key=TEMPLATE_KEY, Body=template_body(template(adapter_layer)))
        self._app.apply(f"{self._s3.meta.endpoint_url}/{data['CodeBucket']}/{TEMPLATE_KEY}", parameters)
        self._empty(data["CodeBucket"], but=key)

    def destroy(self, *, with_data: bool) -> None:
        if not (self._app.find() or self._data.find() or self.secret()):
            raise NotFound(f"There is no stack {self._app.name} in {self.region}.")
        self._app.delete()
        if not with_data:
            return
        if data := self._data.outputs():
            self._empty(data["CodeBucket"])
            # The stack keeps these two when it goes. They go first, while it still says their names.
            with suppress(self._s3.exceptions.NoSuchBucket):
                self._empty(data["Bucket"])
                self._s3.delete_bucket(Bucket=data["Bucket"])
            with suppress(self._dynamodb.exceptions.ResourceNotFoundException):
                self._dynamodb.delete_table(TableName=data["Table"])
        self._data.delete()
        with suppress(self._secrets.exceptions.ResourceNotFoundException):
            self._secrets.delete_secret(SecretId=self._secret_name, ForceDeleteWithoutRecovery=True)

    def _save_secret(self, variables: dict[str, str]) -> StoredSecret:
        """The encryption key is made once and never changes: what users stored is sealed with it."""
        old = self.secret()
        chosen = {name: variables.get(f"SKERRY_{name.upper()}") for name in ("api_token", "relay_secret")}
        changes = {name: SecretStr(value) for name, value in chosen.items() if value}
        new = (old.value if old else StageSecret()).model_copy(update={**changes, "variables": variables})
        if old is None:
            return self.create_secret(new)
        if old.value.revealed() == new.revealed():
            return old
        put = self._secrets.put_secret_value(SecretId=old.arn, SecretString=new.revealed())
        return StoredSecret(new, old.arn, put["VersionId"])

    def _platform(self) -> Platform | None:
        """The stage's storage, reached with the operator's credentials."""
        secret, data = self.secret_unless_new(), self._data.outputs()
        if not (secret and data):
            return None
        table, blobs = self._storage(data)
        return Platform(secret.value.settings({}), SpillingTable(table, blobs), blobs, NoQueue(), secret.value, LAMBDA)

    def _storage(self, data: dict[str, str]) -> tuple[SpreadTable, S3Blobs]:
        table = SpreadTable(DynamoTable(data["Table"], lambda _: self._dynamodb))
        return table, S3Blobs(data["Bucket"], lambda _: self._s3)

    def _require_stopped(self, verb: str) -> None:
        if self._app.find():
            raise Conflict(f"The stack {self._app.name} is running. Stop it with `skerry destroy` before you {verb}.")

    def _keys(self, bucket: str) -> Iterator[str]:
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket):
            yield from (entry["Key"] for entry in page.get("Contents", []))

    def _empty(self, bucket: str, but: str | None = None) -> None:
        keys = [key for key in self._keys(bucket) if key != but]
        for start in range(0, len(keys), 1000):
            self._s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in keys[start:][:1000]]})


class StageSecrets:
    """The stage's secret, as `skerry migrate` reads and writes it."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    async def read(self) -> Secrets | None:
        return stored.value if (stored := self._stage.secret()) else None

    async def create(self, secrets: Secrets) -> None:
        if self._stage.secret() is None:
            self._stage.create_secret(StageSecret.model_validate(secrets.revealed_values()))


@contextmanager
def stopped_stage(
    name: str, region: str | None, say: Say, *, create: bool
) -> Iterator[tuple[SpreadTable, S3Blobs, StageSecrets]]:
    with plain_errors():
        stage = Stage(stage_name(name), region, say)
        yield *stage.stopped_storage(create=create), StageSecrets(stage)

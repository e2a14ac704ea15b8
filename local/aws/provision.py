"""Creates in an emulator what the template creates on AWS."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Final

import boto3
import botocore.session
from botocore.config import Config

from chalicelib.platform.aws.blobs import S3Blobs
from chalicelib.platform.aws.queue import SqsQueue
from chalicelib.platform.aws.schema import TABLE_PROPERTIES, TIME_TO_LIVE
from chalicelib.platform.aws.service import Connect, client_config
from chalicelib.platform.aws.spread import SpreadTable
from chalicelib.platform.aws.table import DynamoTable

from ..storage.stores import Stores
from .poller import Poller

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_sqs import SQSClient

REGION: Final = "us-east-1"

_IN_PLACE_OF_THE_MACHINES: Final = {
    "config_file": os.devnull,
    "credentials_file": os.devnull,
    "ignore_configured_endpoint_urls": True,
    "defaults_mode": "standard",  # `auto` would call the instance metadata service
}


def emulator_session() -> boto3.Session:
    """With dummy keys, and with none of the machine's own AWS keys, profiles or endpoints."""
    session = botocore.session.Session(session_vars={"profile": (None, None, None, None)})
    for name, value in _IN_PLACE_OF_THE_MACHINES.items():
        session.set_config_variable(name, value)
    return boto3.Session("test", "test", region_name=REGION, botocore_session=session)


def emulator_config() -> Config:
    return client_config().merge(Config(s3={"addressing_style": "path"}))


@contextmanager
def provisioned_stores(name: str, connect: Connect, note: str) -> Iterator[Stores]:
    """The adapters on the table, bucket and queue called `name`, each created if it is missing."""
    _ensure_table(connect("dynamodb"), name)
    _ensure_bucket(connect("s3"), name)
    url = _ensure_queue(connect("sqs"), name)
    with closing(Poller(url, connect)) as poller:
        table = SpreadTable(DynamoTable(name, connect))
        yield Stores(table, S3Blobs(name, connect), SqsQueue(url, connect), poller.receive, note)


def _ensure_table(client: DynamoDBClient, name: str) -> None:
    created = False
    with suppress(client.exceptions.ResourceInUseException):
        client.create_table(TableName=name, **TABLE_PROPERTIES)
        created = True
    client.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 1, "MaxAttempts": 30})
    if created:
        client.update_time_to_live(TableName=name, TimeToLiveSpecification=TIME_TO_LIVE)


def _ensure_bucket(client: S3Client, name: str) -> None:
    with suppress(client.exceptions.BucketAlreadyOwnedByYou):
        client.create_bucket(Bucket=name)


def _ensure_queue(client: SQSClient, name: str) -> str:
    return client.create_queue(QueueName=name)["QueueUrl"]

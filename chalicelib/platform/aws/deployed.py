"""The platform inside Lambda, from the variables that the stack sets."""

from __future__ import annotations

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from chalicelib.platform.aws.blobs import S3Blobs, S3Presigner
from chalicelib.platform.aws.queue import SqsQueue
from chalicelib.platform.aws.service import Service, connect_to_aws
from chalicelib.platform.aws.spread import SpreadTable
from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.platform.aws.table import DynamoTable
from chalicelib.platform.errors import Unavailable
from chalicelib.platform.format import open_format
from chalicelib.platform.ports import LAMBDA, Platform
from chalicelib.platform.spill import SpillingTable

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient

BUNDLE = Path(__file__).parents[3]
LONGEST_INVOCATION_SECONDS, ROLLOUT_SECONDS = 900, 900
"""After a deploy, the code before it may run on for so long."""


def deployed_platform() -> Platform:
    os.environ.setdefault("MONTY_BIN", str(BUNDLE / "bin" / "monty"))  # it looks in a venv, and Lambda has none
    bucket = os.environ["SKERRY_BUCKET"]
    blobs, queue = S3Blobs(bucket), SqsQueue(os.environ["SKERRY_QUEUE_URL"])
    overlap_seconds = LONGEST_INVOCATION_SECONDS + ROLLOUT_SECONDS
    table = SpillingTable(SpreadTable(DynamoTable(os.environ["SKERRY_TABLE"]), overlap_seconds), blobs)
    with ThreadPoolExecutor() as threads:  # this thread's event loop may be running
        opened = threads.submit(asyncio.run, open_format(table, overlap_seconds))
        secret = _read_secret(os.environ["SKERRY_SECRET_ID"], os.environ["SKERRY_SECRET_VERSION"])
    settings = secret.settings(dict(os.environ))
    return Platform(settings, opened.result(), blobs, queue, secret, LAMBDA, presigner=S3Presigner(bucket))


def _read_secret(secret_id: str, version: str) -> StageSecret:
    """Not the latest version: a deploy writes that before it brings the code that goes with it, and may roll back."""
    manager: Service[SecretsManagerClient] = Service("secretsmanager", connect_to_aws)

    def read(client: SecretsManagerClient) -> str:
        try:
            return client.get_secret_value(SecretId=secret_id, VersionId=version)["SecretString"]
        except (client.exceptions.ResourceNotFoundException, client.exceptions.InvalidRequestException):
            raise Unavailable("The stage's secret is deleted. Run `skerry deploy`, which says what to do.") from None

    return StageSecret.read(manager.call_blocking(read))

"""The platform inside Lambda, from the variables that the stack sets."""

import os

from chalicelib.platform.aws.blobs import S3Blobs
from chalicelib.platform.aws.queue import SqsQueue
from chalicelib.platform.aws.table import DynamoTable
from chalicelib.platform.ports import LAMBDA, Platform
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.settings import Settings
from chalicelib.platform.spill import SpillingTable


def deployed_platform() -> Platform:
    blobs = S3Blobs(os.environ["SKERRY_BUCKET"])
    table = SpillingTable(DynamoTable(os.environ["SKERRY_TABLE"]), blobs)
    secrets = Secrets.model_validate({name: os.environ[f"SKERRY_{name.upper()}"] for name in Secrets.model_fields})
    return Platform(Settings(), table, blobs, SqsQueue(os.environ["SKERRY_QUEUE_URL"]), secrets, LAMBDA)

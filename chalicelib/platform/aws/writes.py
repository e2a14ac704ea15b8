"""One try at a DynamoDB write, and what a refusal of it means."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from chalicelib.platform.aws.items import write_arguments
from chalicelib.platform.table import Check, Delete, Key, Put, Write

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

_ACTIONS: Final = {Put: "Put", Delete: "Delete", Check: "ConditionCheck"}
_FAILED: Final = "ConditionalCheckFailed"
# botocore retries none of these when they are the reasons for a cancelled transaction.
_PASSING: Final = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


class Rejected(NamedTuple):
    failed: list[Key]
    """The items that were not as expected. Empty if the write only met another or was throttled."""
    resent: bool
    """botocore sent the request more than once, so what refused it may be its own first copy."""


def try_write(client: DynamoDBClient, table_name: str, writes: Sequence[Write]) -> Rejected | None:
    try:
        _send(client, table_name, writes)
    except client.exceptions.ClientError as error:
        response: Any = error.response
        reasons = [reason.get("Code") for reason in response.get("CancellationReasons", [])]
        reasons = reasons or [response["Error"]["Code"].removesuffix("Exception")]
        resent = response["ResponseMetadata"].get("RetryAttempts", 0) > 0
        if _PASSING.intersection(reasons):
            return Rejected([], resent)
        if _FAILED in reasons:
            return Rejected([w.key for w, reason in zip(writes, reasons, strict=True) if reason == _FAILED], resent)
        raise
    return None


def _send(client: DynamoDBClient, table_name: str, writes: Sequence[Write]) -> None:
    now = time.time()
    match writes:
        case [Put() as put]:  # a transaction costs twice as much
            client.put_item(**write_arguments(table_name, put, now))
        case [Delete() as delete]:
            client.delete_item(**write_arguments(table_name, delete, now))
        case _:
            actions: list[Any] = [{_ACTIONS[type(w)]: write_arguments(table_name, w, now)} for w in writes]
            client.transact_write_items(TransactItems=actions)

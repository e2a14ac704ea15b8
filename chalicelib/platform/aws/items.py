"""Items, writes and counters as DynamoDB spells them, and what its refusal of a write means."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from chalicelib.platform.aws.schema import EXPIRES_AT, PARTITION, PURGE_AT, SORT, TALLY, VALUE, VERSION
from chalicelib.platform.table import ABSENT, ANY, Check, Delete, Item, Key, Put, Tally, Write

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Attributes = Mapping[str, Any]

_IS_ABSENT: Final = f"attribute_not_exists({PARTITION}) OR {EXPIRES_AT} <= :now"
_HAS_VERSION: Final = f"{VERSION} = :version AND (attribute_not_exists({EXPIRES_AT}) OR {EXPIRES_AT} > :now)"

_ACTIONS: Final = {Put: "Put", Delete: "Delete", Check: "ConditionCheck"}
_FAILED: Final = "ConditionalCheckFailed"
# botocore retries none of these when they are the reasons for a cancelled transaction.
_PASSING: Final = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}

_ADD: Final = (
    f"SET {EXPIRES_AT} = if_not_exists({EXPIRES_AT}, :expires), {PURGE_AT} = if_not_exists({PURGE_AT}, :purge) "
    f"ADD {TALLY} :amount"
)


def number(value: float) -> dict[str, str]:
    return {"N": repr(value)}


def key_attributes(key: Key) -> dict[str, Any]:
    return {PARTITION: {"S": key.partition}, SORT: {"S": key.sort}}


def expiry_attributes(expires_at: float | None) -> dict[str, Any]:
    return {} if expires_at is None else {EXPIRES_AT: number(expires_at), PURGE_AT: number(math.ceil(expires_at))}


def live_item(stored: Attributes | None, now: float) -> Item | None:
    if not stored or (EXPIRES_AT in stored and float(stored[EXPIRES_AT]["N"]) <= now):
        return None
    return Item(Key(stored[PARTITION]["S"], stored[SORT]["S"]), stored[VALUE]["B"], stored[VERSION]["S"])


def write_arguments(table_name: str, write: Write, now: float) -> dict[str, Any]:
    """A write alone and a write in a transaction take the same arguments."""
    key = key_attributes(write.key)
    if isinstance(write, Put):
        item = key | {VALUE: {"B": write.value}, VERSION: {"S": write.version}} | expiry_attributes(write.expires_at)
        return {"TableName": table_name, "Item": item} | _condition(write.expect, now)
    return {"TableName": table_name, "Key": key} | _condition(write.expect, now)


def _condition(expect: str, now: float) -> dict[str, Any]:
    if expect == ANY:
        return {}
    values = {":now": number(now)}
    if expect == ABSENT:
        return {"ConditionExpression": _IS_ABSENT, "ExpressionAttributeValues": values}
    return {"ConditionExpression": _HAS_VERSION, "ExpressionAttributeValues": values | {":version": {"S": expect}}}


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


def add_to_counter(client: DynamoDBClient, table_name: str, key: Key, amount: int, expires_at: float) -> Tally:
    """A counter keeps the expiry that it began with. The hash keeps it apart from the item of the same key."""
    where = key_attributes(Key("counter#" + hashlib.sha256(key.partition.encode()).hexdigest(), key.sort))
    expiry = expiry_attributes(expires_at)
    values = {":amount": number(amount), ":expires": expiry[EXPIRES_AT], ":purge": expiry[PURGE_AT]}
    while True:
        now = {":now": number(time.time())}
        with suppress(client.exceptions.ConditionalCheckFailedException):
            updated = client.update_item(
                TableName=table_name,
                Key=where,
                UpdateExpression=_ADD,
                ConditionExpression=f"attribute_not_exists({EXPIRES_AT}) OR {EXPIRES_AT} > :now",
                ExpressionAttributeValues={**values, **now},
                ReturnValues="ALL_NEW",
            )
            return Tally(int(updated["Attributes"][TALLY]["N"]), float(updated["Attributes"][EXPIRES_AT]["N"]))
        # Of the callers that find it expired, only one may remove it: a second would remove its successor.
        with suppress(client.exceptions.ConditionalCheckFailedException):
            client.delete_item(
                TableName=table_name,
                Key=where,
                ConditionExpression=f"{EXPIRES_AT} <= :now",
                ExpressionAttributeValues={**now},
            )

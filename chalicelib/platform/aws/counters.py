"""Counters as DynamoDB items."""

from __future__ import annotations

import hashlib
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from chalicelib.platform.aws.items import expiry_attributes, key_attributes, number
from chalicelib.platform.aws.schema import EXPIRES_AT, PURGE_AT, TALLY
from chalicelib.platform.table import Key, Tally

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

_ADD: Final = (
    f"SET {EXPIRES_AT} = if_not_exists({EXPIRES_AT}, :expires), {PURGE_AT} = if_not_exists({PURGE_AT}, :purge) "
    f"ADD {TALLY} :amount"
)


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

"""Items and conditions as DynamoDB spells them."""

import math
from collections.abc import Mapping
from typing import Any, Final

from chalicelib.platform.aws.schema import EXPIRES_AT, PARTITION, PURGE_AT, SORT, VALUE, VERSION
from chalicelib.platform.table import ABSENT, ANY, Item, Key, Put, Write

Attributes = Mapping[str, Any]

_IS_ABSENT: Final = f"attribute_not_exists({PARTITION}) OR {EXPIRES_AT} <= :now"
_HAS_VERSION: Final = f"{VERSION} = :version AND (attribute_not_exists({EXPIRES_AT}) OR {EXPIRES_AT} > :now)"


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

"""The DynamoDB table's shape. CreateTable, UpdateTimeToLive and CloudFormation all take these as they are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, Literal, TypedDict

if TYPE_CHECKING:
    from mypy_boto3_dynamodb.type_defs import (
        AttributeDefinitionTypeDef,
        KeySchemaElementTypeDef,
        TimeToLiveSpecificationTypeDef,
    )

# None is a reserved word, so expressions can name them directly.
PARTITION: Final = "pk"
SORT: Final = "sk"
VALUE: Final = "body"
VERSION: Final = "ver"
TALLY: Final = "tally"
EXPIRES_AT: Final = "expires_at"
"""The exact time, which reads and conditions go by."""
PURGE_AT: Final = "purge_at"
"""The same in whole seconds, for DynamoDB's own deletion, which may come days later."""


class TableProperties(TypedDict):
    KeySchema: list[KeySchemaElementTypeDef]
    AttributeDefinitions: list[AttributeDefinitionTypeDef]
    BillingMode: Literal["PAY_PER_REQUEST"]


TABLE_PROPERTIES: Final[TableProperties] = {
    "KeySchema": [{"AttributeName": PARTITION, "KeyType": "HASH"}, {"AttributeName": SORT, "KeyType": "RANGE"}],
    "AttributeDefinitions": [
        {"AttributeName": PARTITION, "AttributeType": "S"},
        {"AttributeName": SORT, "AttributeType": "S"},
    ],
    "BillingMode": "PAY_PER_REQUEST",
}

TIME_TO_LIVE: Final[TimeToLiveSpecificationTypeDef] = {"AttributeName": PURGE_AT, "Enabled": True}

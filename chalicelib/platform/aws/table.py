"""The table port on DynamoDB."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from chalicelib.platform.aws.items import Attributes, add_to_counter, key_attributes, live_item, number, try_write
from chalicelib.platform.aws.schema import EXPIRES_AT, PARTITION, SORT, VERSION
from chalicelib.platform.aws.service import Connect, Service, connect_to_aws
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.limits import check_key, check_transaction, is_storable, sort_range
from chalicelib.platform.table import ANY, Check, ConditionFailed, Item, Key, Put, Tally, Write, version_of

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

WRITE_TRIES: Final = 12
FIRST_PAUSE_SECONDS: Final = 0.01
LONGEST_PAUSE_SECONDS: Final = 0.5
_LONGEST_PAGE: Final = 100_000


class DynamoTable:
    def __init__(self, name: str, connect: Connect = connect_to_aws) -> None:
        self._name = name
        self._dynamodb: Service[DynamoDBClient] = Service("dynamodb", connect)

    async def get(self, key: Key) -> Item | None:
        if not is_storable(key):
            return None
        reply = await self._dynamodb.call(
            lambda client: client.get_item(TableName=self._name, Key=key_attributes(key), ConsistentRead=True)
        )
        return live_item(reply.get("Item"), time.time())

    async def query(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        before: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Item]:
        bounds = sort_range(partition, prefix, after, before)
        if bounds is None or (limit is not None and limit <= 0):
            return []
        page_size = limit and limit + (after is not None) + (before is not None)

        def read(client: DynamoDBClient) -> list[Item]:
            items = self._live_items(client, partition, bounds, descending, page_size)
            return list(islice((item for item in items if item.key.sort not in (after, before)), limit))

        return await self._dynamodb.call(read)

    async def partitions(self, prefix: str) -> set[str]:
        rows = self._scan(
            f"begins_with({PARTITION}, :prefix)", {":prefix": {"S": prefix}}, ProjectionExpression=PARTITION
        )
        return {stored[PARTITION]["S"] async for stored in rows}

    async def scan(self) -> AsyncIterator[Put]:
        async for stored in self._scan(f"attribute_exists({VERSION})", {}):  # which no counter has
            expires_at = float(stored[EXPIRES_AT]["N"]) if EXPIRES_AT in stored else None
            if item := live_item(stored, time.time()):
                yield Put(item.key, item.value, expires_at=expires_at, version=item.version)

    async def _scan(self, condition: str, values: dict[str, Any], **options: Any) -> AsyncIterator[Attributes]:
        while True:
            page = await self._dynamodb.call(
                lambda client: client.scan(
                    TableName=self._name,
                    FilterExpression=f"{condition} AND (attribute_not_exists({EXPIRES_AT}) OR {EXPIRES_AT} > :now)",
                    ExpressionAttributeValues=values | {":now": number(time.time())},
                    ConsistentRead=True,
                    **options,
                )
            )
            for stored in page["Items"]:
                yield stored
            if "LastEvaluatedKey" not in page:
                return
            options["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    async def transact(self, *writes: Write) -> None:
        check_transaction(writes)
        actions = [write for write in writes if not (isinstance(write, Check) and write.expect == ANY)]
        if not actions:
            return
        resent = False
        for tries in range(WRITE_TRIES):
            refusal = await self._dynamodb.call(lambda client: try_write(client, self._name, actions))
            if refusal is None:
                return
            resent = resent or refusal.resent
            if refusal.failed and resent:
                await self._confirm_written(actions)
                return
            if refusal.failed:
                raise ConditionFailed(refusal.failed)
            await asyncio.sleep(random.uniform(0, min(FIRST_PAUSE_SECONDS * 2**tries, LONGEST_PAUSE_SECONDS)))
        raise StorageUnavailable("DynamoDB is too busy to take this write. Try again.")

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        check_key(key)
        return await self._dynamodb.call(lambda client: add_to_counter(client, self._name, key, amount, expires_at))

    def _live_items(
        self, client: DynamoDBClient, partition: str, bounds: tuple[str, str], descending: bool, page_size: int | None
    ) -> Iterator[Item]:
        """A page ends at 1 MB and may hold only expired items, so only DynamoDB can say which is the last."""
        least, greatest = bounds
        paging: dict[str, Any] = {}
        while True:
            if page_size:
                paging["Limit"] = min(page_size, _LONGEST_PAGE)
                page_size *= 4  # days' worth of expired items may lie ahead
            page = client.query(
                TableName=self._name,
                KeyConditionExpression=f"{PARTITION} = :partition AND {SORT} BETWEEN :least AND :greatest",
                ExpressionAttributeValues={
                    ":partition": {"S": partition},
                    ":least": {"S": least},
                    ":greatest": {"S": greatest},
                },
                ScanIndexForward=not descending,
                ConsistentRead=True,
                **paging,
            )
            now = time.time()
            yield from filter(None, (live_item(stored, now) for stored in page["Items"]))
            if "LastEvaluatedKey" not in page:
                return
            paging["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    async def _confirm_written(self, writes: Sequence[Write]) -> None:
        """Versions are random, so one of ours in the table proves that the whole transaction happened.

        Nothing proves the opposite: another writer may have replaced ours already, and a delete leaves no trace.
        """
        for write in writes:
            if isinstance(write, Put) and version_of(await self.get(write.key)) == write.version:
                return
        raise StorageUnavailable("DynamoDB's reply was lost, so a write may or may not have happened.")

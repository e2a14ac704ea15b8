"""The boto3 adapters over HTTP, with nothing to make their calls take turns."""

import asyncio
import time

import pytest

from chalicelib.platform.aws.schema import PURGE_AT
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import ABSENT, Key, Put, until_settled
from skerry.local.aws.localstack import RESOURCE_NAME, connect_to
from skerry.local.backends import open_backend
from tests.support.ministack import running_ministack
from tests.support.table_races import TableRaces

pytestmark = pytest.mark.timeout(600)  # the first test installs ministack


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with running_ministack(tmp_path_factory.mktemp("ministack")) as endpoint:
        yield endpoint


@pytest.fixture
def settings(endpoint):
    return Settings(environ={"AWS_ENDPOINT_URL": endpoint})


@pytest.fixture
async def backend(settings, tmp_path):
    async with open_backend("localstack", tmp_path, settings) as backend:
        yield backend


@pytest.fixture
def table(backend):
    return backend.platform.table


class TestRaces(TableRaces):
    pass


async def test_data_outlives_a_restart(backend, endpoint, settings, tmp_path):
    key, large = Key("restart", "é"), bytes(range(256)) * 4000
    await backend.platform.table.transact(Put(key, large))
    async with open_backend("localstack", tmp_path, settings) as again:
        assert [item.value for item in await again.platform.table.query("restart")] == [large]
    assert endpoint in again.note


async def test_the_table_is_created_with_its_expiry(backend, endpoint):
    described = connect_to(endpoint)("dynamodb").describe_time_to_live(TableName=RESOURCE_NAME)
    assert described["TimeToLiveDescription"] == {"TimeToLiveStatus": "ENABLED", "AttributeName": PURGE_AT}


async def test_a_query_pages_past_a_megabyte_and_past_expired_items(table):
    await table.transact(*(Put(Key("pages", f"a{n}"), b"", expires_at=time.time() - 1) for n in range(50)))
    await table.transact(*(Put(Key("pages", f"b{n:02}"), b"x" * 30_000) for n in range(80)))
    assert len(await table.query("pages")) == 80
    assert [item.key.sort for item in await table.query("pages", limit=2)] == ["b00", "b01"]
    assert [item.key.sort for item in await table.query("pages", before="b02", descending=True)] == ["b01", "b00"]
    await table.transact(Put(Key("pages", "a0"), b"", ABSENT))


async def test_racing_writers_of_a_large_value_lose_nothing_and_leave_one_blob(table, endpoint):
    key, s3 = Key("large", "a"), connect_to(endpoint)("s3")
    blobs_before = s3.list_objects_v2(Bucket=RESOURCE_NAME)["KeyCount"]

    async def append():
        item = await table.get(key)
        await table.transact(Put(key, item.value + b"+", item.version))

    await table.transact(Put(key, b"x" * 50_000))
    await asyncio.gather(*(until_settled(append) for _ in range(8)))
    assert (await table.get(key)).value == b"x" * 50_000 + b"+" * 8
    assert s3.list_objects_v2(Bucket=RESOURCE_NAME)["KeyCount"] == blobs_before + 1


async def test_messages_are_received_and_acknowledged(backend, endpoint):
    sent, received = {f"wake {n}" for n in range(25)}, set()
    await asyncio.gather(*map(backend.platform.queue.send, sent))
    while received != sent:
        received.update(await backend.receive())
    sqs = connect_to(endpoint)("sqs")
    url = sqs.get_queue_url(QueueName=RESOURCE_NAME)["QueueUrl"]
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    async with asyncio.timeout(60):
        while True:
            left = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
            if left == dict.fromkeys(counts, "0"):
                break
            await asyncio.sleep(0.05)

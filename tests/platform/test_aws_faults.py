"""What only DynamoDB does to a request, injected between botocore and moto."""

import json

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ReadTimeoutError
from moto.core.botocore_stubber import MockRawResponse

from chalicelib.platform.aws import table as dynamo
from chalicelib.platform.aws.blobs import S3Blobs
from chalicelib.platform.aws.queue import SqsQueue
from chalicelib.platform.aws.schema import TABLE_PROPERTIES
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import ABSENT, ConditionFailed, Delete, Key, Put
from skerry.local.aws.moto import _answer_in_turn, connect_to_moto

A, B = Key("p", "a"), Key("p", "b")


def refusal(code, *reasons):
    body = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "Message": "injected"}
    if reasons:
        body["CancellationReasons"] = [{"Code": reason} for reason in reasons]
    return lambda send: AWSResponse("", 400, {}, MockRawResponse(json.dumps(body)))


def cancelled(*reasons):
    return refusal("TransactionCanceledException", *reasons)


def lost_reply(send):
    send()
    raise ReadTimeoutError(endpoint_url="moto")


class Wire:
    """Records requests, and lets each of `faults` in turn answer one."""

    def __init__(self, client):
        self.faults, self.requests = [], []
        self._moto = connect_to_moto("dynamodb").meta.events
        client.meta.events.register("before-send.dynamodb", self._answer)

    def _answer(self, request, event_name, **_):
        def send():
            return next(reply for _, reply in self._moto.emit(event_name, request=request) if reply)

        self.requests.append((event_name.split(".")[-1], json.loads(request.body)))
        return self.faults.pop(0)(send) if self.faults else send()


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(dynamo, "LONGEST_PAUSE_SECONDS", 0.001)
    client = connect_to_moto("dynamodb")
    client.meta.events.unregister("before-send", _answer_in_turn)
    return client


@pytest.fixture
def wire(client):
    wire = Wire(client)
    client.create_table(TableName="faults", **TABLE_PROPERTIES)
    wire.requests.clear()
    yield wire
    wire.faults.clear()
    client.delete_table(TableName="faults")


@pytest.fixture
def table(client, wire):
    return dynamo.DynamoTable("faults", lambda name: client)


async def test_reads_are_consistent_and_a_single_write_is_no_transaction(table, wire):
    await table.transact(Put(A, b"", ABSENT, expires_at=4e9 + 0.25))
    await table.transact(Delete(A))
    await table.get(A)
    await table.query("p")
    sent = dict(wire.requests)
    assert list(sent) == ["PutItem", "DeleteItem", "GetItem", "Query"]
    assert sent["GetItem"]["ConsistentRead"] and sent["Query"]["ConsistentRead"]
    assert sent["PutItem"]["Item"]["purge_at"] == {"N": "4000000001"}


@pytest.mark.parametrize(
    "reasons",
    [("None", "TransactionConflict"), ("ConditionalCheckFailed", "TransactionConflict"), ("ThrottlingError", "None")],
)
async def test_a_transaction_that_meets_another_is_tried_again(table, wire, reasons):
    wire.faults = [cancelled(*reasons)] * 3
    await table.transact(Put(A, b"", ABSENT), Put(B, b"", ABSENT))
    assert not wire.faults
    assert len(await table.query("p")) == 2


async def test_a_single_write_that_meets_a_transaction_is_tried_again(table, wire):
    wire.faults = [refusal("TransactionConflictException")] * 3
    await table.transact(Put(A, b"mine", ABSENT))
    assert (await table.get(A)).value == b"mine"


async def test_endless_conflict_is_never_taken_for_a_failed_condition(table, wire):
    wire.faults = [cancelled("TransactionConflict", "None")] * 100
    with pytest.raises(StorageUnavailable, match="too busy"):
        await table.transact(Put(A, b"", ABSENT), Put(B, b""))


async def test_a_conflict_does_not_hide_a_failed_condition(table, wire):
    wire.faults = [cancelled("TransactionConflict", "None")]
    with pytest.raises(ConditionFailed):
        await table.transact(Put(A, b"", "stale"), Put(B, b""))


@pytest.mark.parametrize("keys", [[A], [A, B]], ids=["alone", "transaction"])
@pytest.mark.parametrize("then", [[], [refusal("TransactionConflictException")]], ids=["resent", "then conflict"])
async def test_a_write_that_fails_only_on_its_own_first_copy_succeeded(table, wire, keys, then):
    puts = [Put(key, b"", ABSENT) for key in keys]
    wire.faults = [lost_reply, *then]
    await table.transact(*puts)
    assert [item.version for item in await table.query("p")] == [put.version for put in puts]


async def test_a_resent_write_that_left_no_trace_has_an_unknown_outcome(table, wire):
    put = Put(A, b"")
    await table.transact(put)
    wire.faults = [lost_reply]
    with pytest.raises(StorageUnavailable, match="may or may not"):
        await table.transact(Delete(A, put.version))


async def test_a_missing_table_bucket_or_queue_is_unavailable_storage():
    table = dynamo.DynamoTable("missing", connect_to_moto)
    queue = SqsQueue("https://sqs.us-east-1.amazonaws.com/123456789012/missing", connect_to_moto)
    blobs = S3Blobs("missing", connect_to_moto)
    for call in (table.get(A), table.query("p"), table.transact(Put(A, b"")), blobs.get("a"), queue.send("a")):
        with pytest.raises(StorageUnavailable, match=r"NotFound|NoSuchBucket|NonExistentQueue"):
            await call

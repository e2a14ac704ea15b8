"""The boto3 adapters against moto, in this process.

Only these clients are routed to moto. `mock_aws` would also change the environment and patch `requests` for everyone.
"""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Final

from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.exceptions import BotoCoreError
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.model_instances import reset_model_data
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.models.dynamo_type import DynamoType
from moto.s3.models import s3_backends

from chalicelib.platform.aws.schema import PARTITION, SORT
from chalicelib.platform.aws.service import ServiceName
from chalicelib.platform.errors import StorageUnavailable

from ..storage.stores import Stores
from .provision import REGION, emulator_config, emulator_session, provisioned_stores

NOTE: Final = "Data is kept in memory by moto, and is lost on exit"

# moto has no locks: two writers can win one compare-and-set, and a cancelled transaction undoes others' writes.
_ONE_AT_A_TIME: Final = threading.Lock()
_shared_session: Final = cache(emulator_session)


@contextmanager
def moto_stores() -> Iterator[Stores]:
    name = f"skerry-{secrets.token_hex(6)}"  # moto's state belongs to the process
    with ExitStack() as stack:
        try:
            stores = stack.enter_context(provisioned_stores(name, _shared_client, NOTE))
        except BotoCoreError as error:  # moto opens a session of its own to list the regions
            raise StorageUnavailable(f"moto cannot start: {error}. Check AWS_PROFILE and ~/.aws/config.") from error
        try:
            yield stores
        finally:
            stack.close()
            _forget(name)


def connect_to_moto(name: ServiceName) -> Any:
    """A new client whose requests never leave the process."""
    client: Any = _shared_session().client(name, config=emulator_config())
    # A long poll of SQS would hold the lock for seconds.
    client.meta.events.register("before-send", _answer if name == "sqs" else _answer_in_turn)
    return client


_shared_client: Final = cache(connect_to_moto)


def _answer(request: AWSPreparedRequest, **_: object) -> AWSResponse:
    stubber = BotocoreStubber()
    stubber.enabled = True
    response = stubber("before-send", request)
    if response is None:  # botocore would go on to send the request to AWS
        raise StorageUnavailable(f"moto does not serve {request.url}.")
    return response


def _answer_in_turn(request: AWSPreparedRequest, event_name: str, **_: object) -> AWSResponse:
    with _ONE_AT_A_TIME:
        if event_name.endswith(".TransactWriteItems"):
            return _transact_without_copying(request)
        if event_name.endswith(".Query"):
            return _query_without_scanning(request)
        return _answer(request)


def _transact_without_copying(request: AWSPreparedRequest) -> AWSResponse:
    """To roll back, moto copies the whole table for each action. Remembering the items touched does as well."""
    actions = [arguments for action in _body(request)["TransactItems"] for arguments in action.values()]
    table = _table(actions[0]["TableName"])
    if table is None:
        return _answer(request)
    table.__deepcopy__ = lambda _memo: table
    keys = [action.get("Key") or action["Item"] for action in actions]
    places = [(table.items[DynamoType(key[PARTITION])], DynamoType(key[SORT])) for key in keys]
    before = [(partition, sort, partition.get(sort)) for partition, sort in places]
    response = _answer(request)
    if response.status_code != 200:
        for partition, sort, item in before:
            partition.pop(sort, None)
            if item is not None:
                partition[sort] = item
    return response


def _query_without_scanning(request: AWSPreparedRequest) -> AWSResponse:
    """moto looks for a partition's items among all of the table's, so it is shown that partition alone."""
    arguments = _body(request)
    table = _table(arguments["TableName"])
    if table is None:
        return _answer(request)
    partition = DynamoType(arguments["ExpressionAttributeValues"][":partition"])
    everything = table.items
    table.items = defaultdict(dict, {partition: everything.get(partition, {})})
    try:
        return _answer(request)
    finally:
        table.items = everything


def _body(request: Any) -> Any:
    return json.loads(request.body)


def _table(name: str) -> Any:
    return dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION].tables.get(name)


def _forget(name: str) -> None:
    _shared_client("dynamodb").delete_table(TableName=name)
    _shared_client("sqs").delete_queue(QueueUrl=_shared_client("sqs").get_queue_url(QueueName=name)["QueueUrl"])
    s3 = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    for key in list(s3.get_bucket(name).keys):
        s3.delete_object(name, key)
    s3.delete_bucket(name)
    reset_model_data()  # moto keeps every object that it ever made, for its dashboard

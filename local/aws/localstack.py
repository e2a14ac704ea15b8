"""The boto3 adapters against LocalStack, or whatever answers at AWS_ENDPOINT_URL."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any, Final

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from localstack_client.config import get_service_endpoint

from chalicelib.platform.aws.service import Connect, ServiceName
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.settings import Settings

from ..storage.stores import Stores
from .provision import emulator_config, emulator_session, provisioned_stores

RESOURCE_NAME: Final = "skerry"

_IMPATIENT: Final = Config(connect_timeout=2, read_timeout=5, retries={"total_max_attempts": 1})


def connect_to(endpoint: str, config: Config | None = None) -> Connect:
    session = emulator_session()
    merged = emulator_config().merge(config or Config())

    @cache
    def connect(name: ServiceName) -> Any:
        return session.client(name, endpoint_url=endpoint, config=merged)

    return connect


@contextmanager
def localstack_stores(settings: Settings) -> Iterator[Stores]:
    endpoint = _endpoint(settings)
    note = f"Data is kept by LocalStack at {endpoint}, in the table and the bucket named {RESOURCE_NAME}"
    with ExitStack() as stack:
        try:
            with closing(connect_to(endpoint, _IMPATIENT)("dynamodb")) as probe:
                probe.list_tables(Limit=1)["TableNames"]
            stores = stack.enter_context(provisioned_stores(RESOURCE_NAME, connect_to(endpoint), note))
        except (BotoCoreError, ClientError, ValueError, KeyError) as error:
            cause = "It answers, but not as DynamoDB does" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise StorageUnavailable(
                f"Cannot use LocalStack at {endpoint}. {cause}. "
                "Start it with DynamoDB, S3 and SQS, or set AWS_ENDPOINT_URL to where it listens."
            ) from error
        yield stores


def _endpoint(settings: Settings) -> str:
    try:
        return settings.environ.get("AWS_ENDPOINT_URL", "").strip() or str(get_service_endpoint("dynamodb"))
    except RuntimeError as error:
        raise StorageUnavailable(f"LOCALSTACK_HOST is not an address: {error}.") from error

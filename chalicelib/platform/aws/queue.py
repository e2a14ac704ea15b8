"""The queue port on SQS."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chalicelib.platform.aws.service import Connect, Service, connect_to_aws

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient


class SqsQueue:
    def __init__(self, url: str, connect: Connect = connect_to_aws) -> None:
        self._url = url
        self._sqs: Service[SQSClient] = Service("sqs", connect)

    async def send(self, body: str) -> None:
        await self._sqs.call(lambda client: client.send_message(QueueUrl=self._url, MessageBody=body))

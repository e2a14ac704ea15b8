"""Receives from SQS, as Lambda's event source mapping does when deployed."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING, Final

from chalicelib.platform.aws.service import Connect, Service
from chalicelib.platform.errors import StorageUnavailable

from ..storage.queue import MemoryQueue

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

logger = logging.getLogger(__name__)

WAIT_SECONDS: Final = 2
RETRY_SECONDS: Final = 1.0


class Poller:
    """A long poll cannot be interrupted, so it runs on a daemon thread that nothing waits for."""

    def __init__(self, url: str, connect: Connect) -> None:
        self._url = url
        self._sqs: Service[SQSClient] = Service("sqs", connect)
        self._received = MemoryQueue()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sqs-poller", daemon=True)

    async def receive(self) -> list[str]:
        if self._thread.ident is None:  # not before now: a process with no worker must take no messages
            self._thread.start()
        return await self._received.receive()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        failing = False
        while not self._closed.is_set():
            try:
                self._sqs.call_blocking(self._poll)
                failing = False
            except StorageUnavailable as error:
                if not failing and not self._closed.is_set():
                    logger.warning("Cannot receive from the queue, and will keep trying. %s", error)
                failing = True
                self._closed.wait(RETRY_SECONDS)

    def _poll(self, client: SQSClient) -> None:
        reply = client.receive_message(
            QueueUrl=self._url, MaxNumberOfMessages=10, WaitTimeSeconds=WAIT_SECONDS, VisibilityTimeout=5
        )
        messages = reply.get("Messages")
        if not messages or self._closed.is_set():
            return
        for message in messages:
            self._received.send_from_thread(message["Body"])
        client.delete_message_batch(
            QueueUrl=self._url,
            Entries=[{"Id": str(n), "ReceiptHandle": message["ReceiptHandle"]} for n, message in enumerate(messages)],
        )

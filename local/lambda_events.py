"""The events that SQS and EventBridge would send."""

import hashlib
import time
import uuid
from datetime import datetime

from chalicelib.api.application import Event

REGION, ACCOUNT = "us-east-1", "000000000000"


def sqs_event(body: str) -> Event:
    message_id, sent_at = str(uuid.uuid4()), str(int(time.time() * 1000))
    record = {
        "messageId": message_id,
        "receiptHandle": message_id,
        "body": body,
        "attributes": {
            "ApproximateReceiveCount": "1",
            "SentTimestamp": sent_at,
            "SenderId": ACCOUNT,
            "ApproximateFirstReceiveTimestamp": sent_at,
        },
        "messageAttributes": {},
        "md5OfBody": hashlib.md5(body.encode(), usedforsecurity=False).hexdigest(),
        "eventSource": "aws:sqs",
        "eventSourceARN": f"arn:aws:sqs:{REGION}:{ACCOUNT}:skerry",
        "awsRegion": REGION,
    }
    return {"Records": [record]}


def tick_event(now: datetime) -> Event:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": ACCOUNT,
        "time": now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": REGION,
        "resources": [f"arn:aws:events:{REGION}:{ACCOUNT}:rule/skerry-tick"],
        "detail": {},
    }

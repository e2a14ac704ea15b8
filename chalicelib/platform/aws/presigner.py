"""Uploads that go straight to S3, past Lambda's limit on a request."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chalicelib.platform.aws.service import Connect, Service, ServiceName

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def _connect_for_signing(name: ServiceName) -> Any:
    """By default boto3 presigns with SigV2, which leaves the length unsigned, and for an endpoint that redirects."""
    import boto3
    from botocore.config import Config

    return boto3.client(name, config=Config(signature_version="s3v4", s3={"addressing_style": "virtual"}))


class S3Presigner:
    def __init__(self, bucket: str, connect: Connect = _connect_for_signing) -> None:
        self._bucket = bucket
        self._s3: Service[S3Client] = Service("s3", connect)

    async def put_url(self, key: str, size: int, seconds: int) -> str:
        request = {"Bucket": self._bucket, "Key": key, "ContentLength": size}
        return await self._s3.call(lambda client: client.generate_presigned_url("put_object", request, seconds))

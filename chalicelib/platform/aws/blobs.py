"""The blobs port on S3, and presigned uploads, which go straight to S3 past Lambda's limit on a request."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chalicelib.platform.aws.service import Connect, Service, ServiceName, connect_to_aws
from chalicelib.platform.limits import BLOB_KEY_BYTES, check_blob_key, fits

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


class S3Blobs:
    """Blobs in a bucket. The role needs s3:ListBucket too, or S3 answers AccessDenied for a key that is not there."""

    def __init__(self, bucket: str, connect: Connect = connect_to_aws) -> None:
        self._bucket = bucket
        self._s3: Service[S3Client] = Service("s3", connect)

    async def put(self, key: str, data: bytes) -> None:
        check_blob_key(key)
        await self._s3.call(lambda client: client.put_object(Bucket=self._bucket, Key=key, Body=data))

    async def get(self, key: str) -> bytes | None:
        def read(client: S3Client) -> bytes | None:
            try:
                return client.get_object(Bucket=self._bucket, Key=key)["Body"].read()
            except client.exceptions.NoSuchKey:
                return None

        return await self._s3.call(read) if fits(key, BLOB_KEY_BYTES) else None

    async def delete(self, key: str) -> None:
        if fits(key, BLOB_KEY_BYTES):
            await self._s3.call(lambda client: client.delete_object(Bucket=self._bucket, Key=key))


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

"""The blobs port on S3."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chalicelib.platform.aws.service import Connect, Service, connect_to_aws
from chalicelib.platform.limits import BLOB_KEY_BYTES, check_blob_key, fits

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


class S3Blobs:
    """Needs s3:ListBucket too: without it, S3 answers AccessDenied for a key that is not there."""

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

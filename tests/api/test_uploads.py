from urllib.parse import parse_qs, urlsplit

import httpx2

from chalicelib.platform.aws.blobs import S3Presigner
from chalicelib.platform.jobs import SHARDS, Job
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import UploadFields, open_upload, upload_blob
from chalicelib.runs.runtime import Delivery
from chalicelib.wiring import assemble
from tests.support.documents import attach, post_file
from tests.support.server import ok


def open_for(client, size, **fields):
    return ok(client.api.post("/uploads", json={"size": size, **fields}), 201)["upload"]


def send(url, data):
    return httpx2.put(url, content=data, trust_env=False, verify=False, timeout=120)


def test_an_upload_becomes_one_attachment_of_its_own_profile(skerry):
    upload = open_for(skerry, 5, contentType="text/markdown")
    source = {"dataUrl": None, "uploadId": upload["uploadId"]}
    assert "PUT the file" in ok(post_file(skerry, b"", **source), 400)["error"]
    ok(send(upload["url"], b"# Hi!"), 204)
    ok(post_file(skerry.new_profile(), b"", **source), 404)
    file = attach(skerry, b"", "notes", **source)
    assert (file["extractedContent"], file["contentType"], file["size"]) == ("# Hi!", "text/markdown", 5)
    assert "used once" in ok(post_file(skerry, b"", **source), 404)["error"]
    ok(send(upload["url"], b"again"), 404)


def test_an_upload_takes_only_its_signed_url_and_its_stated_size(embedded):
    upload, other = open_for(embedded, 5), open_for(embedded, 5)
    ok(send(upload["url"].replace(upload["uploadId"], other["uploadId"]), b"12345"), 401)
    ok(send(upload["url"].replace("profile=", "profile=x"), b"12345"), 401)
    ok(send(upload["url"].partition("?")[0], b"12345"), 401)
    ok(send(upload["url"], b"123456"), 413)
    ok(send(upload["url"], b"1234"), 400)
    assert "100 MB" in ok(embedded.api.post("/uploads", json={"size": 100 * 2**20 + 1}), 413)["error"]


def test_an_upload_may_be_larger_than_any_other_body(embedded):
    data = bytes(51 * 2**20)
    upload = open_for(embedded, len(data))
    ok(send(upload["url"], data), 204)
    file = attach(embedded, b"", "disk.img", dataUrl=None, uploadId=upload["uploadId"])
    assert embedded.api.get(f"/attachments/{file['id']}/content").content == data


async def test_an_unused_upload_is_removed_after_it_expires(platform):
    scope, runtime = Scope(platform, "default"), assemble(platform)
    upload = await open_upload(scope, UploadFields(size=1))
    await platform.blobs.put(upload_blob(scope, upload.id), b"x")
    [row] = [row for shard in range(SHARDS) for row in await platform.table.query(f"due#{shard}")]
    job = Job.model_validate_json(row.value)
    await runtime.jobs[job.kind](runtime, Delivery(job))
    assert job.due_at > upload.expires_at and await platform.blobs.get(upload_blob(scope, upload.id)) is None


async def test_an_s3_url_is_regional_and_signs_the_length(monkeypatch):
    variables = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "eu-west-1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)  # signing sends no request
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    url = urlsplit(await S3Presigner("bucket").put_url("uploads/default/upl_1", 5, 3600))
    assert (url.hostname, url.path) == ("bucket.s3.eu-west-1.amazonaws.com", "/uploads/default/upl_1")
    assert parse_qs(url.query)["X-Amz-SignedHeaders"] == ["content-length;host"]

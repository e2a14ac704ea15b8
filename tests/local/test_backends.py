import errno
import sqlite3
import tempfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.format import FORMAT_KEY
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import Key, Put
from skerry.local.backends import open_backend
from tests.support.environment import free_port
from tests.support.scripts import output_of

KEY, LARGE = Key("p", "a"), b"x" * 500_000
SETTINGS = Settings(environ={})


async def refusal(folder, name="embedded", settings=SETTINGS):
    with pytest.raises(SkerryError) as failure:
        async with open_backend(name, folder, settings):
            pass
    return str(failure.value)


def opening_in_a_process(name):
    return f"""
        import asyncio, sys
        from pathlib import Path
        import chalicelib.platform.aws.blobs, chalicelib.platform.aws.queue, chalicelib.platform.aws.table
        from chalicelib.platform.settings import Settings
        from skerry.local.backends import open_backend
        async def main():
            async with open_backend("{name}", Path("data"), Settings()) as backend:
                await backend.platform.queue.send("wake")
                print(await backend.receive(), sorted({{"boto3", "botocore", "moto"}} & set(sys.modules)))
        try:
            asyncio.run(main())
        except chalicelib.platform.errors.SkerryError as error:
            print(error)
    """


async def test_embedded_data_outlives_a_restart_in_a_private_folder(tmp_path):
    folder = tmp_path / "new folder" / "dätä?"
    async with open_backend("embedded", folder, SETTINGS) as first:
        await first.platform.table.transact(Put(KEY, LARGE))
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o755)
    async with open_backend("embedded", folder, SETTINGS) as second:
        assert (await second.platform.table.get(KEY)).value == LARGE
    assert second.platform.secrets == first.platform.secrets
    assert str(folder) in second.note
    assert folder.stat().st_mode & 0o777 == 0o700


async def test_no_blob_key_leaves_the_blobs_folder(tmp_path):
    async with open_backend("embedded", tmp_path / "data", SETTINGS) as backend:
        for key in ("../../escaped", str(tmp_path / "escaped")):
            await backend.platform.blobs.put(key, b"")
        assert await backend.platform.blobs.get("../secrets.json") is None
    assert [path.name for path in tmp_path.glob("escaped")] == []
    assert len(list((tmp_path / "data" / "blobs").iterdir())) == 2


async def test_moto_says_that_it_forgets_and_does(tmp_path):
    for _ in range(2):
        async with open_backend("moto", tmp_path, SETTINGS) as backend:
            assert "lost on exit" in backend.note
            assert await backend.platform.table.get(FORMAT_KEY)
            assert await backend.platform.table.get(KEY) is None
            await backend.platform.table.transact(Put(KEY, LARGE))


def test_the_embedded_backend_never_imports_boto3(tmp_path):
    assert output_of(opening_in_a_process("embedded"), tmp_path) == "['wake'] []"


def test_moto_ignores_a_configured_endpoint_and_names_a_missing_profile(tmp_path):
    source, endpoint = opening_in_a_process("moto"), f"http://127.0.0.1:{free_port()}"
    assert output_of(source, tmp_path, AWS_ENDPOINT_URL=endpoint).startswith("['wake']")
    assert "(work) could not be found. Check AWS_PROFILE" in output_of(source, tmp_path, AWS_PROFILE="work")


async def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "is a file" in await refusal(tmp_path / "file")
    assert "Not a directory" in await refusal(tmp_path / "file" / "inside")
    assert (tmp_path / "file").read_text() == "mine"


async def test_a_folder_shared_between_users_is_refused_and_stays_shared(tmp_path):
    tmp_path.chmod(0o1777)
    assert "shared with other users" in await refusal(tmp_path)
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


async def test_an_unwritable_folder_is_named(tmp_path, monkeypatch):
    def refuse(**_):  # permission bits would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert await refusal(tmp_path) == f"Cannot write to the data folder {tmp_path}: Read-only file system."


async def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "skerry.db").write_text("a letter\n" * 100)
    assert "skerry.db: file is not a database" in await refusal(tmp_path)
    assert (tmp_path / "skerry.db").read_text() == "a letter\n" * 100


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("PRAGMA application_id = 0", "another program's database"),
        ("PRAGMA user_version = 2", "has schema 2"),
        ("UPDATE items SET value = CAST('99' AS BLOB)", "in format 99"),
    ],
)
async def test_a_foreign_or_newer_database_is_left_alone(tmp_path, change, reason):
    async with open_backend("embedded", tmp_path, SETTINGS):
        pass
    with closing(sqlite3.connect(tmp_path / "skerry.db", isolation_level=None)) as connection:
        connection.execute(change)
    before = (tmp_path / "skerry.db").read_bytes()
    assert reason in await refusal(tmp_path)
    assert (tmp_path / "skerry.db").read_bytes() == before


async def localstack_refusal(folder, endpoint):
    message = await refusal(folder, "localstack", Settings(environ={"AWS_ENDPOINT_URL": endpoint}))
    assert endpoint in message
    assert "AWS_ENDPOINT_URL" in message
    return message


async def test_localstack_says_when_nothing_answers_or_the_address_is_none(tmp_path):
    assert "Could not connect" in await localstack_refusal(tmp_path, f"http://127.0.0.1:{free_port()}")
    assert "Invalid endpoint" in await localstack_refusal(tmp_path, "not a url")


async def test_localstack_says_when_something_else_answers(tmp_path):
    class Website(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>")

    with HTTPServer(("127.0.0.1", 0), Website) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "not as DynamoDB" in await localstack_refusal(tmp_path, f"http://127.0.0.1:{server.server_port}")

"""Damaged data folders, and backups of them. Each begins as one that the first release wrote."""

import asyncio
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from skerry.local.backends import open_backend
from skerry.local.backup import back_up, restore
from skerry.local.doctor import examine
from skerry.local.integrity import damage_report
from tests.support.damage import lose_blobs, sql
from tests.support.environment import free_port
from tests.support.server import Server, eventually, ok

TESTS, PAGE = Path(__file__).parents[1], 4096
SETTINGS = Settings(environ={})


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(TESTS / "stored/format-1/data", tmp_path / "data")


def zero_pages(data):
    with (data / "skerry.db").open("r+b") as file:
        file.seek(3 * PAGE)
        file.write(bytes(3 * PAGE))


def as_the_first_release_packed(data, target):
    with zipfile.ZipFile(target, "w") as archive:
        for path in data.rglob("*"):
            archive.write(path, path.relative_to(data))
    return target


def diagnosis(data):
    async def look():
        findings = examine(data, f"http://127.0.0.1:{free_port()}", SETTINGS)
        return [finding async for finding in findings if finding.topic == "Data"]

    return asyncio.run(look())[0]


def start(data):
    async def open_and_close():
        async with open_backend("embedded", data, SETTINGS):
            pass

    asyncio.run(open_and_close())


LOSSES = {
    "is an empty file": lambda data: (data / "skerry.db").write_bytes(b""),
    "skerry.db is missing": lambda data: (data / "skerry.db").unlink(),
    "secrets.json: it is missing": lambda data: (data / "secrets.json").unlink(),
}


@pytest.mark.parametrize("cause", LOSSES)
def test_a_loss_is_never_taken_for_a_first_start(data, cause):
    LOSSES[cause](data)
    for _ in range(2):
        with pytest.raises(SkerryError, match=f"{cause}.* backup"):
            start(data)


@pytest.mark.parametrize("cause", LOSSES)
def test_doctor_names_a_loss(data, cause):
    LOSSES[cause](data)
    assert cause in diagnosis(data).text


@pytest.mark.parametrize("harm", [zero_pages, *LOSSES.values()])
def test_backup_writes_no_file_that_restore_would_refuse(data, tmp_path, harm):
    harm(data)
    with pytest.raises(SkerryError, match="backup"):
        back_up(data, tmp_path / "backup.zip")
    assert list(tmp_path.iterdir()) == [data]


def test_secrets_with_no_database_get_a_warning(data, caplog):
    (data / "skerry.db").unlink()
    shutil.rmtree(data / "blobs")
    start(data)
    assert "but no skerry.db" in caplog.text


@pytest.mark.parametrize("folder", sorted(TESTS.glob("stored/format-*")), ids=lambda folder: folder.name)
def test_a_whole_folder_is_sound(folder, tmp_path):
    assert diagnosis(shutil.copytree(folder / "data", tmp_path / "data")).state == "ok"


def test_doctor_names_each_kind_of_record_whose_blob_is_gone(data, monkeypatch):
    monkeypatch.setattr("skerry.local.integrity.NAMED", 100)
    shutil.rmtree(data / "blobs")
    text = diagnosis(data).text
    assert [part for part in ("blobs/ is empty", "run#", "#attachments/", "#index/manifest") if part not in text] == []


def test_a_value_that_ends_in_zeros_is_found(data):
    sql(data, "UPDATE items SET value = x'7b220000' WHERE partition = 'server' AND sort = 'settings'")
    assert "1 (server/settings)" in damage_report(data)


def test_a_lost_blob_stops_neither_backup_nor_restore_and_both_warn(data, tmp_path):
    lose_blobs(data, "run#%")
    assert "lack their blob" in back_up(data, tmp_path / "backup.zip")
    assert "lack their blob" in restore(tmp_path / "backup.zip", tmp_path / "new", SETTINGS).damage


def test_restore_refuses_an_old_backup_of_damaged_pages(data, tmp_path):
    zero_pages(data)
    with pytest.raises(SkerryError, match="is damaged"):
        restore(as_the_first_release_packed(data, tmp_path / "old.zip"), tmp_path / "new", SETTINGS)


def test_restoring_an_old_backup_leaves_no_unfinished_run(tmp_path):
    backup = as_the_first_release_packed(TESTS / "compatibility/release-0.1.0/unfinished/data", tmp_path / "old.zip")
    skipped = restore(backup, tmp_path / "new", SETTINGS).skipped
    runs = sql(tmp_path / "new", "SELECT value FROM items WHERE partition LIKE 'run#%' AND sort = 'run'")
    statuses = [json.loads(value)["status"] for (value,) in runs]
    assert "running" not in statuses
    assert sum("was cancelled" in line for line in skipped) == statuses.count("cancelled") > 0


def test_a_server_told_to_make_new_secrets_serves_what_is_left_and_warns_of_the_blobs(data, tmp_path):
    (data / "secrets.json").unlink()
    shutil.rmtree(data / "blobs")
    server = Server(tmp_path, data_dir=data)
    server.command.append("--new-secrets")
    with server:
        assert ok(server.api.get("/threads"))["threads"]
        eventually(lambda: "blobs/ is empty" in server.log())

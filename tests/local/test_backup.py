import stat
import threading
import zipfile

from tests.support.server import ok
from tests.support.vendors import Say, key_of


def test_a_backup_of_a_running_server_restores_whole_and_repeats_nothing(own_server, model, marker, tmp_path):
    server, file, folder = own_server(), tmp_path / "backup.zip", tmp_path / "restored"
    ok(server.app.patch("/app/providers/poe", json={"apiKey": key_of("poe")}))
    thread_id = server.ask("long " * 20_000)["threadId"]
    model.script(marker, Say("never ends", hold=threading.Event()))
    unfinished = server.submit(marker)["runId"]
    server.wait_for_event(unfinished, "STREAMING_CONTENT")

    assert server.cli("backup", file).returncode == 0 and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists" in server.cli("backup", file).stderr
    assert "not empty" in server.cli("restore", file).stderr
    assert "cancelled" in server.cli("restore", file, "--data-dir", folder).stdout

    restored = own_server({"SKERRY_POE_API_KEY": ""}, data_dir=folder)
    assert restored.messages(thread_id) == server.messages(thread_id)
    assert restored.ask("hi", model="poe/any")["content"] == "echo: hi"
    assert restored.run(unfinished)["status"] == "cancelled" and len(model.requests(marker)) == 1


def test_what_is_no_backup_is_refused_and_leaves_nothing(shared_servers, tmp_path):
    server = shared_servers("embedded")
    (tmp_path / "text.zip").write_text("hello")
    with zipfile.ZipFile(tmp_path / "damaged.zip", "w") as archive:
        archive.writestr("skerry.db", "not a database")
        archive.writestr("secrets.json", (server.data_dir / "secrets.json").read_text())
    for name, cause in [("text.zip", "no backup"), ("damaged.zip", "database"), ("missing.zip", "No such file")]:
        result = server.cli("restore", tmp_path / name, "--data-dir", tmp_path / "new")
        assert result.returncode == 1 and cause in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["damaged.zip", "text.zip"]

"""A full disk gives 503 and loses nothing, with runs under way and across a kill.

The disk is a small tmpfs in a mount namespace of this program's own. Where the system allows none, RLIMIT_FSIZE
stands in for it, and the output says so.
"""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import plugin
from tests.support.documents import new_thread, post_file
from tests.support.server import Server, eventually, ok, text_of
from tests.support.vendors import Call, ModelServer, Say

MEGABYTES = 24
SECONDS_FULL = 15
"""More than two leases, so that workers give up and others try to take over."""
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
MOUNT = f'mount -t tmpfs -o size={MEGABYTES}m,mode=700 tmpfs "$0" && exec "$@"'


def fill(server: Server, disk: Path) -> None:
    if disk.is_mount():
        with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
            for _ in range(MEGABYTES * 256):
                ballast.write(bytes(4096))
    else:
        room = (server.data_dir / "skerry.db-wal").stat().st_size
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))


def free(server: Server, disk: Path) -> None:
    (disk / "ballast").unlink(missing_ok=True)
    psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))


def write_until_refused(server: Server, accepted: list[str]) -> None:
    """The log may have room left in it."""
    for _ in range(2000):
        if (response := server.post_run("Hello")).status_code != 202:
            assert ok(response, 503)["code"] == "storage_unavailable"
            print("Refused:", response.json()["error"])
            return
        accepted.append(response.json()["runId"])
    raise AssertionError("The disk never filled.")


def episode(server: Server, model: ModelServer, disk: Path, name: str, *, kill: bool) -> None:
    go_on, ledger, gate = threading.Event(), server.folder / f"{name}.ledger", server.folder / f"{name}.gate"
    model.script(f"{name} speak", Say("one two three", hold=go_on))
    model.script(f"{name} act", Say(calls=[Call("slow", {"ledger": str(ledger), "until": str(gate)})]), Say("Acted."))
    thread_id = new_thread(server)
    kept = ok(post_file(server, b"kept", threadId=thread_id), 201)["attachment"]["id"]
    speaking = server.submit(f"{name} speak")["runId"]
    acting = server.submit(f"{name} act", agentId=server.agent(enabledTools={"slow": True}))["runId"]
    server.wait_for_event(speaking, "STREAMING_CONTENT")
    eventually(lambda: plugin.lines(ledger))
    accepted = [speaking, acting]

    fill(server, disk)
    write_until_refused(server, accepted)
    go_on.set()
    gate.touch()
    ok(post_file(server, bytes(8 * 2**20), "big.bin", threadId=thread_id), 503)
    time.sleep(SECONDS_FULL)
    if kill:
        server.kill()
        server.start()
    assert server.api.get(f"/attachments/{kept}/content").content == b"kept"
    assert server.run(speaking)["status"] == "running"
    free(server, disk)

    assert {server.finished(run_id)["status"] for run_id in accepted} == {"completed"}
    assert text_of(server.events(speaking)) == server.run(speaking)["content"] == "one two three"
    assert plugin.lines(ledger) == ["started", "done"]
    [result] = [said["content"] for said in server.messages(server.run(acting)["threadId"]) if said["role"] == "tool"]
    assert ("outcome is unknown" in result) == kill, result  # only a kill takes the result from memory
    assert len(ok(server.api.get(f"/threads/{thread_id}/attachments"))["attachments"]) == 1
    server.ask("Hello", threadId=thread_id)
    print(f"{name}: all {len(accepted)} accepted runs completed. The tool ran once, and its result is {result[:60]!r}.")


def main() -> None:
    if not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as disk:
            mounting = [*OWN_MOUNTS, "sh", "-c", MOUNT, disk]
            can_mount = subprocess.run([*mounting, "true"], stderr=subprocess.DEVNULL).returncode == 0
            sys.exit(subprocess.run([*mounting * can_mount, sys.executable, "-m", __spec__.name, disk]).returncode)
    disk = Path(sys.argv[1])
    print(f"The disk is a tmpfs of {MEGABYTES} MB." if disk.is_mount() else "RLIMIT_FSIZE stands in for a disk.")
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Server(folder, model.environment() | plugin.ENVIRONMENT, data_dir=disk / "data") as server,
    ):
        episode(server, model, disk, "Freed", kill=False)
        if disk.is_mount():  # a limit on one process does not outlive it
            episode(server, model, disk, "Killed", kill=True)
        assert "fault in the server" not in server.log(), server.log()


if __name__ == "__main__":
    main()

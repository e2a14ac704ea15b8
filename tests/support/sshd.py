"""A real sshd on loopback, with the manual's settings, and keys and files of its own for both ends."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.environment import clean_environment, free_port
from tests.support.server import ROOT, SKERRY, eventually

SPARE_ID = 61234


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Sshd:
    """It never runs as root, and knows none of the machine's accounts: nss_wrapper gives it one user of its own."""

    def __enter__(self):
        self.folder = folder = Path(tempfile.mkdtemp())
        self.port, self.remote_port, self.destination = free_port(), free_port(), "skerry@relay"
        uid, gid = (os.getuid(), os.getgid()) if os.getuid() else (SPARE_ID, SPARE_ID)
        (folder / "passwd").write_text(f"skerry:*:{uid}:{gid}::{folder}:/bin/false\n")
        (folder / "group").write_text(f"skerry:*:{gid}:\n")
        accounts = {"NSS_WRAPPER_PASSWD": f"{folder}/passwd", "NSS_WRAPPER_GROUP": f"{folder}/group"}
        env = clean_environment(folder, LD_PRELOAD="libnss_wrapper.so", **accounts)
        for name in ("host", "client"):
            self.make_key(name)
        manual = re.search(r"(?s)```sshdconfig\n(.*?)```", (ROOT / "docs/relay.md").read_text())[1]
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication yes\n"
            + manual.replace("3847", str(self.remote_port))
        )
        self.trust("host")
        self.configure_client()
        for path in (folder, folder / "host"):
            os.chown(path, uid, gid)
        command = [shutil.which("sshd", path=f"{env['PATH']}:/usr/sbin"), "-D", "-e", "-f", folder / "sshd_config"]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, env=env, stderr=log, user=uid, group=gid)

        def is_up():
            assert self.process.poll() is None, (folder / "log").read_text()
            return is_listening(self.port)

        eventually(is_up)
        return self

    def __exit__(self, *exception):
        self.cut()
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def make_key(self, name, passphrase=""):
        (self.folder / name).unlink(missing_ok=True)
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", self.folder / name]
        subprocess.run(command, env=clean_environment(self.folder), check=True)

    def trust(self, key):
        """Makes the client take the key with this name for the server's, or with None know of none."""
        line = f"[127.0.0.1]:{self.port} {(self.folder / f'{key}.pub').read_text()}" if key else ""
        (self.folder / "known_hosts").write_text(line)

    def configure_client(self, *lines):
        usual = [
            *("HostName 127.0.0.1", f"Port {self.port}", f"IdentityFile {self.folder}/client", "IdentitiesOnly yes"),
            *("IdentityAgent none", f"UserKnownHostsFile {self.folder}/known_hosts", "GlobalKnownHostsFile /dev/null"),
        ]
        (self.folder / "ssh_config").write_text("\n".join([*lines, *usual, ""]))

    @property
    def flags(self):
        config = str(self.folder / "ssh_config")
        return ["--relay", self.destination, "--relay-port", str(self.remote_port), "--relay-ssh-config", config]

    @property
    def command(self):
        """`skerry`, with this relay's flags after whatever it is given."""
        return ("sh", "-c", f'exec "$0" "$@" {" ".join(self.flags)}', SKERRY)

    def cut(self):
        for session in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                session.kill()

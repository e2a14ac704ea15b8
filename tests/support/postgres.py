"""A real PostgreSQL on loopback, with its files in a folder of its own."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.support.environment import clean_environment, free_port
from tests.support.server import eventually, unique

ENCRYPTION_KEY = "a long key that seals the tests' databases"


def program(name):
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests need PostgreSQL's server programs."
    return str(Path(found).resolve().with_name(name))


class Postgres:
    def __init__(self, **settings):
        self.port, self.settings = free_port(), settings
        self.folder = Path(tempfile.mkdtemp(prefix="skerry-postgres-"))
        self.options = {"env": clean_environment(self.folder), "cwd": self.folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        create = [program("initdb"), "--pgdata=data", "--username=skerry", "--auth=trust", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **self.options)
        return self.start()

    def __exit__(self, *exception):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **self.settings}
        command = [program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)

        def is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return not subprocess.run([program("pg_isready"), "-qd", self.url()], **self.options).returncode

        eventually(is_ready)
        return self

    def stop(self, how=signal.SIGINT):
        """SIGINT is its fast shutdown. SIGQUIT is a crash, from which it recovers at the next start."""
        children = psutil.Process(self.process.pid).children() if self.process.poll() is None else []
        self.process.send_signal(how)
        self.process.wait()
        psutil.wait_procs(children, 30)

    def url(self, database="postgres"):
        return f"postgresql://skerry@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        command = [program("psql"), "-XqAt", "-d", url or self.url(), "-c", statement]
        return subprocess.run(command, check=True, capture_output=True, text=True, **self.options).stdout.strip()

    def new_database(self):
        """The variables of a server on an empty database."""
        self.sql(f"CREATE DATABASE {(name := unique('db'))}")
        return {"SKERRY_DATABASE_URL": self.url(name), "SKERRY_ENCRYPTION_KEY": ENCRYPTION_KEY}

"""Server processes on one data folder, to be killed and frozen.

Each is forked from a process that has done the imports and nothing else, which spares a kill a second of CPU.
"""

import multiprocessing
import os
import signal
import socket
import sys
from pathlib import Path

from skerry.local.cli import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["bench.chaos.preload"])


def _serve(folder: Path, port: int, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    with (folder / "server.log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv = ["skerry", "serve", "--data-dir", str(folder / "data"), "--port", str(port)]
    main()


class Victim:
    def __init__(self, folder: Path, environment: dict[str, str], seed: str) -> None:
        self._folder, self._environment, self._seed = folder, environment, seed
        self._lives = 0
        # Bound and never listening: it keeps the port from other programs while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._port = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self) -> None:
        self._lives += 1
        environment = self._environment | {"CHAOS_SEED": f"{self._seed}/{self._lives}"}
        self._process = FORKS.Process(target=_serve, args=(self._folder, self._port, environment))
        self._process.start()

    def require_alive(self) -> None:
        if not self._process.is_alive():
            raise RuntimeError(f"A server stopped by itself. See {self._folder / 'server.log'}.")

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def freeze(self) -> None:
        os.kill(self._process.pid, signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self._process.pid, signal.SIGCONT)

    def close(self) -> None:
        self.kill()
        self._reservation.close()

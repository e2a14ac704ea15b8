"""Skerry and Agno behind one interface: start it, ask it, stream from it, and read its cost."""

import asyncio
import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from itertools import cycle
from pathlib import Path
from typing import Any, Self

import aiohttp
import psutil

from skerry.local.storage.folder import DATABASE_FILE
from tests.support.environment import clean_environment, free_port

AGNO_VERSION = "3.1.10"
AGNO_VENV = Path(__file__).parents[2] / ".cache" / f"agno-{AGNO_VERSION}"
START_SECONDS = 120
USERS = 50


class Server(ABC):
    name: str
    health_path: str
    database_file: str
    headers: dict[str, str] | None = None

    def __init__(self, folder: Path, model_url: str, postgres: dict[str, str] | None = None) -> None:
        """`postgres` has Skerry's variables for a database to use in place of SQLite."""
        self.folder, self.model_url, self.postgres = folder, model_url, postgres
        self.users = cycle(f"user-{number}" for number in range(USERS))
        self.seconds_to_ready = 0.0

    @abstractmethod
    def launch(self, port: int) -> tuple[list[str], dict[str, str]]:
        """Its command and variables."""

    @abstractmethod
    async def ask(
        self, message: str, thread: str | None = None, *, agent: str = "plain", user: str | None = None
    ) -> tuple[str, str]:
        """The answer and its thread."""

    @abstractmethod
    def stream(self, message: str, *, resumable: bool = False) -> AsyncIterator[str]:
        """The pieces of the answer on a new thread, to the end of the stream."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self.folder.mkdir(exist_ok=True)
        command, variables = self.launch(port := free_port())
        environment = clean_environment(self.folder, **variables)
        options: dict[str, Any] = {"connector": aiohttp.TCPConnector(limit=0), "raise_for_status": True}
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=self.headers, **options) as self.http:
            with (self.folder / "server.log").open("ab") as log:
                began = time.perf_counter()
                self.process = psutil.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
            try:
                await self._until_healthy(port)
                self.seconds_to_ready = time.perf_counter() - began
                yield self
            finally:
                self.process.kill()
                self.process.wait()

    async def _until_healthy(self, port: int) -> None:
        async with asyncio.timeout(START_SECONDS):
            while not _listens(port):
                if self.process.poll() is not None:
                    raise SystemExit(f"{self.name} did not start:\n{(self.folder / 'server.log').read_text()}")
                await asyncio.sleep(0.01)
            await self.call("GET", self.health_path)

    async def call(self, method: str, path: str, **options: Any) -> Any:
        async with self.http.request(method, path, **options) as response:
            return await response.json()

    async def events(self, path: str, success: bytes, **options: Any) -> AsyncIterator[dict[str, Any]]:
        """Fails unless an event holds `success`."""
        completed = False
        async with self.http.post(path, **options) as response:
            async for line in response.content:
                if line.startswith(b"data:"):
                    completed |= success in line
                    yield json.loads(line[5:])
        if not completed:
            raise RuntimeError(f"A stream of {self.name}'s ended before its run was complete.")

    def cpu_seconds(self) -> float:
        return float(sum(sum(process.cpu_times()[:2]) for process in self._family()))

    def megabytes(self) -> float:
        return float(sum(process.memory_info().rss for process in self._family()) / 1e6)

    def stored_bytes(self) -> int:
        """The size of a compacted copy of its SQLite file, with the indexes."""
        copy = self.folder / "compacted.db"
        copy.unlink(missing_ok=True)
        with closing(sqlite3.connect(self.folder / self.database_file)) as database:
            database.execute("VACUUM INTO ?", [str(copy)])
        return copy.stat().st_size

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


def _listens(port: int) -> bool:
    """A plain connection is cheap enough to try often without slowing the start that is being timed."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as probe:
        return bool(probe.getsockname() != probe.getpeername())  # Linux lets a socket connect to itself
    return False


class Skerry(Server):
    name, health_path, database_file = "Skerry", "/v1/auth/info", f"data/{DATABASE_FILE}"
    headers = {"Authorization": "Bearer bench"}  # noqa: RUF012

    def launch(self, port: int) -> tuple[list[str], dict[str, str]]:
        options = f"--port {port} --data-dir data --backend {'postgres' if self.postgres else 'embedded'}"
        return [str(Path(sys.executable).with_name("skerry")), "serve", *options.split()], {
            "SKERRY_API_TOKEN": "bench",
            "SKERRY_RELAY_SECRET": "bench-console",
            "SKERRY_MODEL": "openai-compatible/fake",
            "SKERRY_OPENAI_COMPATIBLE_BASE_URL": self.model_url,
            "SKERRY_PLUGINS": shutil.copy(Path(__file__).with_name("add.py"), str(self.folder)),
            "SKERRY_READS_PER_MINUTE": "0",
            "SKERRY_WRITES_PER_MINUTE": "0",
            **(self.postgres or {}),
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        is_new = not self.folder.exists()
        async with super().running():
            if is_new:
                for agent, more in {"plain": {}, "counting": {"enabledTools": {"add": True}}}.items():
                    settings = {"systemPrompt": "Be brief.", **more}
                    await self.call("POST", "/v1/agents", json={"id": agent, "defaultSettings": settings})
                budget = {"per": "user", "period": "day", "maxTokens": 10**9}
                await self.call("POST", "/v1/budgets", json=budget, headers={"x-relay-auth": "bench-console"})
            yield self

    async def ask(
        self, message: str, thread: str | None = None, *, agent: str = "plain", user: str | None = None
    ) -> tuple[str, str]:
        body = {"agentId": agent, "mode": "sync", "input": {"message": message}}
        body |= {"threadId": thread} if thread else {}
        answer = await self.call("POST", "/v1/runs", json=body, headers={"X-User-Id": user} if user else None)
        return answer["content"], answer["threadId"]

    async def stream(self, message: str, *, resumable: bool = False) -> AsyncIterator[str]:
        """Every stream of Skerry's can be resumed."""
        body = {"agentId": "plain", "mode": "stream", "input": {"message": message}}
        async for event in self.events("/v1/runs", b"GENERATION_COMPLETE", json=body):
            if event.get("type") == "STREAMING_CONTENT":
                yield event["delta"]


class Agno(Server):
    name, health_path, database_file = "Agno", "/health", "agno.db"

    @staticmethod
    def install() -> None:
        """With uvloop and httptools, which Skerry has too."""
        if not (done := AGNO_VENV / "installed-with-postgres").exists():
            print(f"Installing Agno {AGNO_VERSION} into {AGNO_VENV}", file=sys.stderr)
            uv, packages = [sys.executable, "-m", "uv", "--quiet"], [f"agno[os,openai,postgres,sqlite]=={AGNO_VERSION}"]
            subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, AGNO_VENV], check=True)
            subprocess.run([*uv, "pip", "install", "--python", AGNO_VENV, *packages, "uvloop", "httptools"], check=True)
            done.touch()

    def launch(self, port: int) -> tuple[list[str], dict[str, str]]:
        uvicorn = [str(AGNO_VENV / "bin" / "uvicorn"), "--app-dir", str(Path(__file__).parent), "agno_server:app"]
        variables = {"MODEL_URL": self.model_url, "AGNO_TELEMETRY": "false", "OTEL_SDK_DISABLED": "true"}
        variables |= {"DATABASE_URL": self.postgres["SKERRY_DATABASE_URL"]} if self.postgres else {}
        options = f"--host 127.0.0.1 --port {port} --no-access-log --timeout-keep-alive 75"
        return [*uvicorn, *options.split()], variables

    async def ask(
        self, message: str, thread: str | None = None, *, agent: str = "plain", user: str | None = None
    ) -> tuple[str, str]:
        form = {"message": message, "session_id": thread or str(uuid.uuid4()), "stream": "false"}
        answer = await self.call("POST", f"/agents/{agent}/runs", data=form | ({"user_id": user} if user else {}))
        return answer["content"], answer["session_id"]

    async def stream(self, message: str, *, resumable: bool = False) -> AsyncIterator[str]:
        form = {"message": message, "session_id": str(uuid.uuid4()), "stream": "true", "background": str(resumable)}
        async for event in self.events("/agents/plain/runs", b"RunCompleted", data=form):
            if event.get("event") == "RunContent" and event.get("content"):
                yield event["content"]

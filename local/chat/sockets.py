"""Keeps a socket open for each adapter that asks for one and has a trigger listening.

Every server holds its own. Discord gives each of them every message and Slack picks one, and either way the message's
id makes its run start once.
"""

import asyncio
import importlib
import logging
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

from chalicelib.automation.chat.adapters import socket_obstacle
from chalicelib.automation.chat.receiving import accept
from chalicelib.automation.chat.service import ChatMessage
from chalicelib.platform.damage import unless_damaged
from chalicelib.platform.errors import Forbidden, SkerryError, StorageUnavailable, Unavailable
from chalicelib.platform.links import Link
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import retry_while_storage_is_down, walk
from chalicelib.resources.adapters import ADAPTERS, SOCKETS, StoredAdapter
from chalicelib.resources.alerts import Alert, raise_alert
from chalicelib.resources.changes import log_record_change
from chalicelib.resources.principal import SENDER
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS

log = logging.getLogger(__name__)

CLIENTS = {"discord": ".discord_gateway", "slack": ".slack_socket_mode"}
"""The module whose `hold` holds each service's socket. It is imported on first use, as its library is an extra."""
LOOK_SECONDS = 1
IDLE_LOOK_SECONDS = 30
"""While no adapter asks for a socket. Saving the first one sends a signal."""
AFTER_FAULT_SECONDS = 30
LONGEST_PAUSE_SECONDS = 120
"""Discord resets the token of a bot that begins more than 1,000 sessions in a day."""
STORAGE_PATIENCE_SECONDS = 600
CLOSE_SECONDS = 2


class Socket:
    """One adapter's connection, with the settings that it was opened with."""

    def __init__(self, scope: Scope, adapter: StoredAdapter, tasks: set[asyncio.Task[Any]]) -> None:
        self._scope, self._adapter, self._tasks = scope, adapter, tasks
        self._in_order = asyncio.Lock()
        self.link = Link(on_change=self._changed)
        self._holding = self._spawn(self.link.keep_up(self._hold, LONGEST_PAUSE_SECONDS))

    def serves(self, scope: Scope, adapter: StoredAdapter) -> bool:
        """A new name costs no connection. Any edit gives one that has failed another try."""
        if adapter.version == self._adapter.version:
            return True
        if self.link.state != "connected" or scope.profile_id != self._scope.profile_id:
            return False
        old, new = (each.opened(scope).model_dump(exclude={"name"}) for each in (self._adapter, adapter))
        if old == new:
            self._adapter = adapter
        return old == new

    def close(self) -> None:
        self.link.on_change = lambda link: None
        self._holding.cancel()

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _hold(self) -> None:
        adapter = self._adapter
        try:
            if obstacle := socket_obstacle(self._scope.platform, adapter.type):
                raise Forbidden(obstacle)
            client = await asyncio.to_thread(importlib.import_module, CLIENTS[adapter.type], __package__)
            await client.hold(adapter.opened(self._scope), self.link, self._store)
        except Forbidden as error:
            if str(error) != self.link.last_error or self.link.state != "failed":
                message = f"The adapter {adapter.id!r} gets no messages. {error}"
                alert = Alert(id=f"refused-socket-{adapter.id}", type="adapter_refused", message=message)
                await raise_alert(self._scope, alert)
            raise
        except SkerryError:
            raise
        except Exception as error:
            raise Unavailable(f"The connection to {adapter.type.title()} failed: {_cause_of(error)}.") from None

    async def _store(self, message: ChatMessage) -> bool:
        """Returns whether the message is stored, and so may be acknowledged. A close does not cut this short."""
        return bool(await asyncio.shield(self._spawn(self._accept(message))))

    async def _accept(self, message: ChatMessage) -> bool:
        scope, adapter_id = self._scope.acting_as(SENDER), self._adapter.id
        try:
            async with self._in_order:
                await retry_while_storage_is_down(lambda: accept(scope, adapter_id, message), STORAGE_PATIENCE_SECONDS)
        except Exception:
            log.exception("A message for the adapter %r could not be stored.", adapter_id)
            return False
        return True

    def _changed(self, link: Link) -> None:
        if link.state == "failed":
            log.warning("The adapter %r is not connected. %s", self._adapter.id, link.last_error)
        self._spawn(_tell_consoles(self._scope))


def _cause_of(error: Exception) -> str:
    """Says why a connection failed, without the error's own words, which may quote a URL that holds a ticket."""
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case ssl.SSLCertVerificationError():
            return "its certificate is not trusted"
        case OSError():
            return f"it could not be reached ({type(error).__name__})"
        case _:
            return f"the exchange broke off ({type(error).__name__})"


async def _tell_consoles(scope: Scope) -> None:
    batch = scope.batch()
    log_record_change(batch, scope, "adapters")
    with suppress(StorageUnavailable):
        await batch.commit()


class Sockets:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._open: dict[str, tuple[Scope, Socket]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def kept_up(self) -> AsyncIterator[None]:
        following = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            following.cancel()
            for _, socket in self._open.values():
                socket.close()
            await asyncio.wait([following, *self._tasks], timeout=CLOSE_SECONDS)

    async def _follow(self) -> NoReturn:
        """It polls, because another server may have made the change. While storage is away, what is open stays so."""
        with self._platform.signals.listen(SOCKETS, IDLE_LOOK_SECONDS) as listener:
            while True:
                try:
                    subjects = [row.value.decode(errors="replace") async for row in walk(self._platform.table, SOCKETS)]
                    await self._match(await self._wanted(subjects))
                    await (asyncio.sleep(LOOK_SECONDS) if subjects else listener.wait())
                except StorageUnavailable:
                    await asyncio.sleep(LOOK_SECONDS)
                except Exception:
                    log.exception("The adapters that have sockets could not be read.")
                    await asyncio.sleep(AFTER_FAULT_SECONDS)

    async def _match(self, wanted: dict[str, tuple[Scope, StoredAdapter]]) -> None:
        for adapter_id, (scope, socket) in list(self._open.items()):
            if not (adapter_id in wanted and socket.serves(*wanted[adapter_id])):
                socket.close()
                del self._open[adapter_id], self._platform.sockets[adapter_id]
                await _tell_consoles(scope)
        for adapter_id in wanted.keys() - self._open.keys():
            scope, adapter = wanted[adapter_id]
            socket = Socket(scope, adapter, self._tasks)
            self._open[adapter_id], self._platform.sockets[adapter_id] = (scope, socket), socket.link
            await _tell_consoles(scope)

    async def _wanted(self, subjects: list[str]) -> dict[str, tuple[Scope, StoredAdapter]]:
        wanted = {}
        for subject in subjects:
            scope, adapter_id = Scope.of_subject(self._platform, subject)
            adapter = await unless_damaged(ADAPTERS.find(scope, adapter_id))
            if adapter and await TRIGGERS.listening(scope, adapter_id):
                wanted[adapter_id] = scope, adapter
        return wanted

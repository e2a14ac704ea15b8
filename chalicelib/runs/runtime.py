"""Everything that a process has plugged in. `chalicelib.wiring` fills it; handlers are given it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from chalicelib.knowledge.service import Knowledge
from chalicelib.platform.batch import Batch
from chalicelib.platform.jobs import Job
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Delete
from chalicelib.providers.models import Models
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.context import Outcome, RunContext
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.engine.records import StoredRun
from chalicelib.tools.functions.sandbox import Sandbox
from chalicelib.tools.mcp.pool import McpClientPool
from chalicelib.tools.registry import Registry


@dataclass
class Delivery:
    job: Job
    deadline: float | None = None
    """When the invocation will be stopped, by the event loop's clock."""
    settled: bool = False

    def settle(self) -> Delete:
        """For a handler that removes the job's row in its own last transaction, which saves one."""
        self.settled = True
        return Delete(self.job.key)


class PromptNote(NamedTuple):
    text: str = ""
    """A paragraph for the system prompt."""
    tools: tuple[str, ...] = ()
    """Tools that it switches on, unless the agent or the thread switches them off."""


class UserData(NamedTuple):
    """One kind of record that is kept of a user. Both functions take the profile's scope and the user's id."""

    export: Callable[[Scope, str], Awaitable[Sequence[CamelModel]]] | None
    erase: Callable[[Scope, str], Awaitable[None]] | None
    """It may be called again after a crash. None is for what goes with the user's threads."""


Program = Callable[[RunContext], Awaitable[Outcome]]
"""A program runs from its start on every claim, and skips the steps that are stored."""

JobHandler = Callable[["Runtime", Delivery], Awaitable[float | None]]
"""A handler returns when to call it again, or None if nothing is left. It may be called twice, even at once."""


@dataclass
class Runtime:
    platform: Platform
    models: Models
    leases: Leases
    tools: Registry = field(default_factory=Registry)
    mcp: McpClientPool = field(default_factory=McpClientPool)
    sandbox: Sandbox = field(default_factory=Sandbox)
    programs: dict[str, Program] = field(default_factory=dict)
    jobs: dict[str, JobHandler] = field(default_factory=dict)
    before_ending: list[Callable[[Scope, StoredRun], Awaitable[None]]] = field(default_factory=list)
    """Each may complete the record of a run that is about to end."""
    on_ending: list[Callable[[Batch, Scope, StoredRun], Awaitable[None]]] = field(default_factory=list)
    """Each adds its writes to the transaction that ends a run."""
    on_erasure: list[Callable[[Scope, str], Awaitable[None]]] = field(default_factory=list)
    """Each removes what it keeps for a thread that is being erased."""
    user_data: dict[str, UserData] = field(default_factory=dict)
    """All that is kept of a user, by its name in their export, in the order in which it is erased."""
    prompt_notes: list[Callable[[RunContext], Awaitable[PromptNote | None]]] = field(default_factory=list)
    """Each may add to what an agent is told and offered."""
    on_close: AsyncExitStack = field(default_factory=AsyncExitStack)
    """What the emulator closes when it stops."""
    on_tick: list[Callable[["Runtime", datetime], Awaitable[None]]] = field(default_factory=list)
    is_small: bool = False
    """This process has little memory, and hands a run on before anything that may need much."""

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.platform, self.models)

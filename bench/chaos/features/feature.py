"""What the campaign needs of a feature."""

import random
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from bench.chaos.audit import Audit
from bench.chaos.load import Load


class Feature(ABC):
    WORK: str
    """What the report calls its work in flight."""
    PROMISE: str
    COUNTS: tuple[str, ...]
    """What a full campaign must have counted."""

    def __init__(self, load: Load) -> None:
        self.load, self.send, self.witness, self.counts = load, load.send, load.witness, load.witness.counts

    async def prepare(self) -> None:  # noqa: B027
        """Runs before the first fault."""

    @abstractmethod
    async def scenario(self, tag: str, dice: random.Random) -> None: ...

    @abstractmethod
    async def audit(self, audit: Audit) -> None:
        """Runs after the last fault, once every run has been checked."""

    def in_flight(self) -> AbstractContextManager[None]:
        return self.witness.doing(self.WORK)

    def require(self, holds: object, *detail: object) -> None:
        self.witness.require(holds, self.PROMISE, detail)

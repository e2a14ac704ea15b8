"""Brings a base's index up to date, in short steps that are each stored."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from chalicelib.knowledge.index import upkeep
from chalicelib.knowledge.index.editor import Editor, Overtaken
from chalicelib.knowledge.index.intake import ROUND_DOCUMENTS, Intake
from chalicelib.knowledge.index.lease import Lease
from chalicelib.knowledge.index.state import Shelf
from chalicelib.knowledge.service import Knowledge

STEP_SECONDS = 600
"""What a step may need: reading a scanned document is the slowest."""

Step = Callable[[], Awaitable[None]]


class Indexer:
    def __init__(self, knowledge: Knowledge, shelf: Shelf) -> None:
        self._knowledge = knowledge
        self._shelf = shelf
        self._intake = Intake(shelf, knowledge.models)

    async def work(self, lease: Lease, deadline: float | None) -> bool:
        """Gives the lease up, and says whether work is left. It looks last, for a job that met the lease has left."""
        holding = asyncio.create_task(lease.hold())
        try:
            while not lease.lost and (step := await self._next_step()):
                with suppress(Overtaken):
                    await step()
                if deadline and deadline - asyncio.get_running_loop().time() < STEP_SECONDS:
                    break
        finally:
            lease.release()
            await holding
        return await self._next_step() is not None

    async def _next_step(self) -> Step | None:
        state = await self._shelf.read_state(ROUND_DOCUMENTS)
        editor = Editor(self._shelf, state, self._knowledge.segments, self._knowledge.embedder)
        if state.manifest.garbage:
            return editor.sweep
        if state.closed:
            return partial(upkeep.demolish, editor)
        if state.removed:
            return partial(upkeep.purge, editor)
        if infos := upkeep.mergeable(state.manifest):
            return partial(upkeep.merge, editor, infos)
        if state.waiting:
            return partial(self._intake.take_round, editor)
        if editor.can_embed and (infos := state.manifest.unembedded(editor.embedder.model_id)):
            return partial(upkeep.heal, editor, infos[0])
        return None

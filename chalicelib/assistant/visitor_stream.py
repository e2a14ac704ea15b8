"""A visitor's conversation as a stream that can be resumed. It is read from the thread, and stores nothing."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from chalicelib.assistant.visitor_view import TURNS_SHOWN, VisitorMessage, answer_of, desk_message, question_of
from chalicelib.platform.damage import unless_damaged
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import TURNS_AFTER_DAMAGE, Handling, StoredThread
from chalicelib.runs.engine.cuts import is_cut, read_cuts
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.messages import find_opening, message_key
from chalicelib.runs.engine.records import StoredRun

MOST_BEHIND = 99
"""How many turns the stream may go on past one whose answer is still to come."""


class ConversationEvent(CamelModel):
    type: Literal["MESSAGE", "HANDLING"]
    seq: int | None = Field(None, description="A message's place in the stream.")
    message: VisitorMessage | None = None
    handling: Handling | None = None


@dataclass
class Cursor:
    """How many turns have had their first message sent, and how many their answer too.

    The two are apart so that a slow answer does not hold back what a person writes meanwhile.
    """

    opened: int
    answered: int

    @classmethod
    def at(cls, seq: int | None, thread: StoredThread) -> "Cursor":
        """With no position in this thread, it starts where the history does."""
        opened, caught_up = divmod(seq or 0, MOST_BEHIND + 1)
        if not seq or opened > thread.turns:
            start = max(thread.turns - TURNS_SHOWN, 0)
            return cls(start, start)
        return cls(opened, max(opened - MOST_BEHIND + caught_up, 0))

    @property
    def seq(self) -> int:
        """It grows whichever count does."""
        return self.opened * (MOST_BEHIND + 1) + MOST_BEHIND - (self.opened - self.answered)


async def new_messages(scope: Scope, thread: StoredThread, cursor: Cursor) -> AsyncIterator[ConversationEvent]:
    """Moves the cursor as far as the thread allows, and yields the messages that it passes."""
    if thread.turns >= TURNS_AFTER_DAMAGE > cursor.opened:  # the turns in between never were
        cursor.opened = cursor.answered = TURNS_AFTER_DAMAGE
    cuts = await read_cuts(scope.table, thread.id)
    pending = {run.turn: run for run_id in thread.pending if (run := await find_run(scope, run_id))}

    async def opening(turn: int) -> tuple[VisitorMessage | None, StoredRun | None]:
        if is_cut(cuts, message_key(thread.id, turn, 0)):
            return None, None
        stored = await unless_damaged(find_opening(scope.table, thread.id, turn))
        run = pending.get(turn) or (await find_run(scope, stored.run_id) if stored and stored.run_id else None)
        return (await question_of(scope, run) if run else desk_message(stored)), run

    while True:
        if cursor.answered < cursor.opened and cursor.answered not in pending:
            question, run = await opening(cursor.answered)
            message = answer_of(run) if question and run else None
            cursor.answered += 1
        elif cursor.opened < min(thread.turns, cursor.answered + MOST_BEHIND):
            message, _ = await opening(cursor.opened)
            cursor.opened += 1
        else:
            return
        if message:
            yield ConversationEvent(type="MESSAGE", seq=cursor.seq, message=message)

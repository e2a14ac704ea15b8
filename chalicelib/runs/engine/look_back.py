"""Reading a thread's messages from a run's own backwards, and no further than its model will be told."""

from typing import Self

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.table import Item, Table
from chalicelib.runs.engine.cuts import Cut, is_cut, read_cuts
from chalicelib.runs.engine.messages import MESSAGE_PREFIX, SUMMARY_MARK, HistoryMessage, message_key, turn_of
from chalicelib.runs.engine.records import StoredRun

FIRST_READ = 256
"""A thread of fewer messages takes one query, and is always read whole."""
LOOKED_AT = 8
"""So many of the latest messages may say how much of the thread the model had room for."""


def summary_ending(for_visitor: bool) -> str:
    """A visitor and the owner see different turns, so neither is ever given the other's summary."""
    return SUMMARY_MARK + ("visitor" if for_visitor else "owner")


class LookBack:
    def __init__(self, table: Table, run: StoredRun, cuts: list[Cut]) -> None:
        self._table, self._run = table, run
        self._partition, self._before = message_key(run.thread_id, run.turn, 1)
        self._cuts = [cut for cut in cuts if cut.end < self._before]
        self._is_whole = False
        self.items: list[Item] = []
        """Messages and summaries in their order, without those that a later run has replaced."""

    @classmethod
    async def open(cls, table: Table, run: StoredRun) -> Self:
        back = cls(table, run, await read_cuts(table, run.thread_id) if run.turn else [])
        await back._read(FIRST_READ)
        return back

    async def to_the_start(self) -> None:
        await self._read(None)

    async def to_the_summary(self, for_visitor: bool) -> Item | None:
        """Reads on until it meets the latest summary, or the start."""
        ending = summary_ending(for_visitor)
        while True:
            for item in reversed(self.items):
                summary = item.key.sort.endswith(ending) and parse_if_sound(item, HistoryMessage)
                if summary and (summary.summarised_in or 0) <= self._run.turn:  # a recording is made after later turns
                    return item
            if self._is_whole:
                return None
            await self._read(3 * max(len(self.items), FIRST_READ))

    async def past_the_room_of(self, model: str) -> None:
        """Reads half as much again as the model last had room for, or all if it had room for all.

        It begins at a round turn, which stays the same for many runs, and so does the start of their requests.
        """
        if self._is_whole or not (sent := self._last_sent_to(model)):
            await self.to_the_start()
            return
        wanted = max(sent * 3 // 2, FIRST_READ)
        while len(self.items) < wanted and not self._is_whole:
            await self._read(max(wanted - len(self.items), FIRST_READ // 4))
        turn = turn_of(self.items[-wanted:][0].key)
        turn -= turn % 2 ** max((self._run.turn - turn).bit_length() - 2, 0)
        start = message_key(self._run.thread_id, turn, 0).sort
        await self._read(None, after=start[:-1])
        self.items = [item for item in self.items if item.key.sort >= start]

    def _last_sent_to(self, model: str) -> int | None:
        for item in reversed(self.items[-LOOKED_AT:]):
            entry = parse_if_sound(item, HistoryMessage)
            if entry and entry.message.role == "assistant" and not (entry.unfinished or entry.author):
                fitting = entry.message.fitting
                return fitting.sent if fitting and fitting.model == model else None
        return None

    async def _read(self, limit: int | None, after: str | None = None) -> None:
        if self._is_whole or (after or "") >= self._before:
            return
        page = await self._table.query(
            self._partition, prefix=MESSAGE_PREFIX, after=after, before=self._before, descending=True, limit=limit
        )
        self._is_whole = limit is None or len(page) < limit
        self._before = page[-1].key.sort if page else self._before
        self.items[:0] = [item for item in page[::-1] if not is_cut(self._cuts, item.key)] if self._cuts else page[::-1]

"""Server-sent events, from bytes that may be split anywhere."""

from typing import NamedTuple

LARGEST_EVENT_BYTES = 32 * 2**20


class Event(NamedTuple):
    name: str
    data: str


class EventTooLarge(Exception):
    pass


class EventReader:
    """An event that no blank line ends is never given, as the standard says: it may have been cut."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._after_cr = False

    def read(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes."""
        text = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        searched = max(len(self._unfinished) - 1, 0)
        self._unfinished += text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if len(self._unfinished) > LARGEST_EVENT_BYTES:
            raise EventTooLarge(f"an event is larger than {LARGEST_EVENT_BYTES // 2**20} MB")
        if (end := self._unfinished.rfind(b"\n\n", searched)) < 0:
            return []
        finished = self._unfinished[:end].decode(errors="replace")
        del self._unfinished[: end + 2]
        return [event for block in finished.split("\n\n") if (event := _event(block))]


def _event(block: str) -> Event | None:
    name, data = "message", []
    for line in block.split("\n"):
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
    return Event(name, "\n".join(data)) if data else None

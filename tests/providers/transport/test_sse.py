import pytest

from chalicelib.providers.transport.sse import LARGEST_EVENT_BYTES, EventReader, EventTooLarge

STREAM = ": comment\n\nevent: ping\ndata: {}\n\n\n\ndata:one\nid: 7\ndata:  twö\u2028\n\ndata: never ended\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_the_same_however_the_bytes_are_split(newline):
    data = STREAM.replace("\n", newline).encode()

    for size in range(1, len(data) + 1):
        reader = EventReader()
        events = [event for start in range(0, len(data), size) for event in reader.read(data[start : start + size])]

        assert events == [("ping", "{}"), ("message", "one\n twö\u2028")]


def test_an_endless_event_is_refused():
    reader = EventReader()
    reader.read(b"data: " + b"x" * (LARGEST_EVENT_BYTES - 6))

    with pytest.raises(EventTooLarge):
        reader.read(b"x")

"""What a run knows of its thread: the turns that its principal may see, with a note on each that has no answer."""

from collections.abc import Iterable, Iterator

from chalicelib.platform.damage import parse, parse_if_sound
from chalicelib.platform.table import Key, Put, Table
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.principal import Principal
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.engine.messages import (
    MESSAGE_PREFIX,
    SUMMARY_MARK,
    HistoryMessage,
    M,
    StoredMessage,
    Unfinished,
    message_key,
    read_message,
)
from chalicelib.runs.engine.records import StoredRun

_LEAVE_IT = "Do not carry out that request, or what is left of it, unless the user asks for it again."
_FAILED = f"[This turn failed before it was finished. {_LEAVE_IT}]"
NOTES: dict[Unfinished | None, str] = {
    "cancelled": f"[The user stopped this turn: the request is cancelled. {_LEAVE_IT}]",
    "error": _FAILED,
    "too_long": _FAILED,
    None: f"[This turn ended with no answer. {_LEAVE_IT}]",
}


async def read_history(table: Table, run: StoredRun, message_type: type[M], *, summarised: bool = False) -> list[M]:
    """What a run starts from: all earlier turns, and its own opening message.

    With `summarised`, the latest summary comes first, in the place of the turns that it covers.
    """
    return list((await read_keyed_history(table, run, message_type, summarised=summarised)).values())


async def read_keyed_history(table: Table, run: StoredRun, message_type: type[M], *, summarised: bool) -> dict[str, M]:
    """The same, with each message under its sort key."""
    partition, first_reply = message_key(run.thread_id, run.turn, 1)
    items = await table.query(partition, prefix=MESSAGE_PREFIX, before=first_reply)
    if not items:  # the thread is being erased
        return {}
    own = parse(items[-1], message_type)  # a run cannot do without its own message
    newest_first, ending = [(items[-1].key.sort, own)], _summary_ending(own.is_visitors)
    for item in reversed(items[:-1]):
        if SUMMARY_MARK not in (key := item.key.sort):
            newest_first.append((key, read_message(item, message_type)))
        elif summarised and key.endswith(ending):
            summary = parse_if_sound(item, message_type)
            if summary and (summary.summarised_in or 0) <= run.turn:  # a recording is made after later turns
                newest_first.append((key, summary))
                break
    history = reversed(newest_first)
    return dict(_visitors_turns(history) if own.is_visitors else history)


def _visitors_turns(history: Iterable[tuple[str, M]]) -> Iterator[tuple[str, M]]:
    """The owner's turns on a visitor's thread are private: a model that saw them could repeat them."""
    theirs = False
    for key, each in history:
        if each.message.role == "user":
            theirs = each.is_visitors
        if theirs:
            yield key, each


def put_summary(run: StoredRun, author: Principal, last_covered: str, text: str) -> Put:
    """A summary is stored right after the last message that it covers, so reading it costs no call of its own."""
    message = Message(role="user", parts=[Text(text=text)])
    summary = StoredMessage(author=author, message=message, summarised_in=run.turn)
    key = Key(thread_partition(run.thread_id), last_covered + _summary_ending(summary.is_visitors))
    return Put(key, summary.encode())


def _summary_ending(for_visitor: bool) -> str:
    """A visitor and the owner see different turns, so neither is ever given the other's summary."""
    return SUMMARY_MARK + ("visitor" if for_visitor else "owner")


def with_notes(history: list[M]) -> list[M]:
    """Closes each unfinished turn with a note, as a model takes a request with no answer for one that still stands.

    A turn that came to nothing is left out if the next one asks the same, or if it was too long for the model.
    """
    told: list[M] = []
    for each in history:
        if told and each.message.role == "user" and (told[-1].unfinished or _is_unanswered(told[-1])):
            _close_turn(told, each)
        told.append(each)
    return told


def _is_unanswered(last: HistoryMessage) -> bool:
    """The first release marked no turn as unfinished. A history that a client gave has no runs, and stays as it is."""
    return last.message.role != "assistant" and bool(last.run_id)


def _close_turn(told: list[M], following: M) -> None:
    last = told.pop() if told[-1].unfinished else None
    how, said = (last.unfinished, last.message.text) if last else (None, "")
    before = told[-1]
    if before.message.role == "user" and not said and (how == "too_long" or _asks_the_same(before, following)):
        told.pop()
        return
    if before.message.role == "assistant":  # a reply that was cut off or rejected, or an assistant's stored text
        said = told.pop().message.text + said
    note = Message(role="assistant", parts=[Text(text=f"{said}\n\n{NOTES[how]}".lstrip())])
    told.append(type(following)(message=note))


def _asks_the_same(one: HistoryMessage, other: HistoryMessage) -> bool:
    return (one.message, one.attachments or None) == (other.message, other.attachments or None)

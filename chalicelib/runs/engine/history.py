"""What a run knows of its thread: the turns that its principal may see, with a note on each that has no answer."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import compress

from pydantic import TypeAdapter, ValidationError

from chalicelib.platform.damage import Damaged, parse
from chalicelib.platform.table import Item, Key, Put, Table
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.principal import Principal
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.engine.look_back import LookBack, summary_ending
from chalicelib.runs.engine.messages import (
    SUMMARY_MARK,
    HistoryMessage,
    M,
    StoredMessage,
    Unfinished,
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


async def read_history(
    table: Table, run: StoredRun, message_type: type[M], *, summarised: bool = False, model: str | None = None
) -> list[M]:
    """What a run starts from: the earlier turns, and its own opening message.

    With `summarised`, the latest summary comes first, in the place of the turns that it covers. With a `model`, turns
    that are far too old to fit it may be missing.
    """
    return (await read_history_items(table, run, message_type, summarised=summarised, model=model))[1]


async def read_history_items(
    table: Table, run: StoredRun, message_type: type[M], *, summarised: bool, model: str | None = None
) -> tuple[list[Item], list[M]]:
    """The same, after the items that hold the messages."""
    back, summary = await LookBack.open(table, run), None
    if not back.items:  # the thread is being erased
        return [], []
    for_visitor = parse(back.items[-1], HistoryMessage).is_visitors  # a run cannot do without its own message
    if summarised:
        summary = await back.to_the_summary(for_visitor)
    elif model and not for_visitor:
        await back.past_the_room_of(model)
    else:
        await back.to_the_start()
    items = [item for item in back.items if SUMMARY_MARK not in item.key.sort]
    if summary:
        items = [summary, *(item for item in items if item.key.sort > summary.key.sort)]
    history = _parse_all(items, message_type)
    known = list(_visitors_turns(history)) if for_visitor else [not each.internal for each in history]
    return list(compress(items, known)), list(compress(history, known))


def _parse_all(items: list[Item], message_type: type[M]) -> list[M]:
    """One call for all is quicker than one for each, which is needed only to get round a damaged message."""
    with suppress(Damaged, ValidationError):
        history = _parser(message_type).validate_json(b"[%b]" % b",".join([item.value for item in items]))
        if len(history) == len(items):
            return history
    return [read_message(item, message_type) for item in items]


@cache
def _parser(message_type: type[M]) -> TypeAdapter[list[M]]:
    return TypeAdapter(list[message_type])  # type: ignore[valid-type]


def _visitors_turns(history: list[M]) -> Iterator[bool]:
    """Notes, and the owner's turns on a visitor's thread, are private: a model that saw them could repeat them."""
    theirs = False
    for each in history:
        if each.message.role == "user":
            theirs = each.is_visitors
        yield each.is_from_desk or (theirs and not each.internal)


def put_summary(run: StoredRun, author: Principal, last_covered: str, text: str) -> Put:
    """A summary is stored right after the last message that it covers, so reading it costs no call of its own."""
    message = Message(role="user", parts=[Text(text=text)])
    summary = StoredMessage(author=author, message=message, summarised_in=run.turn)
    key = Key(thread_partition(run.thread_id), last_covered + summary_ending(summary.is_visitors))
    return Put(key, summary.encode())


def with_notes(history: list[M]) -> list[M]:
    """Closes each unfinished turn with a note, as a model takes a request with no answer for one that still stands.

    A turn that came to nothing is left out if the next one asks the same, or if it was too long for the model.
    """
    told: list[M] = []
    for each in history:
        if told and _is_left_open(told[-1], each):
            _close_turn(told, each)
        told.append(each)
    return told


def _is_left_open(last: HistoryMessage, following: HistoryMessage) -> bool:
    if following.message.role == "user":
        return bool(last.unfinished) or _is_unanswered(last)
    return bool(last.unfinished) and following.is_from_desk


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

"""A thread that has outgrown its model is read only as far back as the model can be told."""

from itertools import pairwise

import pytest

from chalicelib.platform.table import Put
from chalicelib.providers.messages import Fitting, Message, Text
from chalicelib.resources.base import now
from chalicelib.resources.principal import SYSTEM
from chalicelib.runs.engine.cuts import Cut, put_cut
from chalicelib.runs.engine.history import put_summary, read_history
from chalicelib.runs.engine.messages import HistoryMessage, StoredMessage, message_key
from chalicelib.runs.engine.records import StoredRun
from tests.runs.test_recordings import recording_of, replay
from tests.support.server import ok
from tests.support.vendors import Say

TURNS, MODEL = 1000, "a/b"


def run_at(turn):
    return StoredRun(run_id="run", thread_id="thr", created_at=now(), profile_id="default", turn=turn)


def said(turn, role, fitting=None):
    message = Message(role=role, parts=[Text(text=str(turn))], fitting=fitting)
    return Put(message_key("thr", turn, role == "assistant"), StoredMessage(run_id="run", message=message).encode())


@pytest.fixture
async def read(scope, intercept):
    """Gives the texts of a history, and the number of items that were read for it."""
    fitting, counts = Fitting(model=MODEL, sent=200), []
    for first in range(0, TURNS + 1, 50):
        turns = range(first, first + 50)
        await scope.table.transact(*(said(n, "user") for n in turns), *(said(n, "assistant", fitting) for n in turns))

    async def counting(real, *given, **options):
        counts.append(len(items := await real(*given, **options)))
        return items

    async def read(turn=TURNS, **options):
        counts.clear()
        history = await read_history(scope.table, run_at(turn), HistoryMessage, **options)
        return [each.message.text for each in history], sum(counts)

    intercept("query", counting)
    return read


def texts_from(first, last=TURNS):
    return [str(turn) for turn in range(first, last + 1) for _ in "qa"][:-1]


async def test_it_reads_more_than_the_model_had_room_for_from_a_start_that_seldom_moves(read):
    starts = set()
    for turn in range(TURNS - 60, TURNS + 1, 5):
        texts, count = await read(turn, model=MODEL)
        assert texts == texts_from(int(texts[0]), turn) and 300 <= len(texts) <= count < 450
        starts.add(texts[0])
    assert len(starts) <= 2


@pytest.mark.parametrize("options", [{}, {"model": "a/larger"}, {"summarised": True}])
async def test_any_other_reader_gets_the_whole_thread(read, options):
    assert (await read(**options))[0] == texts_from(0)


async def test_a_model_that_had_room_for_all_it_was_given_gets_the_whole_thread(scope, read):
    await scope.table.transact(said(TURNS - 1, "assistant"))
    assert (await read(model=MODEL))[0] == texts_from(0)


async def test_replaced_turns_do_not_count_towards_the_room(scope, read):
    cut = Cut(message_key("thr", 600, 0).sort, message_key("thr", 990, 0).sort)
    await scope.table.transact(put_cut("thr", cut))

    texts, _ = await read(model=MODEL)

    assert len(texts) >= 300 and texts == [text for text in texts_from(int(texts[0])) if not 600 <= int(text) < 990]


@pytest.mark.parametrize(("covered", "most"), [(950, 256), (700, 1024), (3, 2002)])
async def test_it_reads_back_to_the_latest_summary(scope, read, covered, most):
    for turn in (1, covered):
        await scope.table.transact(put_summary(run_at(turn), SYSTEM, message_key("thr", turn, 1).sort, f"to {turn}"))

    texts, count = await read(summarised=True)

    assert texts == [f"to {covered}", *texts_from(covered + 1)] and count <= most + 1


def test_the_model_is_told_the_latest_turns_and_a_late_run_can_be_shown_and_replayed(embedded, model, marker):
    model.script(marker, lambda _: Say("ok"))
    on = {"agentId": embedded.agent(model="anthropic/context-1000")}
    for turn in range(195):
        run = embedded.ask(f"turn-{turn} " + f"{marker} a b c d " * 12, **on)
        on["threadId"] = run["threadId"]

    for seen in model.requests(marker)[-40:]:
        turns = [int(each.text.split()[0].removeprefix("turn-")) for each in seen.messages if each.role == "user"]
        assert len(turns) > 5 and {later - earlier for earlier, later in pairwise(turns)} == {1}
    shown = ok(embedded.api.get(f"/runs/{run['runId']}/request"))["request"]
    assert shown["exact"] and len(shown["messages"]) < 300
    assert len(shown["messages"]) - shown["leftOut"] == len(model.requests(marker)[-1].messages)
    replay(recording_of(embedded, run))

"""How far back a request reached, which tells the next run how much of its thread to read."""

import pytest

from chalicelib.providers.messages import Message, ToolResult
from tests.support.vendors.conversation import ask, assistant, call


@pytest.mark.parametrize(("earlier", "is_cut_off"), [(2, False), (400, True)])
async def test_a_turn_that_goes_as_a_note_does_not_hide_the_turns_before_it(models, earlier, is_cut_off):
    rounds = [
        message
        for number in range(200)
        for message in (
            assistant("", call(f"c{number}")),
            Message(role="tool", parts=[ToolResult(call_id=f"c{number}", content="found " * 20)]),
        )
    ]
    turns = ["An earlier question, in a few words", assistant("An answer")] * earlier
    request = ask("anthropic/context-1000", *turns, "Do much", *rounds, assistant("Done"), "And now?")

    sent = (await models.complete(request)).message.fitting.sent

    assert (sent or len(request.messages)) > len(rounds) + 3
    assert (sent is not None) == is_cut_off

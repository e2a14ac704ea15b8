"""How each protocol's stream ends when its credential is revoked in mid-answer."""

import json
import threading

import pytest

from tests.support.keys import with_key
from tests.support.server import ok
from tests.support.vendors import Say

REQUESTS = {
    "/openai/chat/completions": {
        "model": "general",
        "stream": True,
        "messages": [{"role": "user", "content": "ASKED"}],
    },
    "/openai/responses": {"model": "general", "stream": True, "input": "ASKED"},
    "/ag-ui/general": {"threadId": "t", "runId": "r", "messages": [{"id": "a", "role": "user", "content": "ASKED"}]},
    "/ai-sdk/general": {
        "id": "t",
        "messages": [{"id": "a", "role": "user", "parts": [{"type": "text", "text": "ASKED"}]}],
    },
    "/a2a/general": {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "SendStreamingMessage",
        "params": {"message": {"messageId": "a", "role": "ROLE_USER", "parts": [{"text": "ASKED"}]}},
    },
}


@pytest.fixture
def revoked_stream(embedded, model, marker):
    """Gives the frames that came on a path, whose key was revoked between the answer's two words."""

    def frames_of(path):
        model.script(marker, Say("Earlier Later", hold=(hold := threading.Event())))
        runner, body, frames = with_key(embedded, "runner"), json.dumps(REQUESTS[path]).replace("ASKED", marker), []
        with runner.api.sse(path, method="POST", content=body, headers={"A2A-Version": "1.0"}) as stream:
            for frame in stream:
                if frame.data != "[DONE]":
                    frames.append(frame.json())
                if "Earlier" in frame.data and not hold.is_set():
                    ok(embedded.app.delete(f"/app/keys/{runner.key['id']}"), 204)
                    hold.set()
        return frames

    return frames_of


@pytest.mark.parametrize("path", REQUESTS)
def test_the_stream_ends_with_an_error_in_place_of_the_rest(revoked_stream, path):
    frames = revoked_stream(path)
    assert "error" in frames[-1] or frames[-1].get("type") in ("error", "RUN_ERROR")
    assert "Later" not in json.dumps(frames)


def test_a_response_that_is_resumed_after_the_error_misses_no_event(revoked_stream):
    *_, last_sent, error = revoked_stream("/openai/responses")
    assert error["sequence_number"] == last_sent["sequence_number"]

"""`skerry ask`."""

import json
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chalicelib.platform.errors import SkerryError
from local.cli._client import connect
from local.cli._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url

if TYPE_CHECKING:
    import httpx2

RECONNECT_SECONDS = 60


def ask(
    message: Annotated[str, typer.Argument(help="What to say.")],
    agent: Annotated[str | None, typer.Option(help="The agent's id; by default the thread's, or general.")] = None,
    thread: Annotated[str | None, typer.Option(help="Continue this thread.")] = None,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Ask an agent on a running server, and stream its answer. Ctrl-C cancels the run."""
    from urllib.parse import quote

    with connect(url, data_dir) as api:
        if thread and not agent:
            agent = api.get(f"/threads/{quote(thread, safe='')}").json()["thread"]["modeId"]
        request = {"agentId": agent or "general", "threadId": thread, "input": {"message": message}}
        run = api.post("/runs", json=request).json()
        try:
            for event in _events(api, run["runId"]):
                _show(event)
        except KeyboardInterrupt:
            api.post(f"/runs/{run['runId']}/cancel")
            raise
        _note(f"Go on with --thread {run['threadId']}")


def _events(api: "httpx2.Client", run_id: str) -> Iterator[dict[str, Any]]:
    """Follows the run across a dropped connection or a restart of the server."""
    import httpx2

    after, lost_at = 0, None
    while True:
        try:
            with api.sse(f"/runs/{run_id}/events", params={"after": after}, max_event_size=None) as frames:
                lost_at = None
                for frame in frames:
                    if frame.event == "terminal":
                        return
                    after = int(frame.id)
                    yield json.loads(frame.data)
        except httpx2.TransportError:
            lost_at = lost_at or time.monotonic()
            if time.monotonic() - lost_at > RECONNECT_SECONDS:
                raise
        time.sleep(1)


def _show(event: dict[str, Any]) -> None:
    match event["type"]:
        case "STREAMING_CONTENT":
            print(event["delta"], end="", flush=True)
        case "TOOL_CALL_STARTED":
            _note(f"[{event['name']} {json.dumps(event.get('input'), ensure_ascii=False)}]")
        case "STEP_RESTARTED":
            print(flush=True)
            _note("[the answer was interrupted and starts again]")
        case "GENERATION_COMPLETE":
            print(flush=True)
        case "GENERATION_ERROR":
            raise SkerryError(event["error"])
        case "GENERATION_CANCELLED":
            raise SkerryError("The run was cancelled.")


def _note(text: str) -> None:
    """Kept off standard output, which holds only the answer."""
    typer.secho(text, dim=True, file=sys.stderr)


def register(cli: typer.Typer) -> None:
    cli.command()(ask)

"""`skerry ask`."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.terminal import printable, printable_prose

from ..file_sources import SLOW_REPLY_SECONDS, file_source
from ._client import api_token, connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url

if TYPE_CHECKING:
    import httpx2

DECISIONS = {"y": "allow", "yes": "allow", "t": "allow_thread", "a": "allow_always"}


def ask(
    message: Annotated[str, typer.Argument(help="What to say.")],
    agent: Annotated[str | None, typer.Option(help="The agent's id; by default the thread's, or general.")] = None,
    thread: Annotated[str | None, typer.Option(help="Continue this thread.")] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Send this file too. May be repeated."),
    ] = None,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Ask an agent on a running server, and stream its answer. Ctrl-C cancels the run."""
    with connect(url, data_dir) as api:
        if thread and not agent:
            agent = api.get(f"/threads/{quote(thread, safe='')}").json()["thread"]["modeId"]
        agent = agent or "general"
        if attach and not thread:
            thread = api.post("/threads", json={"modeId": agent}).json()["thread"]["id"]
        given = {"message": message, "attachments": [_attach(api, thread, path) for path in attach or ()] or None}
        run = api.post("/runs", json={"agentId": agent, "threadId": thread, "input": given}).json()
        try:
            for event in _events(url, data_dir, run["runId"]):
                _show(event)
                if event["type"] == "TOOL_APPROVAL_REQUIRED":
                    _decide(api, event)
        except (KeyboardInterrupt, typer.Abort):
            api.post(f"/runs/{run['runId']}/cancel")
            raise
        _note(f"Go on with --thread {run['threadId']}")


def _attach(api: "httpx2.Client", thread_id: str | None, path: Path) -> str:
    name = typer.format_filename(path, shorten=True)
    request = {"threadId": thread_id, "fileName": name, **file_source(api, path)}
    attachment = api.post("/attachments", json=request, timeout=SLOW_REPLY_SECONDS).json()["attachment"]
    if problem := attachment.get("extractionError"):
        _note(f"[{name}: {problem}]")
    return str(attachment["id"])


def _decide(api: "httpx2.Client", event: dict[str, Any]) -> None:
    """With nobody to ask, it never decides: the run waits for whoever does."""
    path = f"/runs/{event['runId']}/approvals/{quote(event['toolCallId'], safe='')}"
    _note(f"{event['name']} needs approval to run with {_as_json(event.get('input'))}")
    if not sys.stdin.isatty():
        target = shlex.quote(str(api.base_url).rstrip("/") + path)
        _note("Waiting for a decision: allow, allow_thread, allow_always or deny. For example:")
        _note(f"""  curl {target} -H "Authorization: Bearer $(skerry token)" -d '{{"decision": "allow"}}'""")
        return
    answer = typer.prompt("Allow it? [y]es, in this [t]hread, [a]lways, [n]o", default="n", err=True)
    try:
        api.post(path, json={"decision": DECISIONS.get(answer.strip().lower(), "deny")})
    except SkerryError as error:  # it expired, or was decided elsewhere; the events say how the run went on
        _note(f"[{error}]")


def _as_json(value: object) -> str:
    """Control characters are spelled out, so that a call's input cannot hide part of itself from who approves it."""
    return printable(json.dumps(value, ensure_ascii=False))


def _events(url: str, data_dir: Path, run_id: str) -> Iterator[dict[str, Any]]:
    """Follows the run across a dropped connection or a restart of the server."""
    from skerry import ApiError, Client

    try:
        with Client(url, api_token(data_dir)) as client:
            for event in client.follow(run_id):
                yield event.to_json()
    except ApiError as error:
        raise SkerryError(str(error)) from None


def _show(event: dict[str, Any]) -> None:
    match event["type"]:
        case "STREAMING_CONTENT":
            # On a terminal, an escape sequence in the answer could hide the approval that follows it.
            print(printable_prose(event["delta"]) if sys.stdout.isatty() else event["delta"], end="", flush=True)
        case "TOOL_CALL_STARTED":
            _note(f"[{event['name']} {_as_json(event.get('input'))}]")
        case "STEP_RESTARTED":
            print(flush=True)
            _note("[the answer was interrupted and starts again]")
        case "GENERATION_COMPLETE":
            print(flush=True)
        case "GENERATION_ERROR":
            raise SkerryError(printable_prose(event["error"]))
        case "GENERATION_CANCELLED":
            raise SkerryError("The run was cancelled.")


def _note(text: str) -> None:
    """Kept off standard output, which holds only the answer."""
    typer.secho(printable_prose(text), dim=True, file=sys.stderr)


def register(cli: typer.Typer) -> None:
    cli.command()(ask)

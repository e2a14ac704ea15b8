"""An MCP server on stdio that starts in milliseconds and can misbehave. Its arguments choose how."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 2000
OBJECT = {"type": "object"}
AWKWARD = {
    "type": "object",
    "properties": {
        "place": {"$ref": "#/$defs/Place"},
        "tags": {"type": "array"},
        "size": {"type": ["integer", "null"]},
    },
    "required": ["place"],
    "$defs": {"Place": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}},
}
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if "modern" in sys.argv else {}
READS = {"readOnlyHint": True}
TOOLS = [
    {"name": "echo", "description": "Says it back.", "inputSchema": OBJECT, "annotations": READS},
    {"name": "awkward", "inputSchema": AWKWARD, "annotations": READS},
    {"name": "wipe", "inputSchema": OBJECT, "annotations": {"destructiveHint": True}},
    *({"name": name, "inputSchema": OBJECT} for name in ("write", "files.read", "files/read", "x" * 100)),
    *(
        {"name": name, "inputSchema": OBJECT}
        for name in ("environment", "picture", "complain", "crash", "hang", "grow")
    ),
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if "ledger" in arguments:
        with Path(arguments["ledger"]).open("a") as ledger:
            print(name, file=ledger)
    if "reply" in arguments:
        return arguments["reply"]
    match name:
        case "hang":
            return None
        case "crash":
            sys.exit(f"crashed with {dict(os.environ)}")
        case "complain":
            return {"content": [{"type": "text", "text": f"refused {os.environ.get('API_KEY')}"}], "isError": True}
        case "picture":
            return {"content": [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(IMAGE).decode()}]}
        case "grow":
            TOOLS.append({"name": "grown", "inputSchema": OBJECT})
            send(method="notifications/tools/list_changed")
    said = dict(os.environ) if name == "environment" else {"tool": name, "pid": os.getpid(), **arguments}
    return {"content": [{"type": "text", "text": json.dumps(said)}]}


def answer(method, params):
    match method:
        case "server/discover" if MODERN:
            return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        case "initialize" if not MODERN:
            info = {"name": "small", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            return {"tools": TOOLS[3:]} if params.get("cursor") else {"tools": TOOLS[:3], "nextCursor": "more"}
        case "tools/call":
            return call(params["name"], params.get("arguments") or {})
    raise LookupError(f"no method {method} for key {os.environ.get('API_KEY')}")


def serve(habits):
    if "dies" in habits:
        sys.exit(f"bad key {os.environ.get('API_KEY')}")
    if "stubborn" in habits:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    print("a banner that is not JSON", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request and "silent" not in habits:
            try:
                if (result := answer(request["method"], request.get("params") or {})) is not None:
                    send(id=request["id"], result=MODERN | result)
            except LookupError as error:
                send(id=request["id"], error={"code": -32601, "message": str(error)})
    if "stubborn" in habits:
        time.sleep(120)


if __name__ == "__main__":
    serve(sys.argv[1:])

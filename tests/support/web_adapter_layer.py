"""Stands in for the Lambda Web Adapter on ministack, which has no response streaming.

As `run.py` in a layer, it makes the template's handler `run.sh` name a Python function. Like the adapter, that starts
the bundle's own run.sh and turns each event into HTTP. Unlike it, it buffers the reply.
"""

import base64
import functools
import http.client
import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

WATCHDOGS = []


@functools.cache
def server_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    root = Path(importlib.util.find_spec("chalicelib").origin).parents[1]
    for program in (root / "run.sh", root / "bin" / "monty"):
        program.chmod(0o755)  # ministack unpacks without modes
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "AWS_LWA_PORT": str(port), "LAMBDA_TASK_ROOT": str(root)}
    server = subprocess.Popen([root / "run.sh"], env=os.environ | variables, stdout=sys.stderr)
    # Lambda ends a function's children with it, and ministack does not. This pipe closes when the function ends.
    WATCHDOGS.append(subprocess.Popen(["/bin/sh", "-c", f"read _; kill {server.pid}"], stdin=subprocess.PIPE))
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return port
        time.sleep(0.05)
    raise RuntimeError("run.sh ended")


def sh(event, context):
    body = base64.b64decode(event["body"]) if event["isBase64Encoded"] else (event["body"] or "").encode()
    query = urlencode(event["multiValueQueryStringParameters"] or {}, doseq=True)
    headers = event["headers"] | {"x-amzn-request-context": json.dumps(event["requestContext"])}
    connection = http.client.HTTPConnection("127.0.0.1", server_port())
    connection.request(event["httpMethod"], f"{event['path']}?{query}", body, headers)
    reply = connection.getresponse()
    return {
        "statusCode": reply.status,
        "headers": {name: value for name, value in reply.getheaders() if name != "transfer-encoding"},
        "body": base64.b64encode(reply.read()).decode(),
        "isBase64Encoded": True,
    }

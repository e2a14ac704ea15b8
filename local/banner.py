"""The start-up message."""

import json
import shlex

from chalicelib.platform.errors import SkerryError
from chalicelib.runs.runtime import Runtime

from .backends import Backend
from .builtin import BuiltinModel

FIRST_RUN = {"agentId": "general", "mode": "stream", "input": {"message": "What is the capital of France?"}}


def say(line: str) -> None:
    print(line, flush=True)


def local_url(host: str, port: int) -> str:
    name = "localhost" if host in ("127.0.0.1", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


async def announce(runtime: Runtime, backend: Backend, builtin: BuiltinModel, host: str, port: int) -> None:
    """Says how to make a first run, then gets its model ready. The server is already answering meanwhile."""
    platform, url, model = runtime.platform, local_url(host, port), None
    try:
        model = await runtime.models.default_model()
        about_model = (
            builtin.describe() if model.startswith("builtin") else f"{model} answers; SKERRY_MODEL changes it."
        )
    except SkerryError as error:
        about_model = f"No model is ready. {error}"
    # A secret that the operator chose stays out of the output, which may be going to a log.
    token = "$SKERRY_API_TOKEN" if platform.settings.api_token else platform.secrets.api_token.get_secret_value()
    curl = f'curl -N {url}/v1/runs -H "Authorization: Bearer {token}" -d {shlex.quote(json.dumps(FIRST_RUN))}'
    relay = (
        "$SKERRY_RELAY_SECRET" if platform.settings.relay_secret else platform.secrets.relay_secret.get_secret_value()
    )
    say(
        f"Skerry is listening on {url}\n{backend.note}\n{about_model}\n\n"
        f"Open the console:\n\n  {url}/#secret={relay}\n\nOr ask from a shell:\n\n  {curl}\n\nCtrl-C stops it."
    )
    if model and model.startswith("builtin"):
        builtin.start()
    await runtime.models.warm_up()

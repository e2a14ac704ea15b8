"""The start-up message."""

import json
import shlex

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.links import Relay
from chalicelib.platform.ports import Platform
from chalicelib.resources.credentials import Credential, valid_secret, variable_in_force
from chalicelib.resources.server_settings import read_settings
from chalicelib.runs.runtime import Runtime

from .backends import Backend
from .builtin import BuiltinModel

FIRST_RUN = {"agentId": "general", "mode": "stream", "input": {"message": "What is the capital of France?"}}


def say(line: str) -> None:
    print(line, flush=True)


def local_url(host: str, port: int) -> str:
    name = "localhost" if host in ("127.0.0.1", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def about_relay(relay: Relay) -> str:
    link, name = relay.link, f"The relay to port {relay.remote_port} of {relay.destination}"
    if link.state == "failed":
        return f"{name} is down, and keeps trying. {link.last_error}"
    return f"{name} is {link.state}."


async def _printable(platform: Platform, name: Credential) -> str:
    """A secret from a variable stays out of the output, which may be going to a log."""
    settings = await read_settings(platform.table)
    if variable_in_force(platform, settings, name):
        return f"$SKERRY_{name.upper()}"
    return valid_secret(platform, settings, name).get_secret_value()


async def announce(runtime: Runtime, backend: Backend, builtin: BuiltinModel, host: str, port: int) -> None:
    """Says how to make a first run, then gets the built-in model ready. The server is already answering meanwhile."""
    platform, url, model = runtime.platform, local_url(host, port), None
    try:
        model = await runtime.models.default_model()
        about_model = (
            builtin.describe() if model.startswith("builtin") else f"{model} answers; SKERRY_MODEL changes it."
        )
    except SkerryError as error:
        about_model = f"No model is ready. {error}"
    token, relay = await _printable(platform, "api_token"), await _printable(platform, "relay_secret")
    curl = f'curl -N {url}/v1/runs -H "Authorization: Bearer {token}" -d {shlex.quote(json.dumps(FIRST_RUN))}'
    reach = ""
    if platform.relay:
        public_url = str(platform.settings.public_url).rstrip("/")
        reach = f"Its public address is {public_url}\n{about_relay(platform.relay)}\n"
    say(
        f"Skerry is listening on {url}\n{reach}{backend.note}\n{about_model}\n\n"
        f"Open the console:\n\n  {url}/#secret={relay}\n\nOr ask from a shell:\n\n  {curl}\n\nCtrl-C stops it."
    )
    if model and model.startswith("builtin"):
        builtin.start()

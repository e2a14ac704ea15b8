"""Runs llama.cpp's server on loopback. Runs in the child process."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import httpx2
import xllamacpp

from chalicelib.providers.local_model import LocalEndpoint
from chalicelib.providers.messages import ModelError

from .choices import VARIABLE, Choice

MAX_ANSWER_TOKENS = 2048
ERRORS_ONLY = 1


@contextmanager
def serving(choice: Choice, path: Path) -> Iterator[LocalEndpoint]:
    key = secrets.token_urlsafe(32)  # any web page can reach a loopback port, and llama.cpp allows every origin
    with TemporaryFile("w+", errors="replace") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
        try:
            server = xllamacpp.Server(_parameters(choice, path, key))
        except RuntimeError as error:
            log.seek(0)
            cause = log.readline().partition(" E ")[2].strip() or error
            raise ModelError(
                f"llama.cpp could not load {path} ({cause}). "
                f"If the file is damaged, delete it and fetch it again; or set {VARIABLE} to another model."
            ) from error
    address = server.listening_address
    yield LocalEndpoint(f"{address}/v1", key, choice.id, _context_length(address, key))


def _parameters(choice: Choice, path: Path, key: str) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {choice.id}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.offline, params.ui, params.endpoint_slots = True, False, False
    params.verbosity = ERRORS_ONLY

    params.n_ctx = choice.context_length
    params.cache_ram_mib = 512  # for the prompts of other threads; llama.cpp's own default is 8 GiB
    # Its threads spin while they wait for each other, so taking every core stalls both it and the API.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(max((os.cpu_count() or 1) // 2, 1), 8)

    # Defaults for a request that gives none. Small models ramble when sampled warmly, and loop when sampled coldly.
    params.n_predict = MAX_ANSWER_TOKENS
    params.sampling.temp = 0.2
    params.sampling.penalty_repeat = 1.05
    return params


def _context_length(address: str, key: str) -> int:
    reply = httpx2.get(f"{address}/props", headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60)
    return int(reply.raise_for_status().json()["default_generation_settings"]["n_ctx"])

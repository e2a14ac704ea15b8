"""Replays a recording's file on a store that is thrown away."""

import json
import tempfile
from pathlib import Path

from pydantic import ValidationError

from chalicelib.platform.errors import Invalid
from chalicelib.platform.settings import Settings
from chalicelib.resources.base import invalid_input
from chalicelib.runs.recordings.recording import Recording
from chalicelib.runs.recordings.replay import replay
from chalicelib.wiring import assemble

from .backends import open_backend


async def replay_file(raw: bytes) -> Recording:
    """Raises the first `Difference`. No variable of this machine is read, so there is no key to call anything with."""
    settings = Settings.model_construct(embeddings="off", environ={})
    try:
        recording = Recording.model_validate_json(raw.decode(json.detect_encoding(raw), errors="replace"))
        with tempfile.TemporaryDirectory() as folder:
            async with open_backend("embedded", Path(folder), settings) as backend:
                await replay(assemble(backend.platform), recording)
    except ValidationError as error:
        raise Invalid(f"This is not a recording from GET /v1/runs/{{id}}/recording: {invalid_input(error)}") from None
    return recording

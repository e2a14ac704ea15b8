"""Downloads a model into the Hugging Face cache. Runs in the child process."""

import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils.tqdm import tqdm

from chalicelib.providers.messages import ModelError

from .choices import Cache, Choice

LOGGED_BAR_SECONDS = 5


def fetch(choice: Choice, cache: Cache, patience: float, say: Callable[[str], None]) -> Path:
    """Returns a GGUF file. `patience` is how many seconds the hub has for its first answer."""
    repo = choice.repo
    assert repo

    def download(file: str, bar: Any = None) -> Path:
        return Path(hf_hub_download(repo, file, cache_dir=cache.hub, token=False, tqdm_class=bar))

    try:
        # Left to itself, a download retries an unreachable hub for over 20 s, and then hides the cause.
        size = get_hf_file_metadata(hf_hub_url(repo, choice.file), token=False, timeout=patience).size
        say(f"Downloading {repo} ({(size or 0) / 1e6:,.0f} MB) to {cache.hub}. Runs wait for it.")
        weights = download(choice.file, None if sys.stderr.isatty() else _logged_bar(say))
        if not choice.needs_conversion:
            return weights

        from .convert import DESCRIPTIONS, convert

        for file in DESCRIPTIONS:
            download(file, partial(tqdm, disable=True))
        say("Converting it to GGUF.")
        convert(weights.parent, choice.converted_path(cache))
        return choice.converted_path(cache)
    # hf_xet reports a broken transfer as a RuntimeError.
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelError(f"Could not fetch {repo}/{choice.file}: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    hub = httpx2.URL(constants.ENDPOINT).host
    match error:
        case OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case HfHubHTTPError() if error.response.status_code in (401, 403, 404):
            return f"{hub} answered {error.response.status_code}, so the name is wrong or the file is not open to you"
        case HfHubHTTPError():
            return f"{hub} answered {error.response.status_code}"
        case httpx2.HTTPError():
            return f"{hub} cannot be reached ({error})"
        case _:
            return str(error).rstrip(".")


def _logged_bar(say: Callable[[str], None]) -> partial[tqdm]:
    """Where there is no terminal to redraw, the hub's client would show nothing: give the bar a line now and then."""

    class Lines(io.TextIOBase):
        def write(self, drawn: str) -> int:
            if line := drawn.replace("\x1b[A", "").strip():
                say(line)
            return len(drawn)

    return partial(tqdm, file=Lines(), mininterval=LOGGED_BAR_SECONDS, ascii=True)

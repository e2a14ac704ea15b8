"""Which model to run, and whether it is on disk. Needs no network and none of the hub's libraries."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from chalicelib.providers.messages import ModelError

VARIABLE = "SKERRY_BUILTIN_MODEL"


@dataclass(frozen=True)
class Cache:
    """The Hugging Face cache, which other tools and every Skerry data folder share."""

    hub: Path
    converted: Path

    @classmethod
    def named_by(cls, environ: Mapping[str, str]) -> "Cache":
        # huggingface_hub works this out only from os.environ, and is too slow to import at start-up.
        caches = Path(environ.get("XDG_CACHE_HOME") or Path(environ.get("HOME", "~"), ".cache"))
        home = Path(environ.get("HF_HOME") or caches / "huggingface").expanduser()
        return cls(Path(environ.get("HF_HUB_CACHE") or home / "hub").expanduser(), home / "assets" / "skerry")


@dataclass(frozen=True, kw_only=True)
class Choice:
    file: str
    """The weights: a file in `repo`, or else a path on this machine."""
    repo: str | None = None
    download_size: str = "its weights"
    context_length: int = 16_384
    """The most to allocate. A model that was trained on less gets less."""
    caveat: str = ""

    @property
    def needs_conversion(self) -> bool:
        return self.repo is not None and self.file.endswith(".safetensors")

    @property
    def id(self) -> str:
        name = PurePath(self.repo or "").name if self.needs_conversion else PurePath(self.file).stem
        return re.sub(r"[^a-z0-9._-]+", "-", name.lower())

    def converted_path(self, cache: Cache) -> Path:
        return cache.converted / f"{self.id}-q8_0.gguf"

    def on_disk(self, cache: Cache) -> Path | None:
        """The GGUF file, if it is ready to load."""
        if self.repo is None:
            places = [Path(self.file)]
        elif self.needs_conversion:
            places = [self.converted_path(cache)]
        else:
            snapshots = cache.hub / f"models--{self.repo.replace('/', '--')}" / "snapshots"
            places = [snapshot / self.file for snapshot in snapshots.glob("*")]
        # Unlike Path's, the functions of os.path do not raise for a name that is too long or a folder that is locked.
        return max(filter(os.path.isfile, places), key=lambda path: path.stat().st_mtime, default=None)


DEFAULT = Choice(
    repo="Qwen/Qwen2.5-1.5B-Instruct-GGUF", file="qwen2.5-1.5b-instruct-q4_k_m.gguf", download_size="1.1 GB"
)
SMALL = Choice(
    repo="HuggingFaceTB/SmolLM2-135M-Instruct",
    file="model.safetensors",
    download_size="270 MB",
    context_length=8192,
    caveat="It is weak: it often gets facts and sums wrong, and it cannot call tools.",
)


def choices(environ: Mapping[str, str]) -> list[Choice]:
    """The models to try, best first. One that the operator named has no fallback."""
    name = environ.get(VARIABLE, "").strip()
    if not name:
        return [DEFAULT, SMALL]
    if name in ("small", SMALL.repo):
        return [SMALL]
    return [_named_gguf(name)]


def _named_gguf(name: str) -> Choice:
    if not name.lower().endswith(".gguf"):
        raise ModelError(
            f"{VARIABLE} is {name!r}. Set it to 'small', to OWNER/REPO/FILE.gguf on Hugging Face, "
            "or to the path of a .gguf file."
        )
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    on_hub = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)/(.+)", name)
    if os.path.isfile(path) or not on_hub:  # noqa: PTH113
        return Choice(file=str(path.absolute()))
    if re.search(r"-\d{5}-of-\d{5}\.gguf$", name):
        raise ModelError(
            f"{VARIABLE} names one part of a split model. Download all the parts, and set it to the first one's path."
        )
    choice = Choice(repo=on_hub[1], file=on_hub[2])
    return DEFAULT if (choice.repo, choice.file) == (DEFAULT.repo, DEFAULT.file) else choice

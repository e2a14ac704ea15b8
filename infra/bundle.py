"""The zip that all four functions run."""

import importlib.util
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import chalicelib
import skerry
from chalicelib.platform.errors import Invalid, TooLarge

from . import libraries
from .libraries import ROOT

LIMIT_BYTES = 240 * 2**20
"""Lambda unpacks 250 MB, layers included. The rest is for the Web Adapter's."""

STREAMING_HANDLER = "run.sh"
# The adapter starts this in place of Lambda's bootstrap, which is what would have put boto3 on the path.
STREAMING_SCRIPT = """#!/bin/sh
cd "$LAMBDA_TASK_ROOT"
export PYTHONPATH="$LAMBDA_TASK_ROOT:$LAMBDA_RUNTIME_DIR"
exec python3 -c 'from skerry.app import app; from chalicelib.api.web_adapter import serve; serve(app)'
"""


def build_bundle(out: Path, plugins: Iterable[str], say: Callable[[str], None]) -> Path:
    """The same input gives the same bytes. The libraries are kept in `out` for the next time."""
    sources = [Path(chalicelib.__file__).parent, *map(_plugin_source, plugins)]
    if (python := libraries.find_python()) is None:
        say(f"No Python {libraries.PYTHON} is installed, so nothing is compiled ahead and cold starts are slower.")
    kept, bundle = out / f"libraries-{libraries.fingerprint(python)}.zip", out / "bundle.zip"
    with tempfile.TemporaryDirectory(dir=out) as name:
        scratch = Path(name).resolve()
        if not kept.exists():
            say("Installing the libraries for Lambda; the first time takes a minute or two.")
            libraries.install(scratch / "libraries")
            _pack(scratch / "libraries", scratch / "libraries.zip", python)
            for old in out.glob("libraries-*.zip"):
                old.unlink()
            (scratch / "libraries.zip").replace(kept)
        _gather(sources, scratch / "source")
        shutil.copy(kept, scratch / bundle.name)
        _pack(scratch / "source", scratch / bundle.name, python)
        (scratch / bundle.name).replace(bundle)
    size = unpacked_bytes(bundle)
    if size > LIMIT_BYTES:
        raise TooLarge(f"The bundle unpacks to {size >> 20} MB, and Lambda has room for {LIMIT_BYTES >> 20}.")
    say(f"Bundled {bundle}: {bundle.stat().st_size >> 20} MB, {size >> 20} MB unpacked.")
    return bundle


def unpacked_bytes(bundle: Path) -> int:
    with zipfile.ZipFile(bundle) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def _plugin_source(module: str) -> Path:
    spec = importlib.util.find_spec(top := module.partition(".")[0])
    if spec is None or not spec.has_location or spec.origin is None:
        raise Invalid(f"SKERRY_PLUGINS: {top} must be a module or package that can be imported here, to be bundled.")
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def _gather(sources: Iterable[Path], folder: Path) -> None:
    (folder / "skerry").mkdir(parents=True)
    for source in (Path(skerry.__file__), ROOT / "app.py"):
        shutil.copy(source, folder / "skerry")
    for source in sources:
        if source.is_dir():
            ignored = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(source, folder / source.name, ignore=ignored, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder)
    (folder / STREAMING_HANDLER).write_text(STREAMING_SCRIPT, newline="\n")


def _pack(folder: Path, target: Path, python: str | None) -> None:
    """Modes are stated, because Windows has none and Lambda runs as a user who owns nothing."""
    if python:
        libraries.precompile(folder, python)
    with zipfile.ZipFile(target, "a") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            runs = entry.filename == STREAMING_HANDLER or entry.filename.startswith("bin/")
            entry.create_system, entry.external_attr = 3, (0o100755 if runs else 0o100644) << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=4)

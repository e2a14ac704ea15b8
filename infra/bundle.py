"""The zip that every function runs."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import chalicelib
import skerry
from chalicelib.platform.errors import Invalid, TooLarge

from . import libraries
from .libraries import ROOT
from .plugins import BundledPlugins

LIMIT_BYTES = 240 * 2**20
"""Lambda unpacks 250 MB, layers included. The rest is for the Web Adapter's."""

OUR_SOURCES = {
    Path(chalicelib.__file__).parent: "chalicelib",
    Path(skerry.__file__): "skerry/__init__.py",
    Path(skerry.__file__).with_name("_client"): "skerry/_client",
    ROOT / "app.py": "skerry/app.py",
}
IN_LAMBDAS_RUNTIME = {"boto3", "botocore"}

STREAMING_HANDLER = "run.sh"
# The adapter starts this in place of Lambda's bootstrap, which is what would have put boto3 on the path.
STREAMING_SCRIPT = """#!/bin/sh
cd "$LAMBDA_TASK_ROOT"
export PYTHONPATH="$LAMBDA_TASK_ROOT:$LAMBDA_RUNTIME_DIR"
exec python3 -c 'from skerry.app import app; from chalicelib.api.web_adapter import serve; serve(app)'
"""


def build_bundle(out: Path, plugins: BundledPlugins, say: Callable[[str], None]) -> Path:
    """The same input gives the same bytes. The libraries are kept in `out` for the next time."""
    sources = OUR_SOURCES | plugins.sources
    if holder := next((source for source in sources if out.resolve().is_relative_to(source)), None):
        raise Invalid(f"The package {holder} is bundled whole, and would take in {out}. Give an --out outside it.")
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
    if missing := _missing_from(bundle, plugins.libraries):
        say(f"Warning: plug-ins import libraries that Lambda will not have: {', '.join(missing)}.")
    return bundle


def unpacked_bytes(bundle: Path) -> int:
    with zipfile.ZipFile(bundle) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def _missing_from(bundle: Path, imported: set[str]) -> list[str]:
    with zipfile.ZipFile(bundle) as archive:
        bundled = {name.partition("/")[0].partition(".")[0] for name in archive.namelist()}
    return sorted(imported - bundled - IN_LAMBDAS_RUNTIME)


def _gather(sources: Mapping[Path, str], folder: Path) -> None:
    (folder / "skerry").mkdir(parents=True)
    for source, name in sources.items():
        if source.is_dir():
            ignored = shutil.ignore_patterns("__pycache__", ".*", "*.env")
            shutil.copytree(source, folder / name, ignore=ignored, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder / name)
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

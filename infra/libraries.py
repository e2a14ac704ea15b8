"""The libraries that Lambda needs, built for its platform from any machine."""

import hashlib
import importlib.metadata
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from chalicelib.platform.errors import SkerryError

from . import trimming

ROOT = Path(__file__).parents[1]
LOCK = ROOT / "requirements.lock"
PYTHON = "3.12"
PLATFORM = "x86_64-manylinux_2_34"
"""Amazon Linux 2023."""

LOCAL_ONLY = {
    *("gguf", "huggingface-hub", "onnxruntime", "threadpoolctl", "tokenizers", "xllamacpp"),
    *("asyncpg", "localstack-client", "moto", "rich", "typer", "uv", "uvloop"),
    "boto3",  # Lambda's runtime has it
    "chalice",  # two of its files run on Lambda; the rest, with its dependencies, only deploys
}


def wanted() -> list[str]:
    """Every dependency that is not known to be local, so that a new one is bundled without a word here."""
    required = (line for line in importlib.metadata.requires("skerry") or () if "extra ==" not in line)
    return sorted(line for line in required if re.split(r"[^\w.-]", line)[0].lower() not in LOCAL_ONLY)


def fingerprint(python: str | None) -> str:
    files = (LOCK, Path(__file__), Path(trimming.__file__))
    recipe = b"".join(file.read_bytes() for file in files) + repr((wanted(), bool(python))).encode()
    return hashlib.sha256(recipe).hexdigest()[:16]


def find_python() -> str | None:
    """An interpreter of Lambda's version, to compile with."""
    if f"{sys.version_info.major}.{sys.version_info.minor}" == PYTHON:
        return sys.executable
    command = [find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", PYTHON]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def install(folder: Path) -> None:
    """With uv, because pip would choose dependencies by this machine's platform and not by Lambda's."""
    command = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--link-mode", "copy"]
    command += ["--python-version", PYTHON, "--python-platform", PLATFORM, "--only-binary", ":all:"]
    command += ["--target", str(folder), "--constraints", LOCK.as_uri(), *wanted()]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise SkerryError(f"Lambda's libraries could not be installed:\n{result.stderr.strip()}")
    chalice = importlib.util.find_spec("chalice")
    assert chalice and chalice.origin
    (folder / "chalice").mkdir()
    for name in ("__init__.py", "app.py"):
        shutil.copy(Path(chalice.origin).with_name(name), folder / "chalice")
    trimming.trim(folder)
    for script in (folder / "bin").iterdir():
        if script.name != "monty":
            script.unlink()


def precompile(folder: Path, python: str) -> None:
    """Lambda's code is read-only, so what is not compiled here is compiled again at every cold start."""
    options = ["-q", "-f", "-j", "0", "--invalidation-mode", "unchecked-hash", "-s", str(folder), "-p", "/var/task"]
    if (result := subprocess.run([python, "-I", "-m", "compileall", *options, folder], capture_output=True)).returncode:
        raise SkerryError(f"The bundle does not compile:\n{result.stdout.decode(errors='replace')}")
    trimming.drop_unused_bytecode(folder)

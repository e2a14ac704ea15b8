"""Takes out of the installed libraries what never runs on Lambda. Every module that a plug-in could call stays."""

import shutil
import struct
from pathlib import Path

UNUSED = (
    *("numpy/**/tests", "jsonschema/tests", "jsonschema/benchmarks", "regex/tests", "referencing/tests"),
    *("numpy/_core/include", "numpy/**/*.a", "numpy/**/*.pyi", "*.dist-info/sboms"),
    "aws_lambda_powertools/event_handler/openapi/swagger_ui/*.min.*",
)
NEVER_IMPORTED = (
    *("openai/*/admin", "openai/*/beta", "openai/*/live", "openai/*/realtime", "openai/*/fine_tuning"),
    *("aws_lambda_powertools/event_handler", "numpy/f2py", "pydantic/v1", "dns"),
)
"""Skerry does not import these, so they need no bytecode."""

ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"


def trim(folder: Path) -> None:
    for path in [path for pattern in UNUSED for path in folder.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for library in folder.rglob("*.so"):
        strip(library)


def drop_unused_bytecode(folder: Path) -> None:
    for cache in [cache for pattern in NEVER_IMPORTED for cache in folder.glob(f"{pattern}/**/__pycache__")]:
        shutil.rmtree(cache)


def strip(library: Path) -> None:
    """Cuts off the debugging data, which follows the last segment. The loader reads only the segments.

    The `strip` of macOS or Windows cannot read a Linux library. The offsets are those of elf(5).
    """
    with library.open("r+b") as file:
        header = file.read(64)
        if not header.startswith(ELF_64_LITTLE_ENDIAN):
            return
        table_at, entry_size, entries = struct.unpack_from("<32xQ14xHH", header)
        file.seek(table_at)
        segments = [struct.unpack_from("<8xQ16xQ", file.read(entry_size)) for _ in range(entries)]
        file.truncate(max(file.tell(), *(offset + size for offset, size in segments)))
        file.seek(0)
        file.write(header[:40] + bytes(8) + header[48:60] + bytes(4))  # it now has no table of sections

"""Starts ministack, on its own interpreter, so that all instances of all functions share one unpacked bundle.

By itself it unpacks over 200 MB for every cold start and deletes them at every change to a function. On a busy disk
that holds requests up for minutes.
"""

import hashlib
import tempfile
import threading
from pathlib import Path
from zipfile import ZipFile

from ministack.app import main

extract_all, unpacking = ZipFile.extractall, threading.Lock()


def link_to_shared_copy(archive, folder):
    contents = repr([(entry.filename, entry.CRC) for entry in archive.infolist()])
    shared = Path(tempfile.gettempdir(), f"unpacked-{hashlib.sha256(contents.encode()).hexdigest()}")
    with unpacking:
        if not shared.exists():
            extract_all(archive, shared)
    for entry in shared.iterdir():
        Path(folder, entry.name).symlink_to(entry)


if __name__ == "__main__":
    ZipFile.extractall = link_to_shared_copy
    main()

"""Finds the built-in model's process under a parent that a test started."""

import time
from contextlib import suppress

import psutil


def model_processes(parent_pid):
    found = []
    for child in psutil.Process(parent_pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "skerry.local.builtin.child" in child.cmdline():
                found.append(child)
    return found


def wait_until_gone(process):
    """An orphan stays a zombie in a container whose first process reaps nothing."""
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
                raise AssertionError("The model's process outlived its parent.")
            time.sleep(0.02)

"""Runs a few lines of Python in a process of their own."""

import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.environment import clean_environment

ROOT = Path(__file__).parents[2]


@contextmanager
def script(source, home, **variables):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    environment = clean_environment(home, PYTHONPATH=str(ROOT), **variables)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=home, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(source, home, **variables):
    with script(source, home, **variables) as process:
        output = process.communicate()[0]
    assert process.returncode == 0
    return output.strip()


def race(source, home, count):
    """Each script calls `input("ready\\n")`, and all go on from there at once. Returns what they then print."""
    with ExitStack() as stack:
        processes = [stack.enter_context(script(source, home)) for _ in range(count)]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
        for process in processes:
            print(file=process.stdin, flush=True)
        outputs = [process.communicate()[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * count
    return outputs

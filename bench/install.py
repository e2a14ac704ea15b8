"""Times a fresh clone to its server's first answer, beside an earlier commit: `python -m bench.install`.

Each side has an empty home, and so an empty cache of packages. Only what is committed is cloned.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

from tests.support.environment import clean_environment, download_variables, free_port

ROOT = Path(__file__).parents[1]
RELEASE = "686e01a"


def answers(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except ConnectionError:
        return False
    finally:
        connection.close()


def cpu_seconds(make: psutil.Process) -> float:
    """Of `make` and of all that it started. A process that has ended is counted with its parent."""
    total = 0.0
    for process in (make, *make.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def make_run(clone: Path, environment: dict[str, str]) -> tuple[float, float]:
    """The seconds until the first answer, by the clock and of CPU."""
    port, started = free_port(), time.monotonic()
    make = psutil.Popen(["make", "run", f"ARGS=--port {port}"], cwd=clone, env=environment, stdout=subprocess.DEVNULL)
    try:
        while not answers(port):
            if make.poll() is not None:
                raise SystemExit("`make run` ended before its server answered.")
            time.sleep(0.05)
        return time.monotonic() - started, cpu_seconds(make)
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in make.children(recursive=True):
                process.terminate()
        make.wait()


def measure(commit: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        clone = Path(name, "skerry")
        # The release would download its built-in model once it listens, which is no part of this figure.
        environment = clean_environment(name, **download_variables() | {"HF_HUB_OFFLINE": "1"})
        started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["git", "clone", "--quiet", "--no-local", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        cloned, cloning_cpu = time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
        wall, cpu = make_run(clone, environment)
        again, again_cpu = make_run(clone, environment)
    wall, cpu = wall + cloned, cpu + cloning_cpu
    print(f"{commit:10} {wall:6.1f} s, {cpu:5.1f} s of CPU; the next start {again:4.1f} s, {again_cpu:.1f} s of CPU")
    return wall, cpu


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default=RELEASE, help="the commit to compare with")
    (wall_before, cpu_before), (wall, cpu) = measure(parser.parse_args().baseline), measure("HEAD")
    print(f"HEAD takes {wall / wall_before:.0%} of the time, and {cpu / cpu_before:.0%} of the CPU.")

"""The time from restarting a killed server to the ending of the runs that it held, at the default lease."""

import argparse
import random
import statistics
import tempfile
import threading
import time

from tests.support.server import Server
from tests.support.vendors import ModelServer, Say

RUNS = 10


def recover(server: Server, model: ModelServer, held_for: float) -> float:
    model.script("Go", Say("Never finished.", hold=threading.Event()))
    run_ids = [server.submit("Go")["runId"] for _ in range(RUNS)]
    for run_id in run_ids:
        server.wait_for_event(run_id, "STREAMING_CONTENT")
    time.sleep(held_for)
    server.kill()
    model.script("Go", Say("Finished."))
    began = time.monotonic()
    server.start()
    answers = {server.finished(run_id).get("content") for run_id in run_ids}
    assert answers == {"Finished."}, answers
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos.recovery", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds, dice = parser.parse_args().rounds, random.Random(1)
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, Server(folder, model.environment()) as server:
        # The kill falls anywhere in the cycles of lease renewal and of the sweep.
        times = [recover(server, model, dice.uniform(0, 8)) for _ in range(rounds)]
    print(
        f"From the restart command to the last ending of {RUNS} killed runs, in {rounds} rounds: "
        f"least {min(times):.1f} s, median {statistics.median(times):.1f} s, most {max(times):.1f} s."
    )


if __name__ == "__main__":
    main()

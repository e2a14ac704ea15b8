"""Agents that delegate ten ways, three deep, under one token limit and through kills. It exits 1 past the limit."""

import argparse
import random
import sys
import tempfile
import time

from tests.support.family import LIMIT, delegating_agent, spent_by
from tests.support.server import Server
from tests.support.vendors import ModelServer

MOST_TIMES_THE_LIMIT = 1.25


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos.family", description=__doc__)
    parser.add_argument("--rounds", type=int, default=6, help="every second one kills the server")
    rounds, dice, broken = parser.parse_args().rounds, random.Random(1), False
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, Server(folder, model.environment()) as server:
        for number in range(rounds):
            marker = f"family{number}"
            agent_id = delegating_agent(server, model, marker)
            run_id = server.submit(marker, agentId=agent_id)["runId"]
            if killed := number % 2:
                server.wait_for_event(run_id, "SUB_AGENT_STARTED")
                time.sleep(dice.uniform(0, 0.2))
                server.kill()
                server.start()
            run, spent = server.finished(run_id), spent_by(server, f"{marker}-")
            shown = run["usage"]["totalTokens"]
            print(
                f"{'Killed once' if killed else 'Not killed'}: {spent:,} tokens of {LIMIT:,} were spent, in "
                f"{len(model.requests(marker))} calls. The run shows {shown:,}, and ended as {run.get('errorCode')}."
            )
            broken |= spent != shown or spent > MOST_TIMES_THE_LIMIT * LIMIT
    sys.exit(broken)


if __name__ == "__main__":
    main()

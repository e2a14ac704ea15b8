"""One campaign: start the servers, load them while killing them, let them settle, and audit."""

import asyncio
import itertools
import random
import re
import signal
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from bench.chaos import plugin
from bench.chaos.audit import NO_SURPRISE, ONE_ENDING, Audit
from bench.chaos.client import Client, Witness
from bench.chaos.load import Load
from bench.chaos.model import FAULTS, MARKER, Moody
from bench.chaos.servers import Victim
from tests.support.postgres import Postgres
from tests.support.receiver import Receiver
from tests.support.server import TOKEN
from tests.support.vendors import ModelServer

USERS = 12
SCENARIOS_A_KILL = 100
"""Only a bound: the load stops with the last kill."""
SECONDS_TO_START = 120
FULL_KILLS = 200
KILLS_A_RESTART = 5
EXERCISED = "the campaign meets every kind of load and fault"
MUST_HAPPEN = (
    *("approvals asked", "workflow nodes finished", "triggered runs", "scheduled runs", "streams resumed", "freezes"),
    *("unsafe tool calls", "guarded tool calls", "outcomes reported unknown", "model calls restarted"),
    *FAULTS,
    *plugin.READ_FAULTS,
    *plugin.WRITE_FAULTS,
    *plugin.QUEUE_FAULTS,
)
"""In a full campaign. A shorter one may miss the rarer of them by chance."""


@dataclass(frozen=True)
class Plan:
    folder: Path
    seed: int
    kills: int
    servers: int
    fence: bool
    settle_seconds: float
    postgres: bool = False


def _lines(file: Path) -> Counter[str]:
    return Counter(file.read_text().splitlines() if file.exists() else [])


def run_campaign(plan: Plan) -> Witness:
    witness, moods = Witness(), Moody(plan.seed)
    with ModelServer() as model, Receiver() as receiver, ExitStack() as stack:
        model.script(MARKER, moods)
        environment = model.environment() | {
            "SKERRY_API_TOKEN": TOKEN,
            "SKERRY_READS_PER_MINUTE": "0",
            "SKERRY_WRITES_PER_MINUTE": "0",
            "SKERRY_EMBEDDINGS": "off",
            "SKERRY_MODEL_STALL_SECONDS": "2",
            "SKERRY_PLUGINS": plugin.__name__,
            "CHAOS_FOLDER": str(plan.folder),
            "CHAOS_FENCE": "on" if plan.fence else "off",
        }
        database = stack.enter_context(Postgres()) if plan.postgres else None
        environment |= {"SKERRY_BACKEND": "postgres", **database.new_database()} if database else {}
        (plan.folder / plugin.CALM_FILE).touch()
        victims = [
            stack.enter_context(closing(Victim(plan.folder, environment, f"{plan.seed}/{number}")))
            for number in range(plan.servers)
        ]
        asyncio.run(_campaign(plan, victims, database, moods, receiver, witness))
        for request in model.requests():
            witness.require(not request.rejection, NO_SURPRISE, f"the model refused a request: {request.rejection}")
    witness.counts += moods.faults + _lines(plan.folder / plugin.FAULTS_FILE)
    for line in re.findall(r".*(?:fault in the server|handler failed|never retrieved).*", _log(plan)):
        witness.require(False, NO_SURPRISE, f"server.log: {line}")
    if plan.kills >= FULL_KILLS:
        for name in MUST_HAPPEN:
            witness.require(witness.counts[name], EXERCISED, name)
    return witness


def _log(plan: Plan) -> str:
    return (plan.folder / "server.log").read_text(errors="replace")


async def _campaign(
    plan: Plan, victims: list[Victim], database: Postgres | None, moods: Moody, receiver: Receiver, witness: Witness
) -> None:
    client, calm = Client([victim.url for victim in victims], witness, plan.seed), plan.folder / plugin.CALM_FILE
    load, numbers = Load(client, witness, receiver.url), iter(range(plan.kills * SCENARIOS_A_KILL))

    async def user() -> None:
        for number in itertools.takewhile(lambda _: not moods.calm, numbers):
            dice = random.Random(f"{plan.seed}/{number}")
            scenario = dice.choice(load.scenarios)
            try:
                await scenario(f"t{number}", dice)
            except asyncio.CancelledError:
                witness.require(False, ONE_ENDING, f"t{number} ({scenario.__name__}) never finished")
                raise
            except Exception as error:
                witness.require(False, NO_SURPRISE, f"t{number} ({scenario.__name__}): {error!r}")

    async with client.http:
        await asyncio.wait_for(load.prepare(), SECONDS_TO_START)
        calm.unlink()
        users = [asyncio.create_task(user()) for _ in range(USERS)]
        await _strike(plan, victims, database, client, witness)
        calm.touch()
        moods.calm = True
        for stuck in (await asyncio.wait(users, timeout=plan.settle_seconds))[1]:
            stuck.cancel()
        await asyncio.wait_for(client.send("DELETE", f"/triggers/{load.schedule_id}", [204, 404]), SECONDS_TO_START)
        audit = Audit(client, witness, plan.settle_seconds)
        await audit.run(lambda: _lines(plan.folder / plugin.LEDGER_FILE), receiver)
        audit.check_schedule(load.schedule_id)


async def _strike(
    plan: Plan, victims: list[Victim], database: Postgres | None, client: Client, witness: Witness
) -> None:
    """A frozen server outlives its leases, and wakes believing that it still holds them."""
    dice = random.Random(f"kills/{plan.seed}")
    for number in range(plan.kills):
        await asyncio.sleep(dice.uniform(0.1, 3))
        if database and number % KILLS_A_RESTART == 1:
            crashes = number // KILLS_A_RESTART % 2 == 0
            await asyncio.to_thread(database.stop, signal.SIGQUIT if crashes else signal.SIGINT)
            await asyncio.sleep(dice.uniform(0, 2) * plugin.LEASE_SECONDS)
            await asyncio.to_thread(database.start)
            witness.counts["database crashes" if crashes else "database restarts"] += 1
        victim = dice.choice(victims)
        victim.require_alive()
        if dice.random() < 0.15:
            victim.freeze()
            await asyncio.sleep(dice.uniform(1, 2.5) * plugin.LEASE_SECONDS)
            victim.thaw()
            witness.counts["freezes"] += 1
            await asyncio.sleep(dice.uniform(0.2, 1))
        victim.kill()
        witness.counts["kills"] += 1
        victim.start()
        await asyncio.wait_for(client.wait_for_server(victim.url), SECONDS_TO_START)

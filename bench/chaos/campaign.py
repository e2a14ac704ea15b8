"""One campaign: start the servers, load them while killing them, let them settle, and audit."""

import asyncio
import itertools
import random
import re
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from bench.chaos import plugin
from bench.chaos.audit import NO_SURPRISE, ONE_ENDING, Audit
from bench.chaos.client import Client, Witness
from bench.chaos.features.budgets import Budgets
from bench.chaos.features.client_tools import ClientTools
from bench.chaos.features.desk import Desk
from bench.chaos.features.sites import Sites
from bench.chaos.features.users import Users
from bench.chaos.load import Load
from bench.chaos.model import FAULTS, MARKER, Moody
from bench.chaos.servers import Victim
from tests.support.postgres import Postgres
from tests.support.receiver import Receiver
from tests.support.server import TOKEN
from tests.support.site import Site
from tests.support.vendors import ModelServer

FEATURES = (Users, ClientTools, Desk, Budgets, Sites)
CLIENTS = 17
"""As many as there are scenarios, so that even the shortest campaign has each."""
SITES = 2
PROGRESS_SECONDS = 20
SECONDS_TO_START = 120
FULL_KILLS = 200
KILLS_A_RESTART = 5
EXERCISED = "the campaign meets every kind of load and fault"
MUST_HAPPEN = (
    *("approvals asked", "workflow nodes finished", "triggered runs", "scheduled runs", "streams resumed", "freezes"),
    *("unsafe tool calls", "guarded tool calls", "outcomes reported unknown", "model calls restarted"),
    *(name for feature in FEATURES for name in (*feature.COUNTS, f"kills during {feature.WORK}")),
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
    scenarios_per_kill: int = 0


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
        sites = [stack.enter_context(Site()) for _ in range(SITES)]
        asyncio.run(Campaign(plan, victims, database, model, moods, receiver, sites, witness).run())
    witness.counts += moods.faults + plugin.lines_of(plan.folder / plugin.FAULTS_FILE)
    for line in re.findall(r".*(?:fault in the server|handler failed|never retrieved).*", _log(plan)):
        witness.require(False, NO_SURPRISE, f"server.log: {line}")
    if plan.kills >= FULL_KILLS:
        for name in MUST_HAPPEN:
            witness.require(witness.counts[name], EXERCISED, name)
    return witness


def _log(plan: Plan) -> str:
    return (plan.folder / "server.log").read_text(errors="replace")


@dataclass
class Campaign:
    plan: Plan
    victims: list[Victim]
    database: Postgres | None
    model: ModelServer
    moods: Moody
    receiver: Receiver
    sites: list[Site]
    witness: Witness

    def __post_init__(self) -> None:
        self.client = Client([victim.url for victim in self.victims], self.witness, self.plan.seed)
        self.load = load = Load(self.client, self.witness, self.receiver.url)
        self.features = [Sites(load, self.sites) if kind is Sites else kind(load) for kind in FEATURES]
        self.audit = Audit(self.client, self.witness, self.moods, self.plan.folder, self.plan.settle_seconds)
        self._progress = asyncio.Condition()

    async def run(self) -> None:
        reporting = asyncio.create_task(self._report_progress())
        async with self.client.http:
            for part in (self.load, *self.features):
                await asyncio.wait_for(part.prepare(), SECONDS_TO_START)
            await self._load_and_strike()
            await self.audit.check_runs(self.receiver)
            self.audit.check_schedule(self.load.schedule_id)
            for feature in self.features:
                await feature.audit(self.audit)
            await self.audit.check_threads()
        reporting.cancel()
        self._check_model_requests()

    async def _report_progress(self) -> None:
        began, counts = time.monotonic(), self.witness.counts
        while True:
            await asyncio.sleep(PROGRESS_SECONDS)
            self._check_model_requests()
            print(
                f"{time.monotonic() - began:.0f} s: kills {counts['kills']:,}, scenarios {counts['scenarios']:,}, "
                f"records audited {self.audit.checks:,}, failed checks {len(self.witness.violations):,}",
                flush=True,
            )

    def _check_model_requests(self) -> None:
        for request in self.model.drain():
            self.witness.require(not request.rejection, NO_SURPRISE, f"the model refused: {request.rejection}")

    async def _load_and_strike(self) -> None:
        calm, numbers, kills = self.plan.folder / plugin.CALM_FILE, itertools.count(), iter(range(self.plan.kills))
        calm.unlink()
        clients = [asyncio.create_task(self._work(numbers)) for _ in range(CLIENTS)]
        # A server cannot start while its database is stopped, so with one they are struck in turn.
        groups = [self.victims] if self.database else [[victim] for victim in self.victims]
        await asyncio.gather(*(self._strike(group, kills) for group in groups))
        calm.touch()
        self.moods.calm = True
        for stuck in (await asyncio.wait(clients, timeout=self.plan.settle_seconds))[1]:
            stuck.cancel()
        stop_schedule = self.client.send("DELETE", f"/triggers/{self.load.schedule_id}", [204, 404])
        await asyncio.wait_for(stop_schedule, SECONDS_TO_START)

    async def _work(self, numbers: Iterator[int]) -> None:
        scenarios = [*(feature.scenario for feature in self.features), *self.load.scenarios]
        for number in itertools.takewhile(lambda _: not self.moods.calm, numbers):
            scenario = scenarios[number % len(scenarios)]
            try:
                await scenario(f"t{number}", random.Random(f"{self.plan.seed}/{number}"))
            except asyncio.CancelledError:
                self.witness.require(False, ONE_ENDING, f"t{number} ({scenario.__qualname__}) never finished")
                raise
            except Exception as error:
                self.witness.require(False, NO_SURPRISE, f"t{number} ({scenario.__qualname__}): {error!r}")
            async with self._progress:
                self.witness.counts["scenarios"] += 1
                self._progress.notify_all()

    async def _wait_for_load(self, kills: int) -> None:
        due = kills * self.plan.scenarios_per_kill
        async with self._progress:
            await self._progress.wait_for(lambda: self.witness.counts["scenarios"] >= due)

    async def _strike(self, victims: list[Victim], numbers: Iterator[int]) -> None:
        """A frozen server outlives its leases, and wakes believing that it still holds them."""
        database, counts = self.database, self.witness.counts
        for number in numbers:
            dice = random.Random(f"kills/{self.plan.seed}/{number}")
            await asyncio.sleep(dice.uniform(0.1, 3))
            try:
                await asyncio.wait_for(self._wait_for_load(number), self.plan.settle_seconds)
            except TimeoutError:
                self.witness.require(False, ONE_ENDING, f"the load stood still before kill {number + 1}")
                return
            if database and number % KILLS_A_RESTART == 1:
                crashes = number // KILLS_A_RESTART % 2 == 0
                await asyncio.to_thread(database.stop, signal.SIGQUIT if crashes else signal.SIGINT)
                await asyncio.sleep(dice.uniform(0, 2) * plugin.LEASE_SECONDS)
                await asyncio.to_thread(database.start)
                counts["database crashes" if crashes else "database restarts"] += 1
            victim = dice.choice(victims)
            victim.require_alive()
            if dice.random() < 0.15:
                victim.freeze()
                await asyncio.sleep(dice.uniform(1, 2.5) * plugin.LEASE_SECONDS)
                victim.thaw()
                counts["freezes"] += 1
                await asyncio.sleep(dice.uniform(0.2, 1))
            victim.kill()
            counts.update(["kills", *(f"kills during {work}" for work in +self.witness.in_flight)])
            victim.start()
            await asyncio.wait_for(self.client.wait_for_server(victim.url), SECONDS_TO_START)

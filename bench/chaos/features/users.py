"""Two users at a time send runs under the same idempotency key, each with a secret of their own."""

import asyncio
import random
from collections import defaultdict

from bench.chaos.audit import Audit
from bench.chaos.features.feature import Feature
from bench.chaos.load import Load, run_request
from bench.chaos.model import AGENT
from bench.chaos.plugin import CREDENTIALS_FILE

PEOPLE = [f"user{number}" for number in range(8)]


def secret_of(user: str, tag: str) -> str:
    return f"secret/{user}/{tag}"


class Users(Feature):
    WORK = "a user's run"
    PROMISE = "a user sees only their own data, and a tool gets that user's credential"
    COUNTS = ("users' runs", "users' requests for another's data", "users' credentials that reached a tool")

    def __init__(self, load: Load) -> None:
        super().__init__(load)
        self._tokens: dict[str, str] = {}
        self._senders: dict[str, str] = {}
        """By the tag of the request."""
        self._runs: dict[str, set[str]] = defaultdict(set)

    async def prepare(self) -> None:
        for user in PEOPLE[::2]:
            wanted = {"userId": user, "agentIds": [AGENT], "ttlSeconds": 7 * 86400}
            self._tokens[user] = (await self.send("POST", "/user-tokens", [201], json=wanted))["token"]

    def _headers(self, user: str) -> dict[str, str]:
        """Half of the users hold a token, and a backend acts for the others."""
        return {"Authorization": f"Bearer {self._tokens[user]}"} if user in self._tokens else {"X-User-Id": user}

    async def scenario(self, tag: str, dice: random.Random) -> None:
        one, other = dice.sample(PEOPLE, 2)
        await asyncio.gather(self._ask(tag, dice, one, other), self._ask(tag, dice, other, one))

    async def _ask(self, key: str, dice: random.Random, user: str, stranger: str) -> None:
        tag, headers = f"{key}.{user}", self._headers(user)
        request = run_request(tag, dice.choice(["whoami", "sub-whoami"]), secrets={"crm": secret_of(user, tag)})
        request["input"]["messageId"] = key
        self._senders[tag] = user
        with self.in_flight():
            run = await self.load.accept(tag, "/runs", json=request, headers=headers)
            self._runs[user].add(run["runId"])
            self.counts["users' runs"] += 1
            for path in (f"/runs/{run['runId']}", f"/threads/{run['threadId']}/messages"):
                reply = await self.send("GET", path, [200, 404], headers=self._headers(stranger))
                self.require("code" in reply, stranger, "could read", path)
                self.counts["users' requests for another's data"] += 1
            events = await self.load.watch(tag, dice, run["runId"], headers=headers)
        self.require("secret/" not in str(events), tag, "its events show a secret")

    async def audit(self, audit: Audit) -> None:
        for line in audit.lines(CREDENTIALS_FILE):
            token, *given = line.split()
            tag = token.split("/")[1].removesuffix(".sub")
            self.require(given == [self._senders[tag], secret_of(self._senders[tag], tag)], token, "was given", given)
            self.counts["users' credentials that reached a tool"] += 1
        await audit.each(lambda user: self._check_lists(audit, user), PEOPLE, self.PROMISE)

    async def _check_lists(self, audit: Audit, user: str) -> None:
        sent = self._runs[user]
        own = sent | {run_id for run_id, run in audit.runs.items() if run.get("parentRunId") in sent}
        runs = {run["runId"] async for run in self.load.client.pages("/runs", "runs", headers=self._headers(user))}
        self.require(runs == own, user, "is wrongly shown, or not shown, the runs", runs ^ own)
        listed = self.load.client.pages("/threads", "threads", headers=self._headers(user))
        threads = {thread["id"] async for thread in listed}
        least, most = ({audit.runs[run_id]["threadId"] for run_id in some} for some in (sent, own))
        self.require(least <= threads <= most, user, "lacks the threads", least - threads, "and sees", threads - most)

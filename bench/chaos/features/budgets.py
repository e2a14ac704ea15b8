"""A new group sends more runs at once than its budget can pay for."""

import asyncio
import random
from collections import defaultdict

from bench.chaos.audit import Audit
from bench.chaos.client import Json
from bench.chaos.features.feature import Feature
from bench.chaos.load import Load, run_request
from bench.chaos.model import SPENDER
from bench.chaos.plugin import HOLD_SECONDS, HOLDS_FILE
from chalicelib.resources.budgets import meter_prefix

MAX_TOKENS, RUNS = 18_000, 6
SETTINGS = {"systemPrompt": "word " * 5000}
"""The budget then pays for four calls, and has room for the holds of two."""
ANSWER_TOKENS = 100
"""The most that a call is charged for its output when it is cut short."""


class Budgets(Feature):
    WORK = "a run under a budget"
    PROMISE = "a budget agrees with its runs, is passed by less than one call, and keeps no hold"
    COUNTS = ("budgeted runs", "budgeted runs that were refused or stopped", "budgets used up")

    def __init__(self, load: Load) -> None:
        super().__init__(load)
        self._runs: dict[str, list[str]] = defaultdict(list)
        """By group."""
        self._refused: set[str] = set()

    async def prepare(self) -> None:
        await self.send("POST", "/agents", [201], json={"id": SPENDER, "defaultSettings": SETTINGS})
        budget = {"per": "group", "period": "month", "maxTokens": MAX_TOKENS}
        self._id = (await self.send("POST", "/budgets", [201], json=budget))["budget"]["id"]

    async def scenario(self, tag: str, dice: random.Random) -> None:
        with self.in_flight():
            await asyncio.gather(*(self._spend(tag, f"{tag}.{number}", dice) for number in range(RUNS)))
        await self._spend(tag, f"{tag}.late", dice)

    async def _spend(self, group: str, tag: str, dice: random.Random) -> None:
        request, headers = run_request(tag, "plain", agentId=SPENDER), {"X-User-Id": group, "X-Group-Id": group}
        ending = await self.send("POST", "/runs", [202, 429], json=request, headers=headers)
        self.counts["budgeted runs"] += 1
        if run_id := ending.get("runId"):
            self._runs[group].append(run_id)
            self.witness.may_be_stopped.add(run_id)
            ending = (await self.load.watch(tag, dice, run_id))[-1]
        if ending.get("code") == "budget_exhausted":
            self._refused.add(group)
            self.counts["budgeted runs that were refused or stopped"] += 1

    async def _settled_meter(self, group: str) -> Json:
        request = {"input": {"prefix": meter_prefix("group", group)}}
        for _ in range(HOLD_SECONDS + 2):  # the hold of a killed call lapses by itself
            if not (meter := (await self.send("POST", "/tools/meter/invoke", json=request))["result"])["holds"]:
                break
            await asyncio.sleep(1)
        return meter

    async def audit(self, audit: Audit) -> None:
        ledger = {
            each["key"]: each["totalTokens"] for each in (await self.send("GET", "/usage?groupBy=group"))["usage"]
        }
        holds = defaultdict[str, list[int]](list)
        for meter, _, prompt in map(str.split, audit.lines(HOLDS_FILE)):
            holds[meter.rsplit("#", 2)[0] + "#"].append(int(prompt) + ANSWER_TOKENS)

        async def check(group: str) -> None:
            meter = await self._settled_meter(group)
            self.require(not meter["holds"], group, "still has holds")
            # A killed call is charged no output, so here its charge cannot hide one that was lost.
            output = sum(audit.runs[run_id]["usage"]["outputTokens"] for run_id in self._runs[group])
            self.require(meter["output"] >= output, group, "was charged", meter["output"], "for an output of", output)
            calls = [tokens for run_id in self._runs[group] if (tokens := audit.runs[run_id]["usage"]["totalTokens"])]
            spent = (await self.send("GET", f"/budgets/{self._id}?subject={group}"))["budget"]["spent"]["tokens"]
            used, taken = sum(calls), holds[meter_prefix("group", group)]
            facts = {"group": group, "spent": spent, "calls": calls, "holds": taken}
            self.require(ledger.get(group, 0) == used, "GET /usage has", ledger.get(group), facts)
            # A hold that led to no stored reply may be charged as a call that was cut short.
            self.require(used <= spent <= used + (len(taken) - len(calls)) * max(taken, default=0), "differs", facts)
            self.require(used < MAX_TOKENS + max(calls, default=0), "the runs overspent", facts)
            self.require(spent < MAX_TOKENS + max(taken, default=0), "the budget is overspent", facts)
            # A lapsed hold may have been charged at the time of a refusal, and given back since.
            self.require(sum(taken) >= MAX_TOKENS or group not in self._refused, "refused with some left", facts)
            self.counts["budgets used up"] += spent >= MAX_TOKENS
            self.counts["budgets equal to their runs' usage"] += spent == used
            self.counts["budgets also charged for calls cut short"] += spent > used

        await audit.each(check, self._runs, self.PROMISE)
        await self.send("DELETE", f"/budgets/{self._id}", [204])  # so that its threads can take another turn

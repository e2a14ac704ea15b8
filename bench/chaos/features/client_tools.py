"""A model calls two of the client's tools, and two tabs race to give each call a different result."""

import asyncio
import random
from collections import defaultdict
from urllib.parse import quote

from bench.chaos.audit import Audit
from bench.chaos.client import Json
from bench.chaos.features.feature import Feature
from bench.chaos.load import Load, run_request
from bench.chaos.model import RESULT


class ClientTools(Feature):
    WORK = "a run with client tools"
    PROMISE = "an accepted client tool result is used exactly once"
    COUNTS = ("client results accepted", "client results refused as second")

    def __init__(self, load: Load) -> None:
        super().__init__(load)
        self._accepted: dict[str, list[str]] = defaultdict(list)
        """Results, by run."""
        self._tags: dict[str, str] = {}

    async def scenario(self, tag: str, dice: random.Random) -> None:
        run = await self.load.accept(tag, "/runs", json=run_request(tag, "client", clientTools=[{"name": "page"}]))
        self._tags[run["runId"]] = tag

        async def answer(event: Json) -> None:
            if event["type"] == "CLIENT_TOOL_REQUESTED":
                with self.witness.doing("a wait for a client's result"):
                    await asyncio.sleep(dice.uniform(0, 0.8))  # so that some runs have parked, and some have not
                    codes = await asyncio.gather(*(self._give(event, tab) for tab in "ab"))
                is_one = sorted(codes) == ["accepted", "call_settled"]
                self.require(is_one or set(codes) == {"run_ended"}, tag, "two results for one call got", codes)

        with self.in_flight():
            events = await self.load.watch(tag, dice, run["runId"], react=answer)
        told = [event["result"] for event in events if event["type"] == "TOOL_CALL_COMPLETED"]
        self._compare(run["runId"], told, "its events have", events[-1].get("code"))

    async def _give(self, request: Json, tab: str) -> str:
        run_id, result = request["runId"], f"{RESULT}{request['input']['token']}/{tab}"
        path = f"/runs/{run_id}/tool-results/{quote(request['toolCallId'])}"
        code = (await self.send("POST", path, [200, 409], json={"result": result})).get("code", "accepted")
        if code == "accepted":
            self._accepted[run_id].append(result)
        self.counts["client results accepted"] += code == "accepted"
        self.counts["client results refused as second"] += code == "call_settled"
        return code

    def _compare(self, run_id: str, found: list[str], where: str, error_code: str | None) -> None:
        """A run that is given up for its takeovers may end before it has read a result."""
        accepted = self._accepted[run_id]
        if error_code == "too_many_takeovers":
            accepted = [result for result in accepted if result in found]
        self.require(sorted(found) == sorted(accepted), run_id, "accepted", accepted, where, found)

    async def audit(self, audit: Audit) -> None:
        async def check(run_id: str) -> None:
            run, accepted = audit.runs[run_id], tuple(sorted(self._accepted[run_id]))
            history = (await self.send("GET", f"/threads/{run['threadId']}/messages"))["messages"]
            stored = [said["content"] for said in history if said["role"] == "tool" and not said.get("isError")]
            self._compare(run_id, stored, "its thread has", run.get("errorCode"))
            sent = audit.model.results[self._tags[run_id]]
            is_used = sent == {accepted} and len(accepted) == 2
            self.require(is_used or (not sent and run["status"] == "error"), run_id, accepted, "its model got", sent)

        await audit.each(check, self._tags, self.PROMISE)

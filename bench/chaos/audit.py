"""After the faults: what the store holds, against what clients saw and what the tools did."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bench.chaos.client import Client, Json, Witness, fingerprint
from bench.chaos.load import run_request
from bench.chaos.model import AGENT, SPENDER, Moody, answer_to, message
from bench.chaos.plugin import LEDGER_FILE, lines_of
from tests.support.receiver import Receiver
from tests.support.server import text_of

ONE_ENDING = "every accepted run has exactly one ending"
NOTHING_MISSING = "no acknowledged write is missing"
AT_MOST_ONCE = "no unsafe tool ran twice, or without its approval"
GAPLESS = "every event stream is gapless and is what clients saw live"
ANOTHER_TURN = "every thread has a sound history and takes another turn"
WHOLE_ANSWER = "no completed run has a cut answer"
CALLED_BACK = "every callback arrives"
NO_SURPRISE = "the server meets no fault of its own"
PROMISES = (ONE_ENDING, NOTHING_MISSING, AT_MOST_ONCE, GAPLESS, ANOTHER_TURN, WHOLE_ANSWER, CALLED_BACK, NO_SURPRISE)

ENDINGS = {"GENERATION_COMPLETE": "completed", "GENERATION_ERROR": "error", "GENERATION_CANCELLED": "cancelled"}
EXCUSES = {"too_many_takeovers", "max_output_tokens", "node_failed"} | {
    f"provider_{cause}" for cause in ("rate_limited", "unavailable", "unreachable", "stream_cut", "stalled")
}
"""The errors that the injected faults can rightly cause."""


def contains(whole: object, part: object) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(contains(whole.get(name), value) for name, value in part.items())
    return whole == part


def called_back(receiver: Receiver) -> list[Json]:
    """A kill may cut a request short, and then it has not arrived."""
    whole = (
        request
        for request in receiver.requests()
        if len(request.body) == int(request.headers.get("content-length", -1))
    )
    return [request.json()["run"] for request in whole]


class Audit:
    def __init__(self, client: Client, witness: Witness, model: Moody, folder: Path, seconds: float) -> None:
        self.client, self.witness, self.require, self.seconds = client, witness, witness.require, seconds
        self.model, self._folder = model, folder
        self.checks = 0
        self.runs: dict[str, Json] = {}
        self.reported_done: set[str] = set()
        """The tokens of tool calls."""
        self.started: dict[str, Counter[str]] = defaultdict(Counter)
        """The runs that began a turn, by thread."""

    def lines(self, name: str) -> Counter[str]:
        """What the servers' plug-in has noted in a file."""
        return lines_of(self._folder / name)

    async def check_runs(self, receiver: Receiver) -> None:
        await self.settle(receiver)
        await self.each(self.check_run, self.runs.values(), ONE_ENDING)
        await self.each(self.check_write, self.witness.written, NOTHING_MISSING)
        self.check_replies(receiver)
        self.check_tools(self.lines(LEDGER_FILE))

    async def check_threads(self) -> None:
        """It comes last, because it adds a turn to every thread."""
        await self.each(self.check_thread, {run["threadId"] for run in self.runs.values()}, ANOTHER_TURN)

    async def settle(self, receiver: Receiver) -> None:
        """Waits for runs, callbacks and erasures to finish. What has not by then is found by the checks."""
        give_up_at = time.monotonic() + self.seconds
        while True:
            is_late = time.monotonic() > give_up_at
            running = (await self.client.send("GET", "/runs?status=running&limit=1"))["runs"]
            if is_late or (not running and {run["runId"] for run in called_back(receiver)} >= self.witness.callbacks):
                self.runs = {run["runId"]: run async for run in self.client.pages("/runs", "runs")}
                if is_late or not any(
                    run["status"] == "running" or f"/runs/{id}" in self.witness.written for id, run in self.runs.items()
                ):
                    return
            await asyncio.sleep(1)

    async def each(self, check: Callable[..., Awaitable[None]], subjects: Iterable[object], promise: str) -> None:
        async def work(queue: Iterable[object]) -> None:
            for subject in queue:
                try:
                    await asyncio.wait_for(check(subject), self.seconds)
                except Exception as error:
                    self.require(False, promise, f"{error!r} for {subject}")
                self.checks += 1

        queue = iter(subjects)
        await asyncio.gather(*(work(queue) for _ in range(8)))

    async def check_run(self, run: Json) -> None:
        run_id = run["runId"]
        if run["status"] == "running":
            self.witness.counts["runs with no ending"] += 1
            return self.require(False, ONE_ENDING, run)
        self.witness.counts[f"runs that ended {run.get('errorCode', run['status'])}"] += 1
        events = [event async for event in self.client.follow(run_id)]
        kinds = [event["type"] for event in events]
        endings = [ENDINGS[kind] for kind in kinds if kind in ENDINGS]
        self.require(endings == [run["status"]] and kinds[-1] in ENDINGS, ONE_ENDING, (run_id, run["status"], kinds))
        self.require([event["seq"] for event in events] == [*range(1, len(events) + 1)], GAPLESS, run_id)
        self.require(kinds.count("GENERATION_STARTED") == (kinds != ["GENERATION_CANCELLED"]), GAPLESS, (run_id, kinds))
        self.require(self.witness.live[run_id] <= {fingerprint(events)}, GAPLESS, (run_id, "was seen otherwise", kinds))
        excuses = EXCUSES | {"budget_exhausted"} if run_id in self.witness.may_be_stopped else EXCUSES
        self.require(run["status"] != "error" or run["errorCode"] in excuses, NO_SURPRISE, run)
        tokens = {e["toolCallId"]: e["input"].get("token") for e in events if e["type"] == "TOOL_CALL_STARTED"}
        self.reported_done |= {tokens.get(e["toolCallId"]) for e in events if e["type"] == "TOOL_CALL_COMPLETED"}
        self.witness.counts["outcomes reported unknown"] += sum(
            "outcome is unknown" in event.get("error", "") for event in events
        )
        if "GENERATION_STARTED" in kinds:
            self.started[run["threadId"]][run_id] = 1
        self.witness.counts["approvals asked"] += kinds.count("TOOL_APPROVAL_REQUIRED")
        self.witness.counts["workflow nodes finished"] += kinds.count("NODE_FINISHED")
        self.witness.counts["triggered runs"] += "triggerId" in run
        self.witness.counts["model calls restarted"] += kinds.count("STEP_RESTARTED")
        if run["status"] == "completed" and "agentId" in run:
            self.require(text_of(events) == run["content"] == events[-1]["content"], WHOLE_ANSWER, run_id)
        for node in run.get("nodeResults", {}).values():
            with suppress(KeyError):  # a skipped node has no run
                own = self.runs[node["runId"]]
                # A cancelled run keeps the text that it had, which is no result of its node's.
                is_stopped = own["status"] == "cancelled" and node["status"] == "error" and "content" not in node
                is_same = node.get("content") == own.get("content")
                self.require(is_stopped or is_same, WHOLE_ANSWER, (run_id, "differs from", own))
        return None

    async def check_write(self, path: str) -> None:
        expected = self.witness.written[path]
        found = await self.client.send("GET", path, [404 if expected is None else 200])
        self.require(expected is None or contains(*found.values(), expected), NOTHING_MISSING, path)

    def check_replies(self, receiver: Receiver) -> None:
        for tag, run_ids in self.witness.accepted.items():
            self.require(len(run_ids) == 1 and run_ids <= self.runs.keys(), NOTHING_MISSING, (tag, run_ids))
        for run_id, fields in self.witness.endings:
            self.require(contains(self.runs.get(run_id), fields), ONE_ENDING, (run_id, "a client was told", fields))
        told = called_back(receiver)
        for run in told:
            self.require(self.runs.get(run["runId"], run) == run, ONE_ENDING, (run["runId"], "its callback differs"))
        for run_id in self.witness.callbacks - {run["runId"] for run in told}:
            self.require(False, CALLED_BACK, run_id)

    def check_schedule(self, trigger_id: str) -> None:
        minutes = Counter(run["createdAt"][:16] for run in self.runs.values() if run.get("triggerId") == trigger_id)
        self.witness.counts["scheduled runs"] = minutes.total()
        self.require(minutes.total() == len(minutes), NO_SURPRISE, ("a schedule fired twice in a minute", minutes))

    def check_tools(self, ledger: Counter[str]) -> None:
        for token, times in ledger.items():
            kind = token.partition("/")[0]
            self.witness.counts[f"{kind} tool calls"] += 1
            self.witness.counts[f"{kind} tool calls that ran again"] += times > 1
            self.require(kind in ("safe", "whoami") or times == 1, AT_MOST_ONCE, (token, times))
            self.require(kind != "guarded" or token in self.witness.allowed, AT_MOST_ONCE, (token, "was not allowed"))
        for token in filter(None, self.reported_done):
            self.require(ledger[token] or token.startswith("page/"), AT_MOST_ONCE, (token, "is done, and never ran"))

    async def check_thread(self, thread_id: str) -> None:
        history = (await self.client.send("GET", f"/threads/{thread_id}/messages"))["messages"]
        calls = Counter(call["id"] for said in history for call in said.get("toolCalls", ()))
        results = Counter(said["toolCallId"] for said in history if said["role"] == "tool")
        self.require(calls == results, ANOTHER_TURN, (thread_id, calls, results))
        questions = Counter(said["runId"] for said in history if said["role"] == "user")
        self.require(questions == self.started[thread_id], NOTHING_MISSING, (thread_id, "has the questions", questions))
        asked = {said["runId"]: said["content"] for said in history if said["role"] == "user"}
        for run_id, question in asked.items():
            if (run := self.runs[run_id])["status"] == "completed" and run.get("agentId") in (AGENT, SPENDER):
                mine = [said for said in history if said["runId"] == run_id and said["role"] == "assistant"]
                answers = [said["content"] for said in mine if said["content"]]
                self.require(answers == [run["content"]] == [answer_to(question)], WHOLE_ANSWER, run_id)
        if started := [run_id for run_id in self.witness.orders.get(thread_id, ()) if run_id in asked]:
            ends = [self.runs[run_id]["finishedAt"][:23] for run_id in started]
            self.require(started == list(asked) and ends == sorted(ends), ANOTHER_TURN, (thread_id, "out of order"))
        request = run_request(thread_id, "plain", threadId=thread_id, mode="sync")
        reply = await self.client.send("POST", "/runs", json=request)
        self.require(reply["content"] == answer_to(message(thread_id, "plain")), ANOTHER_TURN, reply)
        self.witness.counts["threads that took another turn"] += 1

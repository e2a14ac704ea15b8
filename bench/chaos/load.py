"""The mixed load. Each scenario does what a user might, and tells the witness what the server acknowledged."""

import asyncio
import hmac
import random
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from bench.chaos.client import Client, Json, Unexpected, Witness, fingerprint
from bench.chaos.model import AGENT, message

ANY_PLAN = ("plain", "long", "tools", "approval", "sub-tools", "sub-approval")
DIAMOND = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
Scenario = Callable[[str, random.Random], Awaitable[None]]


def run_request(tag: str, plan: str, **fields: object) -> Json:
    return {"agentId": AGENT, "input": {"message": message(tag, plan), "messageId": tag}, **fields}


class Load:
    def __init__(self, client: Client, witness: Witness, callback_url: str) -> None:
        self.send, self.client, self.witness, self.callback_url = client.send, client, witness, callback_url
        self.scenarios: list[Scenario] = [
            *(self.followed, self.streamed, self.waited_for, self.sent_thrice, self.without_a_key, self.conversation),
            *(self.cancelled, self.workflow, self.triggered, self.edited_agent, self.edited_thread, self.erased),
        ]

    async def prepare(self) -> None:
        tools = dict.fromkeys(("safe", "unsafe", "guarded", "whoami", "sub_agent"), True)
        await self.send("POST", "/agents", [201], json={"id": AGENT, "defaultSettings": {"enabledTools": tools}})
        trigger = {"name": "Chaos", "modeId": AGENT, "callbackUrl": self.callback_url}
        hook = trigger | {"kind": "webhook", "prompt": "{{webhook.body}}"}
        self.hook = await self.send("POST", "/triggers", [201], json=hook)
        minutely = {"prompt": message("tick", "plain"), "schedule": {"type": "cron", "expression": "* * * * *"}}
        self.schedule_id = (await self.send("POST", "/triggers", [201], json=trigger | minutely))["trigger"]["id"]

    async def accept(self, tag: str, path: str, **options: object) -> Json:
        run = await self.send("POST", path, [202], **options)
        self.witness.accepted[tag].add(run["runId"])
        return run

    async def watch(
        self,
        tag: str,
        dice: random.Random,
        run_id: str | None = None,
        react: Callable[[Json], Awaitable[None]] | None = None,
        **options: object,
    ) -> list[Json]:
        """Follows a run to its ending, and answers its requests for approval."""
        seen: list[Json] = []
        async for event in self.client.follow(run_id, **options):
            self.witness.accepted[tag].add(event["runId"])
            seen.append(event)
            if react:
                await react(event)
            if event["type"] == "TOOL_APPROVAL_REQUIRED":
                decision = dice.choice(["allow", "allow", "deny"])
                if decision == "allow":
                    self.witness.allowed.add(event["input"]["token"])
                path = f"/runs/{event['runId']}/approvals/{quote(event['toolCallId'])}"
                reply = await self.send("POST", path, [200, 409], json={"decision": decision})
                if reply.get("code") not in (None, "run_ended"):
                    raise Unexpected(reply)
        self.witness.live[seen[0]["runId"]].add(fingerprint(seen))
        return seen

    async def followed(self, tag: str, dice: random.Random) -> None:
        run = await self.accept(
            tag, "/runs", json=run_request(tag, dice.choice(ANY_PLAN), callbackUrl=self.callback_url)
        )
        self.witness.callbacks.add(run["runId"])
        await self.watch(tag, dice, run["runId"])

    async def streamed(self, tag: str, dice: random.Random) -> None:
        await self.watch(tag, dice, post=run_request(tag, dice.choice(ANY_PLAN), mode="stream"))

    async def waited_for(self, tag: str, dice: random.Random) -> None:
        request = run_request(tag, dice.choice(["plain", "tools"]), mode="sync")
        reply = await self.send("POST", "/runs", [200, 500], json=request)
        self.witness.accepted[tag].add(reply["runId"])
        self.witness.endings.append((reply["runId"], {name: reply[name] for name in {"status", "content"} & {*reply}}))

    async def sent_thrice(self, tag: str, dice: random.Random) -> None:
        runs = await asyncio.gather(*(self.accept(tag, "/runs", json=run_request(tag, "tools")) for _ in range(3)))
        await self.watch(tag, dice, runs[0]["runId"])

    async def without_a_key(self, tag: str, dice: random.Random) -> None:
        """Nobody retries it or follows it. If it was stored with no word to its client, it must end all the same."""
        request = {"agentId": AGENT, "input": {"message": message(tag, "tools")}}
        if response := await self.client.try_once("POST", "/runs", json=request):
            self.witness.accepted[tag].add(response.json()["runId"])

    async def conversation(self, tag: str, dice: random.Random) -> None:
        runs: dict[str, str] = {}
        thread: Json = {}
        for turn in (f"{tag}.{number}" for number in range(4)):
            run = await self.accept(turn, "/runs", json=run_request(turn, dice.choice(ANY_PLAN), **thread))
            runs[turn], thread = run["runId"], {"threadId": run["threadId"]}
        self.witness.orders[thread["threadId"]] = list(runs.values())
        victim = dice.choice(list(runs.values()))
        await asyncio.gather(self.cancel(victim, dice), *(self.watch(turn, dice, runs[turn]) for turn in runs))

    async def cancel(self, run_id: str, dice: random.Random) -> None:
        await asyncio.sleep(dice.uniform(0, 0.8))
        status = (await self.send("POST", f"/runs/{run_id}/cancel"))["run"]["status"]
        self.witness.endings.append((run_id, {"status": status}))

    async def cancelled(self, tag: str, dice: random.Random) -> None:
        run_id = (await self.accept(tag, "/runs", json=run_request(tag, dice.choice(ANY_PLAN))))["runId"]
        await asyncio.gather(self.cancel(run_id, dice), self.watch(tag, dice, run_id))

    async def workflow(self, tag: str, dice: random.Random) -> None:
        nodes = [
            {"id": node, "agentId": AGENT, "prompt": message(f"{tag}.{node}", dice.choice(ANY_PLAN)), "dependsOn": on}
            for node, on in DIAMOND.items()
        ]
        request = {"graph": {"nodes": nodes}, "mode": "async"}
        run_id = (await self.accept(tag, "/workflows/execute", json=request, headers={"Idempotency-Key": tag}))["runId"]
        await asyncio.gather(self.watch(tag, dice, run_id), *[self.cancel(run_id, dice)] if dice.random() < 0.2 else [])

    async def triggered(self, tag: str, dice: random.Random) -> None:
        body, headers, trigger_id = (
            message(tag, dice.choice(ANY_PLAN)),
            {"Idempotency-Key": tag},
            self.hook["trigger"]["id"],
        )
        if dice.random() < 0.3:
            sample = {"variables": {"webhook.body": body}}
            run = await self.accept(tag, f"/triggers/{trigger_id}/fire", json=sample, headers=headers)
        else:
            signature = hmac.new(self.hook["webhookSecret"].encode(), body.encode(), "sha256").hexdigest()
            headers["X-Webhook-Signature"] = signature
            run = await self.accept(tag, f"/webhooks/{trigger_id}", content=body, headers=headers)
        self.witness.callbacks.add(run["runId"])
        await self.watch(tag, dice, run["runId"])

    async def edit(self, path: str, *changes: Json) -> None:
        await asyncio.gather(*(self.send("PATCH", path, json=change) for change in changes))
        self.witness.written[path] = {name: value for change in changes for name, value in change.items()}

    async def edited_agent(self, tag: str, dice: random.Random) -> None:
        await self.send("POST", "/agents", [201, 409], json={"id": tag})
        prompt = tag * dice.choice([1, 10_000])
        await self.edit(f"/agents/{tag}", {"branding": {"name": tag}}, {"defaultSettings": {"systemPrompt": prompt}})

    async def edited_thread(self, tag: str, dice: random.Random) -> None:
        """The edits race with a run's own writes to the thread."""
        thread_id = (await self.send("POST", "/threads", [201], json={}))["thread"]["id"]
        run = await self.accept(tag, "/runs", json=run_request(tag, "sub-plain", threadId=thread_id))
        variables = {"threadVariables": {"note": tag * dice.choice([1, 10_000])}}
        edits = self.edit(f"/threads/{thread_id}", {"title": tag}, variables)
        await asyncio.gather(edits, self.watch(tag, dice, run["runId"]))

    async def erased(self, tag: str, dice: random.Random) -> None:
        run = await self.send("POST", "/runs", [202], json=run_request(tag, dice.choice(ANY_PLAN)))
        await asyncio.sleep(dice.uniform(0, 0.8))
        await self.send("DELETE", f"/threads/{run['threadId']}", [204, 404])
        await self.send("POST", "/threads/trash/empty")
        self.witness.written |= {f"/threads/{run['threadId']}": None, f"/runs/{run['runId']}": None}

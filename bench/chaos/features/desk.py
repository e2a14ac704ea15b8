"""A visitor asks for a person. Both write at once, and the person then gives the conversation back."""

import asyncio
import random
from dataclasses import dataclass, field

from bench.chaos.audit import Audit
from bench.chaos.client import Json
from bench.chaos.features.feature import Feature
from bench.chaos.load import Load
from bench.chaos.model import MARKER, answer_to, message

ASSISTANT = "desk"
PUBLIC = f"/public/{ASSISTANT}"
STAFF = "staff/"


@dataclass
class Conversation:
    headers: dict[str, str]
    thread_id: str = ""
    written: list[tuple[str, int]] = field(default_factory=list)
    """Each acknowledged text, with how many had been acknowledged when it was first sent."""
    questions: dict[str, str] = field(default_factory=dict)
    """By run."""
    held: set[str] = field(default_factory=set)
    """The runs that began and ended while a person had the conversation."""
    streamed: list[Json] = field(default_factory=list)


def _texts(messages: list[Json]) -> list[str]:
    return [said["content"] for said in messages if said["content"].startswith((MARKER, STAFF))]


class Desk(Feature):
    WORK = "a conversation with the staff"
    PROMISE = "staff replies and visitors' messages are kept once and in order, and the assistant yields to a person"
    COUNTS = ("staff replies", "staff notes", "visitors' messages", "visitors' messages that a person held")

    def __init__(self, load: Load) -> None:
        super().__init__(load)
        self._conversations: list[Conversation] = []

    async def prepare(self) -> None:
        assistant = {
            "public": True,
            "defaultActions": [{"type": "basic_reply"}],
            "helpDesks": [{"id": "shop", "channels": [{"type": "inbox", "waitSeconds": 86400}]}],
            **dict.fromkeys(("messagesPerMinute", "visitorsPerMinute", "dailyTokenBudget"), 10**9),
        }
        await self.send("POST", "/agents", [201], json={"id": ASSISTANT, "assistant": assistant})

    async def scenario(self, tag: str, dice: random.Random) -> None:
        token = (await self.send("POST", f"{PUBLIC}/visitors", [201], json={}))["token"]
        chat = Conversation({"Authorization": f"Bearer {token}"})
        request = {"helpDeskId": "shop", "messageId": tag}
        run = (await self.send("POST", f"{PUBLIC}/handover", [202], json=request, headers=chat.headers))["run"]
        chat.thread_id = (await self.send("GET", f"/runs/{run['runId']}"))["run"]["threadId"]
        self._conversations.append(chat)
        await asyncio.gather(self._talk(chat, tag, dice), self._listen(chat, message(f"{tag}.last", "plain")))

    async def _talk(self, chat: Conversation, tag: str, dice: random.Random) -> None:
        async def visitor() -> None:
            for number in range(2):
                chat.held.add(await self._say(chat, f"{tag}.held{number}"))

        async def staff() -> None:
            await self._reply(chat, f"{tag}.note", internal=True)
            await self._reply(chat, f"{tag}.second")

        with self.in_flight():
            await self._say(chat, f"{tag}.first")  # it races with the take-over, so it may or may not be answered
            await asyncio.sleep(dice.uniform(0, 0.5))
            await self._reply(chat, f"{tag}.first")
            await asyncio.gather(visitor(), staff())
            for run_id in chat.held:
                await self.load.watch(run_id, dice, run_id)
            await self.send("POST", f"/threads/{chat.thread_id}/release")
        await self._say(chat, f"{tag}.last")

    async def _say(self, chat: Conversation, tag: str) -> str:
        text, earlier = message(tag, "plain"), len(chat.written)
        request = {"text": text, "messageId": tag}
        run = (await self.send("POST", f"{PUBLIC}/messages", [202], json=request, headers=chat.headers))["run"]
        chat.written.append((text, earlier))
        chat.questions[run["runId"]] = text
        self.counts["visitors' messages"] += 1
        return run["runId"]

    async def _reply(self, chat: Conversation, tag: str, internal: bool = False) -> None:
        """It is sent twice, as after a double click."""
        request, earlier = {"text": STAFF + tag, "messageId": tag, "internal": internal}, len(chat.written)
        path = f"/threads/{chat.thread_id}/messages"
        await asyncio.gather(*(self.send("POST", path, [201], json=request) for _ in range(2)))
        chat.written.append((STAFF + tag, earlier))
        self.counts["staff notes" if internal else "staff replies"] += 1

    async def _listen(self, chat: Conversation, last: str) -> None:
        """Follows the visitor's stream until it has the last message, and that message's run to its ending."""
        async for event in self.load.client.follow(path=f"{PUBLIC}/events", headers=chat.headers):
            if said := event.get("message"):
                chat.streamed.append(said)
                if said["content"] == last:
                    break
        async for _ in self.load.client.follow(said["runId"]):
            pass

    async def audit(self, audit: Audit) -> None:
        await audit.each(lambda chat: self._check(audit, chat), self._conversations, self.PROMISE)

    async def _check(self, audit: Audit, chat: Conversation) -> None:
        thread = (await self.send("GET", f"/threads/{chat.thread_id}/messages"))["messages"]
        stored, written = _texts(thread), [text for text, _ in chat.written]
        self.require(sorted(stored) == sorted(written), chat.thread_id, "has", stored, "for", written)
        for text, earlier in chat.written:
            self.require({*written[:earlier]} <= {*stored[: stored.index(text)]}, chat.thread_id, text, "is too early")
        shown = [text for text in stored if not text.endswith(".note")]
        history = (await self.send("GET", f"{PUBLIC}/messages", headers=chat.headers))["messages"]
        for name, messages in {"history": history, "stream": chat.streamed}.items():
            self.require(_texts(messages) == shown, chat.thread_id, f"the visitor's {name} has", _texts(messages))
        for run_id, question in chat.questions.items():
            run = audit.runs[run_id]
            said = [each["content"] for each in thread if (each["runId"], each["role"]) == (run_id, "assistant")]
            if run_id in chat.held:
                is_quiet = not (any(said) or run.get("content") or question in audit.model.questions)
                self.require(is_quiet, run_id, "was answered while a person had the conversation")
                self.counts["visitors' messages that a person held"] += 1
            elif run["status"] == "completed" and (run["content"] or ".last:" in question):
                self.require(said == [run["content"]] == [answer_to(question)], run_id, "has the answers", said)

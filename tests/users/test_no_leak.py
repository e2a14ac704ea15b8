"""Several users act at random, on their own ids and on each other's, and none learns a word of another's."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.belongings import agent_with_tools, data_url, ui_chat
from tests.support.server import ok, unique
from tests.support.users import as_user, signed_in
from tests.support.vendors import Call, Say

STEPS = 150
IDS = re.compile(r"\b(?:thr|run|att)_[0-9a-zA-Z]{10,}")


class Person:
    """All that they write holds their `word`, and `known` has the ids that they were shown without naming them."""

    def __init__(self, name, client):
        self.name, self.client, self.word, self.known = name, client, unique(f"word{name}"), []
        self.typed = set()
        """The ids of others that they have sent, which can come back in their own history."""


class Walk:
    def __init__(self, seed, people, agent, model):
        self.dice, self.people, self.agent, self.model = random.Random(seed), people, agent, model
        self.statuses = set()

    def step(self):
        self.me, self.named = self.dice.choice(self.people), set()
        method, path, body = self.dice.choice([self.read, self.read, self.write, self.run, self.run])()
        reply = self.me.client.api.request(method, path, json=body)
        self.statuses.add(reply.status_code)
        self.check(f"{method} {path} {body}", reply)

    def check(self, asked, reply):
        story = f"{self.me.name} sent {asked} and got {reply.status_code} {reply.text[:2000]}"
        assert reply.status_code < 500, story
        shown = [each for each in dict.fromkeys(IDS.findall(reply.text)) if each not in self.named]
        for other in self.people:
            if other is not self.me:
                assert other.word not in reply.text, story
                assert not ({*shown} - self.me.typed) & {*other.known}, story
        self.me.known += [each for each in shown if each not in self.me.known and each not in self.me.typed]

    def an_id(self, prefix):
        whose = self.me if self.dice.random() < 0.6 else self.dice.choice(self.people)
        chosen = self.dice.choice([each for each in whose.known if each.startswith(prefix)] or [f"{prefix}_none"])
        self.named.add(chosen)
        if whose is not self.me:
            self.me.typed.add(chosen)
        return chosen

    def fill(self, template):
        return re.sub(r"<(\w+)>", lambda found: self.an_id(found[1]), template)

    def read(self):
        paths = ["/threads", "/threads?sort=updated", "/threads/trash", "/threads/active", "/runs", "/attachments"]
        paths += [f"/threads/<thr>{rest}" for rest in ("", "/messages", "/documents", "/attachments")]
        paths += ["/runs/<run>", "/runs/<run>/events?after=0", "/runs?threadId=<thr>", "/threads?parentThreadId=<thr>"]
        paths += ["/attachments/<att>", "/attachments/<att>/content", "/ai-sdk/general/shared/stream"]
        return "GET", self.fill(self.dice.choice(paths)), None

    def write(self):
        word = self.me.word
        file = ("POST", "/attachments", {"threadId": "<thr>", "fileName": f"{word}.txt", "dataUrl": data_url(word)})
        choices = [
            *[file] * 5,
            ("POST", "/threads", {"title": word}),
            ("PATCH", "/threads/<thr>", {"title": word}),
            ("DELETE", "/threads/<thr>", None),
            ("POST", "/threads/<thr>/restore", None),
            ("POST", "/threads/<thr>/fork", None),
            ("POST", "/threads/trash/empty", None),
            ("PUT", "/threads/active", {"threadId": "<thr>"}),
            ("PATCH", "/attachments/<att>", {"description": word}),
        ]
        return json.loads(self.fill(json.dumps(self.dice.choice(choices))))

    def tool_call(self):
        choices = [
            ("read_attachment", {"attachment_id": "<att>"}),
            ("slate", {"action": "write", "content": self.me.word}),
            ("slate", {"action": "read"}),
            ("slate", {"action": "list"}),
        ]
        if self.dice.random() < 0.25:
            return Call("sub_agent", {"agentId": self.agent, "message": self.message()})
        return Call(*json.loads(self.fill(json.dumps(self.dice.choice(choices)))))

    def message(self):
        """The model calls a tool, and then repeats all that it was told."""
        marker = unique("marker")
        self.model.script(marker, Say(calls=[self.tool_call()]), lambda request: Say(words_in(request.body)))
        return f"{self.me.word} {marker}"

    def run(self):
        message, way = self.message(), self.dice.randrange(8)
        if way == 0:
            return "POST", f"/ai-sdk/{self.agent}", ui_chat(self.fill(self.dice.choice(["shared", "<thr>"])), message)
        if way == 1:
            ask = {"name": f"ask_{self.agent}", "arguments": {"message": message, "threadId": self.an_id("thr")}}
            return "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ask}
        given = {"message": message, "messageId": f"key{self.dice.randrange(30)}"}
        given |= {"attachments": [self.an_id("att")]} if way == 2 else {}
        thread = {"threadId": self.an_id("thr")} if way > 4 else {}
        return "POST", "/runs", {"agentId": self.agent, "mode": "stream", "input": given, **thread}


def words_in(request_body):
    return " ".join(sorted(set(re.findall(r"word\w+", json.dumps(request_body)))))


@pytest.mark.parametrize("seed", [1, 2])
def test_no_user_learns_anything_of_another(embedded, model, seed):
    agent = agent_with_tools(embedded)
    ada = Person("ada", signed_in(embedded, "ada", groupId="acme", agentIds=[agent, "general"]))
    people = [ada, Person("bob", as_user(embedded, "bob", "acme")), Person("eve", as_user(embedded, "ada#"))]
    walk = Walk(seed, people, agent, model)

    with ada.client.api.stream("GET", "/changes") as changes, ThreadPoolExecutor(1) as pool:
        heard = pool.submit(changes.read)
        try:
            for _ in range(STEPS):
                walk.step()
            exports = {each: json.dumps(ok(embedded.api.get(f"/users/{each}/export"))) for each in ("ada", "bob")}
        finally:
            ok(embedded.api.delete("/users/ada"), 204)  # which ends her stream

    assert {200, 201, 404} <= walk.statuses
    assert words_in(exports["ada"]) == ada.word
    assert words_in(exports["bob"]) == people[1].word
    changed = set(IDS.findall(heard.result().decode()))
    assert changed & {*ada.known}
    assert changed & {*people[1].known, *people[2].known} == set()

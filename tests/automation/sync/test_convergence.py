"""Three installations edit, delete and sync in a random order, and many syncs are cut off."""

import json
import random
import re
from contextlib import suppress
from itertools import combinations

import pytest

from chalicelib.platform.errors import SkerryError
from tests.support.belongings import attach, new_thread
from tests.support.server import ok
from tests.support.syncing import Line, listed, sync

STEPS = 70
EDIT = re.compile(r"edit\d{4}")
REPORTED_COPY = re.compile(r"The earlier version is kept as \S+ (\S+)\.")
KINDS = {
    "agents": lambda text: {"defaultSettings": {"systemPrompt": text}},
    "skills": lambda text: {"prompt": text},
    "functions": lambda text: {"description": text},
    "mcp-servers": lambda text: {"description": text},
}
"""For each route, the fields that hold a record's edits. An edit adds its name to the text that is there."""


def new_record(route, name):
    """Names are few, so that two installations often make the same record apart."""
    return {
        "agents": {"id": name},
        "skills": {"displayName": name},
        "functions": {"name": name, "language": "python", "source": "result = 1"},
        "mcp-servers": {"id": name, "name": name, "serverType": "local", "command": "never-started"},
    }[route]


def records(client, route):
    """By id, what installations should agree on."""
    if route == "threads":
        return {thread["id"]: thread_contents(client, thread) for thread in listed(client, route)}
    found = listed(client, route, route.removeprefix("mcp-"))
    own = ("id", "createdAt", "updatedAt", "vectorClock", "revision", "enabled", "needsReview")
    return {
        each["id"]: {name: value for name, value in each.items() if name not in own}
        for each in found
        if each.get("source") != "builtin"
    }


def thread_contents(client, thread):
    files = listed(client, f"threads/{thread['id']}/attachments", "attachments")
    return {
        "title": thread["title"],
        "messages": [[each["id"], each["content"]] for each in client.messages(thread["id"])],
        "files": [[file["id"], client.api.get(f"/attachments/{file['id']}/content").text] for file in files],
    }


def everything(client):
    """A function's id is each installation's own."""
    found = {route: records(client, route) for route in (*KINDS, "threads")}
    return found | {"functions": {each["name"]: each for each in found["functions"].values()}}


def edits_in(value):
    return set(EDIT.findall(json.dumps(value)))


class People:
    def __init__(self, chance):
        self.chance, self.made, self.deleted = chance, set(), set()
        self.deleted_ids = set()

    def act(self, client):
        route, name = self.chance.choice([*KINDS, "threads", "threads"]), f"edit{len(self.made):04}"
        found = records(client, route)
        action = self.chance.choices(["create", "edit", "delete"], [1, 7, 1])[0] if found else "create"
        record_id = self.chance.choice(list(found)) if action != "create" else None
        if action == "delete":
            self.deleted |= edits_in(found[record_id])
            self.deleted_ids.add(found[record_id]["name"] if route == "functions" else record_id)
            ok(client.api.delete(f"/{route}/{record_id}"), 204)
        elif route == "threads":
            self._go_on(client, record_id or new_thread(client, title="Notes"), name)
        elif action == "edit":
            text = " ".join(sorted({*edits_in(found[record_id]), name}))
            ok(client.api.patch(f"/{route}/{record_id}", json=KINDS[route](text)))
        elif (reply := client.api.post(f"/{route}", json=self._new(route, name))).status_code == 409:
            return
        else:
            ok(reply, 201)
        self.made |= {name} if action != "delete" else set()

    def _new(self, route, text):
        return new_record(route, self.chance.choice(["red", "blue"])) | KINDS[route](text)

    def _go_on(self, client, thread_id, text):
        if self.chance.random() < 0.3:
            attach(client, thread_id, text)
        else:
            client.ask(text, threadId=thread_id)


@pytest.mark.parametrize("seed", [0, 15])
def test_they_converge_and_keep_every_edit_that_nobody_deleted(embedded, other, third, capsys, seed):
    """With the seed 15, each conflict is between an edit and a deletion, which leaves no copy."""
    chance, clients, cuts = random.Random(seed), [embedded, other, third], 0
    people = People(chance)
    for _ in range(STEPS):
        if chance.random() < 0.65:
            people.act(chance.choice(clients))
        else:
            line = Line(chance.choice([chance.randrange(8, 24), float("inf")]))
            with suppress(SkerryError):
                sync(*chance.sample(clients, 2), line)
            cuts += line.steps < 0
    rounds = 0
    while sum(sync(*pair).total() for pair in combinations(clients, 2)):
        assert (rounds := rounds + 1) < 5

    first, *rest = map(everything, clients)
    assert rest == [first, first]
    assert people.made - people.deleted - edits_in(first) == set()
    assert cuts > 0
    report = capsys.readouterr().out
    assert "Conflict: " in report
    assert set(REPORTED_COPY.findall(report)) <= people.deleted_ids.union(*first.values())

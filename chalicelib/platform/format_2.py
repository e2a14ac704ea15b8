"""From format 1 to format 2.

A run's spec names its principal, a user's message its author, and a step its kind. The answers to approvals and the
results of child runs are filed alike, under `answer#`. Keys and fields are spelled out here, and not taken from the
code that uses them, because that code will change and these two formats will not.
"""

import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json

from chalicelib.platform.damage import Damaged
from chalicelib.platform.table import (
    ABSENT,
    Check,
    ConditionFailed,
    Delete,
    Item,
    Key,
    Put,
    Table,
    Write,
    until_settled,
    walk,
)

Stored = dict[str, Any]
Change = Callable[[Table, Item], Awaitable[list[Write]]]

_STEP_KINDS = {
    r".*/intent": "intent",
    r".*/approval": "approval",
    r".*/child|latest-node": "child",
    r".*/followed": "child_progress",
    r".*/failed": "failed_call",
    r".*/call/\d+": "tool",
    r"(.*/)?model(/\d+)?": "model",
    "preflight": "preflight",
    "route": "route",
    "progress": "workflow_progress",
}


def with_principal(spec: Stored) -> Stored:
    """Format 1 did not tell the relay secret from the API token in a run, where both may do the same."""
    if visitor_id := spec.get("visitorId"):
        principal = {"kind": "visitor", "id": visitor_id}
    elif trigger_id := spec.get("triggerId"):
        principal = {"kind": "trigger", "id": trigger_id}
    else:
        principal = {"kind": "key"}
    return {"principal": principal} | spec


def with_kind(name: str, step: Stored) -> Stored:
    by_name = next((kind for pattern, kind in _STEP_KINDS.items() if re.fullmatch(pattern, name)), None)
    return {"kind": by_name or ("effect" if "outcome" in step else "said")} | step


def _rewrite(item: Item, value: Stored) -> list[Write]:
    return [Put(item.key, to_json(value), item.version)]


async def _spec(table: Table, item: Item) -> list[Write]:
    spec = from_json(item.value)
    return [] if "principal" in spec else _rewrite(item, with_principal(spec))


async def _step(table: Table, item: Item) -> list[Write]:
    step = from_json(item.value)
    return [] if "kind" in step else _rewrite(item, with_kind(item.key.sort.removeprefix("step#"), step))


async def _message(table: Table, item: Item) -> list[Write]:
    """A history that a client sent has no run. Format 1 gave its messages an empty run id."""
    entry = from_json(item.value)
    if "author" in entry or (entry["message"]["role"] != "user" and entry.get("runId") != ""):
        return []
    run_id = entry.pop("runId", None)
    spec = await table.get(Key(f"run#{run_id}", "brief")) if run_id else None
    known = {"kind": "visitor" if entry.pop("byVisitor", False) else "key"}
    author = with_principal(from_json(spec.value))["principal"] if spec else known
    return _rewrite(item, entry | {"author": author} | ({"runId": run_id} if run_id else {}))


async def _answer(table: Table, key: Key, value: bytes) -> list[Write]:
    return [] if await table.get(key) else [Put(key, value, ABSENT)]


def _child_answer_key(partition: str, run_id: str) -> Key:
    return Key(partition, f"answer#child#{hashlib.sha256(run_id.encode()).hexdigest()}")


async def _decision(table: Table, item: Item) -> list[Write]:
    key = Key(item.key.partition, item.key.sort.replace("decision#", "answer#approval#"))
    return [Delete(item.key, item.version), *await _answer(table, key, item.value)]


async def _node_ending(table: Table, item: Item) -> list[Write]:
    key = _child_answer_key(item.key.partition, item.key.sort.removeprefix("node-ended#"))
    return [Delete(item.key, item.version), *await _answer(table, key, item.value)]


async def _sub_agent_ending(table: Table, item: Item) -> list[Write]:
    """In format 1 a sub-agent's ending left nothing with its parent, who read the sub-agent's own record."""
    call, _, name = item.key.sort.rpartition("/")
    if name != "child" or await table.get(Key(item.key.partition, call)):
        return []
    run_id = from_json(item.value)["runId"]
    record = await table.get(Key(f"run#{run_id}", "run"))
    if record is None or (run := from_json(record.value))["status"] == "running":
        return []
    result = {name: run.get(name) for name in ("runId", "threadId", "status", "content", "error", "usage")}
    answer = await _answer(table, _child_answer_key(item.key.partition, run_id), to_json(result))
    return answer and [Check(item.key, item.version), *answer]  # the check, because the parent may be being erased


async def _settle(table: Table, change: Change, item: Item) -> None:
    async def again() -> None:
        if fresh := await table.get(item.key):
            await table.transact(*await change(table, fresh))

    try:
        await table.transact(*await change(table, item))
    except ConditionFailed:
        await until_settled(again)
    except Damaged:
        pass  # whoever reads this very item is told


async def _apply(table: Table, change: Change, partition: str, prefix: str) -> None:
    async for item in walk(table, partition, prefix=prefix):
        await _settle(table, change, item)


async def upgrade(table: Table, partition: str, prefix: str) -> None:
    """Reads with no prefix come only from erasure, which needs no upgrade."""
    apply = partial(_apply, table)
    if partition.startswith("thread#") and prefix.startswith("message#"):
        await apply(_message, partition, prefix)
    elif not partition.startswith("run#"):
        return
    elif prefix == "brief":
        await apply(_spec, partition, prefix)
    elif prefix.startswith("step#"):
        await apply(_step, partition, prefix)
    elif prefix.startswith("answer#approval#"):
        await apply(_decision, partition, "decision#")
    elif prefix.startswith("answer#child#"):
        await apply(_node_ending, partition, "node-ended#")
        await apply(_sub_agent_ending, partition, "step#")


async def visit(table: Table, position: Sequence[str]) -> AsyncIterator[list[str]]:
    """A position is a profile, one of its threads, and the last of that thread's runs and messages that is done."""
    start = tuple(position)
    for profile in sorted({"default", *[item.key.sort async for item in walk(table, "profiles")]}):
        if (profile,) < start[:1]:
            continue
        resumed = [start[1]] if (profile,) == start[:1] else []
        async for thread in _ids(table, f"{profile}#threads", resumed):
            partition, after = f"thread#{thread}", start[2] if (profile, thread) == start[:2] else ""
            for prefix in ("message#", "run_"):
                async for item in walk(table, partition, prefix=prefix, after=after or None):
                    if prefix == "message#":
                        await _settle(table, _message, item)
                    else:
                        for part in ("brief", "step#", "answer#approval#", "answer#child#"):
                            await upgrade(table, f"run#{item.key.sort}", part)
                    yield [profile, thread, item.key.sort]


async def _ids(table: Table, partition: str, first: list[str]) -> AsyncIterator[str]:
    """`first`, which holds an id or none, and then the ids that follow it."""
    for known in first:
        yield known
    async for item in walk(table, partition, after=next(iter(first), None)):
        yield item.key.sort

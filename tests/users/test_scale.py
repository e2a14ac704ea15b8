"""A user's page reads as many rows among 10,000 users as among ten."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

from chalicelib.api.routes import attachments, runs, threads
from chalicelib.resources.attachments import ATTACHMENTS, StoredAttachment
from chalicelib.resources.base import new_id, now
from chalicelib.resources.paging import Paging
from chalicelib.resources.principal import Principal
from chalicelib.resources.repository import OwnedQuery
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Spend, sum_up
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.resources.usage import Usage
from chalicelib.resources.usage_report import UsageQuery, report
from chalicelib.resources.users import UserQuery, list_users, note_user
from chalicelib.runs.engine.index import RunQuery
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.runs.engine.start import Submission, new_thread, stage_run
from chalicelib.runs.user_data import export_user
from chalicelib.wiring import assemble
from tests.support.manual_queue import ManualQueue
from tests.support.reads import rows_read

SPEC = RunSpec(program="test", input=RunInput(message="go"))


def user_scope(scope, number):
    return scope.acting_as(Principal(kind="user", user_id=f"user{number}", group_id=f"group{number}"))


async def add_user(scope):
    """With a run, a thread in the trash and a file. One in a hundred has usage, which is slow to sum."""
    batch, owner = scope.batch(), {"user_id": scope.principal.user_id, "group_id": scope.principal.group_id}
    stage_run(batch, scope, Submission(SPEC, new_thread(scope, SPEC)))
    THREADS.stage(batch, scope, StoredThread(id=new_id("thr"), deleted_at=now()))
    file = StoredAttachment(id=new_id("att"), file_name="a", type="a", content_type="a/a", size=2**30, **owner)
    ATTACHMENTS.stage(batch, scope, file)
    if owner["user_id"].endswith("00") or owner["user_id"] == "user0":
        batch.add(Spend(model="a/a", usage=Usage(), **owner).put(scope))
    await asyncio.gather(batch.commit(), note_user(scope, **owner))


async def costs(runtime, owner):
    user = SimpleNamespace(scope=user_scope(owner, 0), platform=owner.platform)
    lists = {
        "threads": threads.list_threads(user, threads.ThreadQuery(limit=5)),
        "latest threads": threads.list_threads(user, threads.ThreadQuery(limit=5, sort="updated")),
        "trash": threads.list_trash(user, Paging(limit=5)),
        "runs": runs.list_runs(user, RunQuery(limit=5)),
        "running runs": runs.list_runs(user, RunQuery(limit=5, status="running")),
        "attachments": attachments.list_attachments(user, OwnedQuery(limit=5)),
        "usage": report(owner, UsageQuery(user_id="user0")),
        "export": export_user(runtime, owner, "user0"),
        "users": list_users(owner, UserQuery(limit=5)),
        "a group's users": list_users(owner, UserQuery(limit=5, group_id="group0")),
    }
    return {name: await rows_read(owner.table, work) for name, work in lists.items()}


async def test_a_page_costs_the_same_among_ten_users_and_ten_thousand(platform):
    runtime = assemble(replace(platform, queue=ManualQueue()))
    owner = Scope(runtime.platform, "default")

    async def costs_with(numbers):
        for start in range(0, len(numbers), 500):
            await asyncio.gather(*(add_user(user_scope(owner, number)) for number in numbers[start : start + 500]))
        await sum_up(owner, float("inf"))
        return await costs(runtime, owner)

    assert await costs_with(range(10)) == await costs_with(range(10, 10_000))

"""Keeping a long reply for its later windows. A job drops it, as a large item that expired would leave its blob."""

import time
from contextlib import suppress

from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Delete, Key, Put, until_settled, version_of
from chalicelib.resources.scope import Scope
from chalicelib.tools.catalogs.requests import ApiReply

DROP_REPLY_JOB = "drop-api-reply"
KEPT_SECONDS = 3600


async def keep_reply(scope: Scope, key: Key, reply: ApiReply) -> None:
    async def attempt() -> None:
        batch, put = scope.batch(), Put(key, reply.encode(), version_of(await scope.table.get(key)))
        batch.add(put)
        batch.schedule(DROP_REPLY_JOB, f"{key.partition} {key.sort} {put.version}", time.time() + KEPT_SECONDS)
        await batch.commit()

    await until_settled(attempt)


async def drop_reply(platform: Platform, subject: str) -> None:
    partition, sort, version = subject.rsplit(" ", 2)
    with suppress(ConditionFailed):  # a later reply took its place, or its thread was erased
        await platform.table.transact(Delete(Key(partition, sort), version))

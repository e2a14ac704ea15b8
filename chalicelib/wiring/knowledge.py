"""Knowledge bases: their jobs, and what an agent that has one is told."""

import time

from chalicelib.knowledge.documents import discard_files
from chalicelib.knowledge.index.state import INDEX_JOB, IndexStore, Lease
from chalicelib.knowledge.sites.records import SourceStore
from chalicelib.platform.table import Delete
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.runtime import Delivery, PromptNote, Runtime
from chalicelib.tools.builtin.knowledge import READ_SOURCE, SEARCH_KNOWLEDGE

WATCH_JOB = "watch-knowledge"
NOTE = (
    f"You have a knowledge base. Call {SEARCH_KNOWLEDGE} before you answer a question that it may cover, and "
    f"{READ_SOURCE} to read more of a document. Say so when the documents have no answer. After each claim, cite "
    "the document that it comes from by its exact name, like this: [source: name]."
)


async def index_base(runtime: Runtime, delivery: Delivery) -> float | None:
    """The job that takes the lease leaves a watch, which outlives a crash. So the many that meet the lease can end."""
    from chalicelib.knowledge.index.indexer import Indexer

    job = delivery.job
    store = IndexStore(*Scope.of_subject(runtime.platform, job.subject))
    lease, batch = Lease(store), store.scope.batch()
    if job.kind == INDEX_JOB:
        batch.add(Delete(job.key))
        batch.schedule(WATCH_JOB, job.subject, time.time() + lease.seconds)
    if not await lease.take(batch):
        return time.time() + lease.seconds if job.kind == WATCH_JOB else None
    return time.time() if await Indexer(runtime.knowledge, store).work(lease, delivery.deadline) else None


async def sync_source(runtime: Runtime, delivery: Delivery) -> float | None:
    from chalicelib.knowledge.sites.syncing import work_on_source

    return await work_on_source(SourceStore.of_subject(runtime.platform, delivery.job.subject), delivery.deadline)


async def discard(runtime: Runtime, delivery: Delivery) -> None:
    await discard_files(runtime.platform, delivery.job.subject)


async def offer_knowledge(context: RunContext) -> PromptNote | None:
    if not (context.spec.agent and context.spec.agent.default_settings.knowledge_base_ids):
        return None
    is_on = context.tool_switches.get(SEARCH_KNOWLEDGE, True)
    return PromptNote(NOTE, (SEARCH_KNOWLEDGE, READ_SOURCE)) if is_on else None

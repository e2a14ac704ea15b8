"""Every program, job, hook and tool that ships with Skerry. They go through the same `plug_in` as an operator's own."""

import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from chalicelib.assistant.cases import DRIFT_JOB
from chalicelib.assistant.desk import NOBODY_CAME_JOB, erase_waiting_alert, tell_nobody_came, unless_with_staff
from chalicelib.assistant.drift import replay_nightly
from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.failures import alert_if_visitor_was_failed
from chalicelib.assistant.flows import run_assistant
from chalicelib.assistant.generative import RETELLINGS
from chalicelib.assistant.handover import HANDOVER, alert_if_undelivered, run_handover
from chalicelib.assistant.report import erase_observations
from chalicelib.assistant.shadow import SHADOW_JOB, observe_later
from chalicelib.assistant.visitors import erase_visits
from chalicelib.automation.chat.conversations import post_answer
from chalicelib.automation.chat.receiving import NAME_CHANNEL_JOB, name_channel
from chalicelib.automation.evals.running import evaluate, wake_evaluation
from chalicelib.automation.firing import alert_on_failure
from chalicelib.automation.node_states import require_no_late_result, show_results_so_far
from chalicelib.automation.profile_erasure import ERASE_PROFILE_JOB, finish_erasing_profile
from chalicelib.automation.scheduler import fire_due
from chalicelib.automation.skills import USE_SKILL, offer_skills
from chalicelib.automation.trigger_backlog import BACKLOG_JOB, resume_backlog
from chalicelib.automation.workflow import WORKFLOW, run_workflow
from chalicelib.knowledge.documents import DISCARD_JOB
from chalicelib.knowledge.index.state import INDEX_JOB
from chalicelib.knowledge.sites.records import SYNC_JOB
from chalicelib.platform.damage import unless_damaged
from chalicelib.platform.format import MIGRATE_JOB, MigratingTable
from chalicelib.platform.locks import lock_for
from chalicelib.providers.admission import DISPATCH_JOB, Lane
from chalicelib.providers.dispatch import Dispatcher
from chalicelib.resources.agents import ERASE_REVISIONS_JOB
from chalicelib.resources.attachments import TIDY_JOB, erase_attachments, tidy
from chalicelib.resources.audit import TRIM_JOB, trim
from chalicelib.resources.budgets import budgets_of_user, erase_budgets_of_user
from chalicelib.resources.evals import EVAL_JOB
from chalicelib.resources.memories import erase_memories, export_memories
from chalicelib.resources.paging import Paging
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.revisions import erase_old_revisions
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID
from chalicelib.resources.spending import anonymise_spending, spending_of, sum_up
from chalicelib.resources.uploads import EXPIRE_UPLOAD_JOB, discard_upload, erase_uploads
from chalicelib.runs.agent.approval_alerts import clear_waiting
from chalicelib.runs.agent.attachments import offer_reading
from chalicelib.runs.agent.loop import run_agent
from chalicelib.runs.agent.memories import offer_memories
from chalicelib.runs.agent.sub_agents import count_unfinished_sub_agents, show_ending_on_parent_thread
from chalicelib.runs.engine.children import CANCEL_CHILDREN_JOB, cancel_children, erase_children, tell_family
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.erasure import ERASE_JOB, finish_erasing
from chalicelib.runs.engine.index import is_running
from chalicelib.runs.engine.records import RUN_JOB
from chalicelib.runs.engine.waits import wake
from chalicelib.runs.engine.worker import work_on_run
from chalicelib.runs.outbox import POST_JOB, deliver_post, drop_orphaned_posts, stage_callback
from chalicelib.runs.retention import erase_idle_threads
from chalicelib.runs.runtime import Delivery, PromptNote, Runtime, UserData
from chalicelib.runs.traces.export import EXPORT_JOB, SpanExport, stage_export
from chalicelib.runs.user_data import (
    ERASE_USER_JOB,
    erase_threads,
    export_attachments,
    export_runs,
    export_threads,
    finish_erasing_user,
)
from chalicelib.tools.builtin.attachments import image_analysis, read_attachment
from chalicelib.tools.builtin.calculator import calculator
from chalicelib.tools.builtin.clock import date_and_time
from chalicelib.tools.builtin.knowledge import knowledge_tools
from chalicelib.tools.builtin.memory import memory_tools
from chalicelib.tools.builtin.search import has_search_service, web_search
from chalicelib.tools.builtin.send_email import send_email
from chalicelib.tools.builtin.slate import use_slate
from chalicelib.tools.builtin.sub_agent import sub_agent
from chalicelib.tools.builtin.web import web_browsing
from chalicelib.tools.catalogs.kept import DROP_REPLY_JOB, drop_reply
from chalicelib.tools.catalogs.tools import catalog_tools
from chalicelib.tools.connectors.calendar import CALENDAR
from chalicelib.tools.connectors.gmail import GMAIL
from chalicelib.tools.functions.source import function_tools
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.mcp.source import McpTools
from chalicelib.wiring.knowledge import WATCH_JOB, discard, index_base, offer_knowledge, sync_source

ProfileDuty = Callable[[Runtime, Scope, datetime, float], Awaitable[None]]
"""It is given the tick's time, and the seconds that it may take."""

DUTY_SECONDS = 45
"""Less than the minute between two ticks."""


def plug_in(runtime: Runtime) -> None:
    runtime.programs |= {
        "agent": unless_with_staff(run_agent),
        "assistant": unless_with_staff(partial(run_assistant, ExampleRouter(runtime.knowledge.embedder))),
        HANDOVER: run_handover,
        WORKFLOW: run_workflow,
    }
    _add_jobs(runtime)
    _add_hooks(runtime)
    _add_tools(runtime)


def _add_jobs(runtime: Runtime) -> None:
    runtime.jobs |= {
        RUN_JOB: work_on_run,
        CANCEL_CHILDREN_JOB: cancel_children,
        ERASE_JOB: finish_erasing,
        ERASE_PROFILE_JOB: finish_erasing_profile,
        ERASE_USER_JOB: finish_erasing_user,
        DISPATCH_JOB: partial(_dispatch, Dispatcher(runtime.models.admission, is_running, wake)),
        POST_JOB: deliver_post,
        EXPORT_JOB: SpanExport(RETELLINGS),
        TIDY_JOB: _tidy,
        EXPIRE_UPLOAD_JOB: _expire_upload,
        INDEX_JOB: index_base,
        WATCH_JOB: index_base,
        DISCARD_JOB: discard,
        SYNC_JOB: sync_source,
        DRIFT_JOB: replay_nightly,
        SHADOW_JOB: observe_later,
        NOBODY_CAME_JOB: tell_nobody_came,
        DROP_REPLY_JOB: _drop_reply,
        NAME_CHANNEL_JOB: name_channel,
        BACKLOG_JOB: resume_backlog,
        MIGRATE_JOB: _migrate,
        TRIM_JOB: _trim_audit,
        ERASE_REVISIONS_JOB: _erase_revisions,
        EVAL_JOB: evaluate,
    }
    runtime.on_tick += [
        fire_due,
        partial(_in_each_profile, _sum_spending),
        partial(_in_each_profile, erase_idle_threads),
    ]


def _add_hooks(runtime: Runtime) -> None:
    runtime.before_ending += [show_results_so_far, count_unfinished_sub_agents]
    runtime.on_ending += [
        alert_if_undelivered,
        require_no_late_result,
        alert_on_failure,
        alert_if_visitor_was_failed,
        clear_waiting,
        post_answer,
        stage_callback,
        stage_export,
        tell_family,
        wake_evaluation,
        show_ending_on_parent_thread,
    ]
    runtime.on_erasure += [erase_observations, erase_attachments, partial(erase_children, runtime)]
    runtime.on_erasure.append(erase_waiting_alert)
    runtime.user_data |= {
        "threads": UserData(export_threads, partial(erase_threads, runtime)),
        "runs": UserData(export_runs, None),
        "attachments": UserData(export_attachments, None),
        "usage": UserData(spending_of, anonymise_spending),
        "budgets": UserData(budgets_of_user, erase_budgets_of_user),
        "memories": UserData(export_memories, erase_memories),
        "visits": UserData(None, partial(erase_visits, runtime)),
        "uploads": UserData(None, erase_uploads),
        "posts": UserData(None, lambda scope, _: drop_orphaned_posts(scope)),
    }
    runtime.prompt_notes += [offer_reading, offer_skills, offer_knowledge, offer_memories]
    if has_search_service(runtime.platform):
        runtime.prompt_notes.append(_offer_search)


def _add_tools(runtime: Runtime) -> None:
    """Models and clients are given the tools in this order."""
    for tool in (
        *catalog_tools(),
        *(read_attachment, image_analysis, USE_SKILL),
        *knowledge_tools(runtime.knowledge),
        *(web_browsing, web_search, send_email, GMAIL, CALENDAR),
        *(calculator, date_and_time, use_slate, sub_agent, READ_RESULT),
    ):
        runtime.tools.add(tool)
    runtime.tools.add_source(McpTools(runtime.mcp))
    runtime.tools.add_source(partial(function_tools, runtime.sandbox))
    runtime.tools.add_source(memory_tools)
    runtime.on_close.push_async_callback(runtime.mcp.aclose)


async def _offer_search(context: RunContext) -> PromptNote | None:
    return PromptNote(tools=(web_search.name,)) if context.run.agent_id == "general" else None


async def _dispatch(dispatcher: Dispatcher, runtime: Runtime, delivery: Delivery) -> None:
    await dispatcher.run(Lane(runtime.platform, delivery.job.subject))


async def _in_each_profile(duty: ProfileDuty, runtime: Runtime, now: datetime) -> None:
    """A profile whose records are damaged holds up no other."""
    stop_at = time.monotonic() + DUTY_SECONDS
    profiles = await PROFILES.page(Scope(runtime.platform, DEFAULT_PROFILE_ID), Paging())
    for profile_id in {DEFAULT_PROFILE_ID, *(profile.id for profile in profiles.items)}:
        await unless_damaged(duty(runtime, Scope(runtime.platform, profile_id), now, stop_at - time.monotonic()))


async def _sum_spending(runtime: Runtime, scope: Scope, now: datetime, seconds: float) -> None:
    await sum_up(scope, seconds)


async def _migrate(runtime: Runtime, delivery: Delivery) -> float | None:
    """It works for less than a lease at a time. If the sweep still starts a second beside it, that one rests."""
    table, lease_seconds = runtime.platform.table, runtime.platform.pace.lease_seconds
    if (turn := lock_for(MIGRATE_JOB)).locked():
        return time.time() + 10 * lease_seconds
    async with turn:
        return time.time() if isinstance(table, MigratingTable) and not await table.migrate(lease_seconds / 2) else None


async def _trim_audit(runtime: Runtime, delivery: Delivery) -> None:
    await trim(runtime.platform.table)


async def _erase_revisions(runtime: Runtime, delivery: Delivery) -> None:
    await erase_old_revisions(*Scope.of_subject(runtime.platform, delivery.job.subject))


async def _tidy(runtime: Runtime, delivery: Delivery) -> None:
    await tidy(*Scope.of_subject(runtime.platform, delivery.job.subject))


async def _expire_upload(runtime: Runtime, delivery: Delivery) -> None:
    await discard_upload(*Scope.of_subject(runtime.platform, delivery.job.subject))


async def _drop_reply(runtime: Runtime, delivery: Delivery) -> None:
    await drop_reply(runtime.platform, delivery.job.subject)

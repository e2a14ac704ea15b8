"""Making a store that was put back to an earlier moment safe to start.

Whatever was about to happen at that moment may have happened since, and the store no longer knows. So work that
reaches the outside is skipped. Jobs that only change the store are left, because what they did was put back too.
So is the export of spans, which at worst sends the same spans again.
"""

from collections.abc import AsyncIterator
from datetime import datetime

from chalicelib.assistant.cases import DRIFT_JOB, next_night
from chalicelib.automation.chat.receiving import drop_held_messages
from chalicelib.automation.scheduler import skip_due
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.jobs import SHARDS, Job, postpone
from chalicelib.platform.table import walk
from chalicelib.resources.alerts import Alert, raise_alert
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.runs.outbox import drop_posts
from chalicelib.runs.runtime import Runtime

LINES_IN_ALERT = 100


async def skip_repeats(runtime: Runtime, now: datetime) -> list[str]:
    """Gives a sentence for each thing that it skipped, and leaves them in an alert. No worker may be running."""
    report: list[str] = []
    for profile in await PROFILES.all(Scope(runtime.platform, DEFAULT_PROFILE_ID)):
        scope = Scope(runtime.platform, profile.id)
        if lines := [line async for line in _skip(runtime, scope, now)]:
            await raise_alert(scope, _alert(lines))
            report += (f"{profile.name}: {line}" for line in lines)
    return report


async def _skip(runtime: Runtime, scope: Scope, now: datetime) -> AsyncIterator[str]:
    for trigger in await skip_due(scope, now):
        yield f"The trigger {trigger.name!r} was skipped for {trigger.next_run_at:%Y-%m-%d %H:%M} UTC and until now."
    for post in await drop_posts(scope):
        yield f"A queued {post} was not sent."
    if held := await drop_held_messages(scope):
        yield f"Chat messages that waited for their channel's name started no run: {held}."
    for run in (await list_runs(scope, RunQuery(status="running"))).items:
        await cancel_run(runtime, scope, run.run_id)
        yield f"The unfinished run {run.run_id} was cancelled."
    for post in await drop_posts(scope):  # it would say "cancelled" of a run that the receiver saw complete
        yield f"The {post} was not sent, though the cancel called for it."
    async for agent_id in _put_off_replays(scope, now.timestamp()):
        yield f"The nightly replay of the assistant {agent_id!r} waits for the next night."


async def _put_off_replays(scope: Scope, now: float) -> AsyncIterator[str]:
    for shard in range(SHARDS):
        async for row in walk(scope.table, f"due#{shard}"):
            job = parse_if_sound(row, Job)
            if job and job.kind == DRIFT_JOB and job.due_at <= now and job.subject.startswith(scope.subject("")):
                await postpone(scope.platform, job, next_night(now))
                yield job.subject.split("#")[1]


def _alert(lines: list[str]) -> Alert:
    more = [f"There were {len(lines) - LINES_IN_ALERT} more."] if len(lines) > LINES_IN_ALERT else []
    message = " ".join(["A restore skipped work that may have been done already.", *lines[:LINES_IN_ALERT], *more])
    return Alert(id="restore", type="skipped_by_restore", message=message)

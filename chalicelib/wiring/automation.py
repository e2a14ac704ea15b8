"""Triggers, workflows and skills."""

from chalicelib.automation.chat.conversations import post_answer
from chalicelib.automation.chat.receiving import NAME_CHANNEL_JOB, name_channel
from chalicelib.automation.cut_short import require_no_late_result, show_results_so_far
from chalicelib.automation.firing import alert_on_failure
from chalicelib.automation.scheduler import fire_due
from chalicelib.automation.skills import USE_SKILL, offer_skills
from chalicelib.automation.trigger_backlog import BACKLOG_JOB, resume_backlog
from chalicelib.automation.workflow import PROGRAM, report_to_workflow, run_workflow
from chalicelib.runs.runtime import Runtime


def plug_in(runtime: Runtime) -> None:
    runtime.on_tick.append(fire_due)
    runtime.jobs |= {NAME_CHANNEL_JOB: name_channel, BACKLOG_JOB: resume_backlog}
    runtime.programs[PROGRAM] = run_workflow
    runtime.before_ending.append(show_results_so_far)
    runtime.on_ending += [require_no_late_result, report_to_workflow, alert_on_failure, post_answer]
    runtime.tools.add(USE_SKILL)
    runtime.prompt_notes.append(offer_skills)

"""Attachments and uploads."""

from chalicelib.resources.attachments import TIDY_JOB, erase_attachments, tidy
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import EXPIRE_UPLOAD_JOB, discard_upload
from chalicelib.runs.attachments import offer_reading
from chalicelib.runs.runtime import Delivery, Runtime
from chalicelib.tools.builtin.attachments import IMAGE_ANALYSIS, READ_ATTACHMENT


async def _tidy(runtime: Runtime, delivery: Delivery) -> None:
    await tidy(*Scope.of_subject(runtime.platform, delivery.job.subject))


async def _expire_upload(runtime: Runtime, delivery: Delivery) -> None:
    await discard_upload(*Scope.of_subject(runtime.platform, delivery.job.subject))


def plug_in(runtime: Runtime) -> None:
    runtime.jobs |= {TIDY_JOB: _tidy, EXPIRE_UPLOAD_JOB: _expire_upload}
    runtime.on_erasure.append(erase_attachments)
    runtime.prompt_notes.append(offer_reading)
    runtime.tools.add(READ_ATTACHMENT)
    runtime.tools.add(IMAGE_ANALYSIS)

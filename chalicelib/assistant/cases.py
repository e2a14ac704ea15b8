"""An assistant's labelled messages, and when they are next replayed."""

import time
from collections.abc import Callable

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from chalicelib.assistant.choices import LONGEST_MESSAGE
from chalicelib.platform.errors import Invalid
from chalicelib.platform.table import Delete, Put, until_settled, version_of
from chalicelib.resources.agents import companion_key
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.scope import Scope

DRIFT_JOB = "preflight-drift"
DAY_SECONDS = 86400
NIGHT_SECONDS = 3 * 3600
"""03:00 UTC."""


class Expected(CamelModel):
    """A null says that nothing is to be picked. A field that is left out says nothing."""

    flow: str | None = None
    faq: str | None = None
    human: bool | None = None

    @model_serializer(mode="wrap")
    def _as_given(self, _: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace the fields in the JSON schema.
        return {name: value for name, value in self if name in self.model_fields_set}


class Case(CamelModel):
    message: str = Field(min_length=1, max_length=LONGEST_MESSAGE)
    expected: Expected


class Cases(CamelModel):
    cases: list[Case] = Field(max_length=200)


class Casebook(Cases):
    job: str = Field(default_factory=lambda: new_id("job"))
    """Names the coming night's job. A job that is delivered again, or outlives its cases, finds another name."""
    next_at: float
    busy_until: float = 0


def next_night(after: float) -> float:
    return ((after - NIGHT_SECONDS) // DAY_SECONDS + 1) * DAY_SECONDS + NIGHT_SECONDS


async def read_casebook(scope: Scope, agent_id: str) -> Casebook | None:
    item = await scope.table.get(companion_key(scope, agent_id, "cases"))
    return Casebook.model_validate_json(item.value) if item else None


async def change_casebook(scope: Scope, agent_id: str, change: Callable[[Casebook], None]) -> Casebook:
    """Returns it as it was. A casebook is stored, and has a job, only while it has cases."""
    key = companion_key(scope, agent_id, "cases")

    async def attempt() -> Casebook:
        item, batch = await scope.table.get(key), scope.batch()
        before = (
            Casebook.model_validate_json(item.value) if item else Casebook(cases=[], next_at=next_night(time.time()))
        )
        after = before.model_copy()
        change(after)
        batch.add(Put(key, after.encode(), version_of(item)) if after.cases else Delete(key, version_of(item)))
        if after.cases and (not item or after.job != before.job):
            batch.schedule(DRIFT_JOB, scope.subject(f"{agent_id}#{after.job}"), after.next_at)
        await batch.commit()
        return before

    return await until_settled(attempt)


async def save_cases(scope: Scope, agent_id: str, assistant: Assistant, cases: list[Case]) -> None:
    for index, case in enumerate(cases):
        for name, wanted, find in (
            ("flow", case.expected.flow, assistant.flow),
            ("faq", case.expected.faq, assistant.faq),
        ):
            if wanted is not None and not find(wanted):
                raise Invalid.field(f"cases.{index}.expected.{name}", f"the assistant has no {name} {wanted[:200]!r}")

    def replace(book: Casebook) -> None:
        book.cases = cases

    await change_casebook(scope, agent_id, replace)

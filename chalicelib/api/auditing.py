"""Puts a request into the audit trail. Every route that changes something passes through here."""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal, NamedTuple, get_args, get_origin

from chalice.app import Response
from pydantic import BaseModel

from chalicelib.api.call import Call
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.platform.table import Delete, Write
from chalicelib.resources.audit import AuditEntry, actor_of, pseudonym, stage_entry
from chalicelib.resources.patch import Patch
from chalicelib.resources.principal import Permission
from chalicelib.tools.tool import ToolError

log = logging.getLogger(__name__)

OUTSIDERS: tuple[Permission, ...] = ("public", "deliver", "visit")
PATH_VARIABLE = re.compile(r"(/users/|/visitors/|/)\{(\w+)\}")
LONGEST_ID = 200


class Action(NamedTuple):
    name: str
    path: str
    """With its variables in braces."""
    status: int


ANSWER_APPROVAL = Action("answer_approval", "/v1/runs/{id}/approvals/{tool_call_id}", 200)
CANCEL = Action("cancel", "/v1/runs/{id}/cancel", 200)


def changes_something(method: str, needs: Permission) -> bool:
    return method != "GET" and not needs.endswith(":read") and needs not in OUTSIDERS


async def with_audit(call: Call, action: Action, body: object, handle: Callable[[], Awaitable[object]]) -> object:
    """The entry is stored first, so a crash leaves no change without one. A refused request takes its entry back."""
    entry, batch = await _entry(call, action, body), Batch(call.platform)
    stage_entry(batch, entry)
    await batch.commit()
    try:
        result = await handle()
    except SkerryError as error:
        entry.status = error.status
        may_have_acted = error.status >= 500 or isinstance(error, ToolError)
        await _settle(call, entry.put() if may_have_acted else Delete(entry.key))
        raise
    entry.status = result.status_code if isinstance(result, Response) else 204 if result is None else action.status
    if entry.status == 201:
        entry.target_id = _id_in(result) or entry.target_id
    await _settle(call, entry.put())
    return result


async def audited_as(
    call: Call, action: Action, params: dict[str, str], body: object, handle: Callable[[], Awaitable[object]]
) -> None:
    """Records what a protocol's message does as if it had been sent to Skerry's own route for that."""

    async def handled() -> Response:
        await handle()
        return Response(b"", status_code=action.status)

    await with_audit(replace(call, params=params), action, body, handled)


async def _settle(call: Call, write: Write) -> None:
    try:
        await call.platform.table.transact(write)
    except StorageUnavailable as error:
        log.warning("An entry of the audit trail was left with no status: %s", error)


async def _entry(call: Call, action: Action, body: object) -> AuditEntry:
    ids: list[str] = []

    def fill(variable: re.Match[str]) -> str:
        given = call.params[variable[2]]
        ids.append(given[:LONGEST_ID] if variable[1] == "/" else pseudonym(call.platform, given))
        return variable[1] + ids[-1]

    path, (fields, choices) = PATH_VARIABLE.sub(fill, action.path), _summary(body)
    return AuditEntry(
        actor=await actor_of(call.scope),
        profile_id=call.scope.profile_id,
        action=action.name,
        method=call.request.method,
        path=path,
        target_id=ids[-1] if ids else None,
        fields=fields or None,
        choices=choices or None,
    )


def _summary(body: object) -> tuple[list[str], dict[str, bool | str]]:
    """The declared fields that a body sets, and those of their values that can be no secret."""
    given: dict[str, object]
    if isinstance(body, Patch):
        declared = {field.alias or name: field for name, field in body.fields.model_fields.items()}
        given = {name: value for name, value in body.changes.items() if name in declared}
    elif isinstance(body, BaseModel):
        fields = type(body).model_fields
        names = {fields[name].alias or name: name for name in body.model_fields_set & fields.keys()}
        declared = {alias: fields[name] for alias, name in names.items()}
        given = {alias: getattr(body, name) for alias, name in names.items()}
    else:
        return [], {}
    return sorted(given), {
        name: value
        for name, value in given.items()
        if isinstance(value, bool) or (isinstance(value, str) and value in _choices_of(declared[name].annotation))
    }


def _choices_of(annotation: object) -> list[object]:
    return [
        one for part in (annotation, *get_args(annotation)) if get_origin(part) is Literal for one in get_args(part)
    ]


def _id_in(result: object) -> str | None:
    """A reply is a record, or holds one beside its secret."""
    parts = (result, *(value for _, value in result)) if isinstance(result, BaseModel) else ()
    return next((found for part in parts if isinstance(found := getattr(part, "id", None), str)), None)

"""Declaring routes. A handler's signature says how its request is parsed and its reply is shaped.

    @routes.patch("/v1/skills/{id}", needs="config:write", envelope="skill")
    async def change_skill(call: Call, id: str, body: Patch[SkillFields]) -> Skill: ...

`body` and `query` are validated as their annotations, and the path's variables come by name. Only the fields of the
declared return type are sent. A `Page` gains `nextCursor`, an `etag` becomes that header, `None` is a 204, and a
`Response` is sent as it is.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import GenericAlias
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from chalice.app import Blueprint, Response
from pydantic import TypeAdapter
from pydantic_core import to_json

from chalicelib.api.access import OPERATOR, Access
from chalicelib.api.auditing import Action, changes_something, with_audit
from chalicelib.api.call import Call
from chalicelib.api.replies import ErrorBody, ErrorShape, json_reply
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.resources.principal import Permission

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

EVENT_STREAM = "text/event-stream"


class EventStream(NamedTuple):
    """Among a route's `replies`: server-sent events whose data is of this type."""

    data: Any


@dataclass
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    access: Access
    needs: Permission
    """The permission that the caller must have. There is no default, so no route is open by oversight."""
    envelope: str | None = None
    status: int = 200
    replies: Mapping[int, tuple[Any, ...]] = field(default_factory=dict)
    """For a handler that makes its own `Response`: the shapes or media types that it may send, by status."""
    reads: Any = None
    """For a handler that reads its own body: the shape or media type that it takes."""
    error_shape: type[ErrorShape] = ErrorBody
    """Another API's form of error, for a route that imitates it."""
    streams: bool = False
    """It streams, waits long or sends large bodies, so on AWS it belongs to the streaming function.

    A route that answers 204 must not, because a streamed reply with no body may never end there.
    """
    audited: bool = True
    """If it changes something, it leaves an entry in the audit trail. What comes with every conversation does not."""

    def __post_init__(self) -> None:
        self.__name__ = self.handler.__name__  # Chalice names a view by this
        if self.needs not in get_args(Permission):
            raise ValueError(f"{self.method} {self.path} needs {self.needs!r}, which is no permission.")

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler)

    @property
    def sent(self) -> Any:
        """The type of what goes inside the envelope."""
        returns = self.hints["return"]
        return GenericAlias(list, get_args(returns)) if get_origin(returns) is Page else returns

    @cached_property
    def _serializer(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.sent)

    async def __call__(self, call: Call) -> Response:
        arguments: dict[str, object] = dict(call.params)
        if query := self.hints.get("query"):
            arguments["query"] = call.query(query)
        if body := self.hints.get("body"):
            is_patch = get_origin(body) is Patch
            arguments["body"] = Patch(get_args(body)[0], call.json_object()) if is_patch else call.body(body)
        handle: Callable[[], Awaitable[object]] = partial(self.handler, call, **arguments)
        if self.audited and changes_something(self.method, self.needs):
            action = Action(self.handler.__name__, self.path, self.status)
            handle = partial(with_audit, call, action, arguments.get("body"), handle)
        return self._reply(await handle(), arguments.get("query"))

    def _reply(self, result: object, query: object) -> Response:
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(b"", status_code=204)
        data = self._serializer.dump_json(result.items if isinstance(result, Page) else result, exclude_none=True)
        if self.envelope:
            if isinstance(result, Page) and isinstance(query, Paging) and query.limit:
                data += b',"nextCursor":' + to_json(result.next_cursor)
            data = b'{"%s":%s}' % (self.envelope.encode(), data)
        reply = json_reply(data, self.status)
        if etag := getattr(result, "etag", None):
            reply.headers["ETag"] = etag
        return reply


class Routes(Blueprint):
    def __init__(self, import_name: str, access: Access = OPERATOR) -> None:
        super().__init__(import_name)
        self._access = access

    def add(
        self, method: str, path: str, *, needs: Permission, access: Access | None = None, **options: Any
    ) -> Callable[[Handler], Handler]:
        """`options` are the fields of `Route`."""

        def register(handler: Handler) -> Handler:
            self.route(path, methods=[method])(Route(method, path, handler, access or self._access, needs, **options))
            return handler

        return register

    def get(self, path: str, *, needs: Permission, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("GET", path, needs=needs, **options)

    def post(self, path: str, *, needs: Permission, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("POST", path, needs=needs, **options)

    def put(self, path: str, *, needs: Permission, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PUT", path, needs=needs, **options)

    def patch(self, path: str, *, needs: Permission, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PATCH", path, needs=needs, **options)

    def delete(self, path: str, *, needs: Permission, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("DELETE", path, needs=needs, **options)

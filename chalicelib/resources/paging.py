"""Lists, whole or a page at a time."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import Field

from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import CamelModel

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Paging(CamelModel):
    limit: int | None = Field(None, ge=1, description="The most to return. With no limit the list is complete.")
    cursor: str | None = Field(None, max_length=1024, description="The `nextCursor` of the page before.")

    @property
    def position(self) -> str | None:
        """The sort key of the last item already seen."""
        try:
            return bytes.fromhex(self.cursor).decode() if self.cursor else None
        except ValueError:
            raise Invalid.field("cursor", "this is not a nextCursor that a list gave") from None

    @property
    def batch(self) -> int:
        """How many items to read at a time: one more than a page, to learn whether another follows."""
        return min(self.limit + 1, 200) if self.limit else 200


@dataclass(frozen=True)
class Page(Generic[T_co]):
    items: Sequence[T_co]
    next_cursor: str | None = None


async def take_page(
    rows: AsyncIterator[tuple[str, T]], paging: Paging, keep: Callable[[T], bool] | None = None, most: int | None = None
) -> Page[T]:
    """`rows` are the items after `paging.position`, each with its sort key.

    A page with a limit ends early, with a cursor, once `keep` has turned down `most` items.
    """
    items: list[T] = []
    last, passed_over = "", 0
    async for position, item in rows:
        kept = keep is None or keep(item)
        if (kept and len(items) == paging.limit) or (paging.limit and passed_over == most):
            return Page(items, last.encode().hex())
        if kept:
            items.append(item)
        else:
            passed_over += 1
        last = position
    return Page(items)


async def page_of(items: Iterable[T], position: Callable[[T], str], paging: Paging) -> Page[T]:
    """Pages a list that is already in memory."""
    after = paging.position

    async def rows() -> AsyncIterator[tuple[str, T]]:
        for item in sorted(items, key=position):
            if after is None or position(item) > after:
                yield position(item), item

    return await take_page(rows(), paging)

"""Stored values that are lost or garbled. Each spoils only what needs that very value."""

import logging
from collections.abc import Awaitable
from typing import NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Item, Key

log = logging.getLogger(__name__)

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class Damaged(SkerryError):
    """Unlike a store that is down, it does not pass, so nothing tries again."""

    code = "damaged_record"

    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(
            f"The stored record {key.partition}/{key.sort} is damaged: {cause}. "
            "Restore a backup, or delete what it belongs to."
        )


class LostItem(Item):
    """An item whose blob is missing. Its key and version are enough to walk past it, replace it or delete it."""

    @property
    def value(self) -> NoReturn:
        raise Damaged(self.key, "its blob is missing")


def parse(item: Item, model: type[M]) -> M:
    """Raises `Damaged` for a value that is lost or is no JSON. JSON of the wrong shape is a fault in the code."""
    try:
        return model.model_validate_json(item.value)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise Damaged(item.key, "it is not JSON") from None
        raise


def parse_if_sound(item: Item, model: type[M]) -> M | None:
    try:
        return parse(item, model)
    except Damaged as error:
        log.warning("%s", error)
        return None


async def unless_damaged(reading: Awaitable[T]) -> T | None:
    try:
        return await reading
    except Damaged as error:
        log.warning("%s", error)
        return None

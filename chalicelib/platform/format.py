"""The version of the stored data's format, so that an older Skerry never misreads what a newer one wrote."""

from typing import Final

from chalicelib.platform.errors import Unavailable
from chalicelib.platform.table import ABSENT, Key, Put, Table, until_settled

FORMAT_VERSION: Final = 1
FORMAT_KEY: Final = Key("store", "format")


class UnknownFormat(Unavailable):
    code = "unknown_format"


async def ensure_format(table: Table) -> None:
    """Stamps an empty store, and refuses one in a format that this version cannot read."""

    async def read_or_stamp() -> bytes:
        if item := await table.get(FORMAT_KEY):
            return item.value
        stamp = Put(FORMAT_KEY, b"%d" % FORMAT_VERSION, ABSENT)
        await table.transact(stamp)
        return stamp.value

    found = (await until_settled(read_or_stamp)).decode(errors="replace")
    if found != str(FORMAT_VERSION):
        raise UnknownFormat(
            f"The stored data is in format {found}, and this Skerry reads format {FORMAT_VERSION}. "
            "Upgrade Skerry to use it. Nothing was changed."
        )

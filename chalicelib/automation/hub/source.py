"""Reading a hub, from a URL or a folder."""

import asyncio
import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import httpx2
from pydantic_core import to_json

from chalicelib.automation.hub.package import (
    FILE_NAME,
    INDEX,
    MAX_BYTES,
    Entry,
    HubIndex,
    HubPackage,
    checksum_of,
    parse_file,
)
from chalicelib.platform.egress import Refused, cause_of, egress
from chalicelib.platform.errors import Conflict, Invalid, NotFound, SkerryError, TooLarge, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.resources.hub import Release

SHIPPED = Path(__file__).with_name("shipped")
SECONDS = 12
"""For each file, so that an index and a package arrive within API Gateway's limit."""


async def read_index(platform: Platform) -> dict[str, Entry]:
    return (await asyncio.to_thread(parse_file, HubIndex, INDEX, await _read(platform, None))).newest()


async def read_package(platform: Platform, package_id: str) -> tuple[HubPackage, str]:
    """The newest version of a package, and its checksum."""
    if not (entry := (await read_index(platform)).get(package_id)):
        raise NotFound(f"The hub has no package with the id {package_id[:200]!r}.")
    content = await _read(platform, entry.file)
    if (checksum := checksum_of(content)) != entry.sha256.lower():
        message = f"The hub's file {entry.file} does not have the checksum that its index gives, so it was not used."
        raise Conflict(message, code="checksum_mismatch")
    package = await asyncio.to_thread(parse_file, HubPackage, entry.file, content)
    if (package.id, package.version) != (entry.id, entry.version):
        message = f"The index lists {entry.id} {entry.version}, but {entry.file} is {package.id} {package.version}."
        raise Invalid(message, code="hub_file_invalid")
    return package, checksum


def write_index(folder: Path) -> Path:
    """Checks every package in a folder, as far as that can be done without a server, and lists them."""
    entries: dict[tuple[str, str], Entry] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in (".yaml", ".yml", ".json") and path.name != INDEX and not path.name.startswith("."):
            package = parse_file(HubPackage, path.name, content := _read_file(path))
            if not re.fullmatch(FILE_NAME, path.name):
                raise Invalid(f"Rename {path.name}: its name goes into a URL, so use only letters, digits and . _ -")
            if twin := entries.get(key := (package.id, package.version)):
                raise Invalid(f"{twin.file} and {path.name} are both {package.id} {package.version}.")
            entries[key] = Entry(**dict(package.narrow_to(Release)), file=path.name, sha256=checksum_of(content))
    try:
        (folder / INDEX).write_bytes(to_json(HubIndex(packages=list(entries.values())), indent=2) + b"\n")
    except OSError as error:
        raise SkerryError(f"Cannot write {folder / INDEX}: {error.strerror}.") from None
    return folder / INDEX


async def _read(platform: Platform, file: str | None) -> bytes:
    """A file beside the index, or else the index. No error repeats the hub's URL, which may hold a password."""
    place = platform.settings.environ.get("SKERRY_HUB_URL", "").strip() or str(SHIPPED)
    if not place.lower().startswith(("http://", "https://")):
        index = Path(place if place.endswith(".json") else f"{place}/{INDEX}")
        return await asyncio.to_thread(_read_file, index.parent / file if file else index)
    try:
        parts = urlsplit(place)
        path = parts.path if parts.path.endswith(".json") else f"{parts.path.rstrip('/')}/{INDEX}"
        async with asyncio.timeout(SECONDS):
            reply = await _get(platform, parts._replace(path=urljoin(path, file)).geturl())
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError, Refused, TooLarge) as error:
        raise _unreadable(file or INDEX, cause_of(error)) from None
    if reply.status_code != 200:
        raise _unreadable(file or INDEX, f"its server answered {reply.status_code}")
    return reply.content


async def _get(platform: Platform, url: str) -> httpx2.Response:
    """The operator chose the URL, so it may be private. Where it redirects is a server's choice, and may not be."""
    async with egress(platform, chosen_by="operator", max_bytes=MAX_BYTES) as http:
        reply = await http.get(url)
    if reply.next_request is None:
        return reply
    async with egress(platform, chosen_by="model", max_bytes=MAX_BYTES, follow_redirects=True) as http:
        return await http.get(reply.next_request.url)


def _read_file(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _unreadable(path.name, str(error.strerror).lower()) from None
    if len(content) > MAX_BYTES:
        raise _unreadable(path.name, f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
    return content


def _unreadable(name: str, cause: str) -> Unavailable:
    return Unavailable(f"The hub's file {name} could not be read: {cause}.", code="hub_unavailable")

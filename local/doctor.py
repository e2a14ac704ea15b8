"""What is configured, what is wrong, and how to fix it."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import httpx2

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.platform.settings import Settings, read_variables
from chalicelib.providers.vendors import BUILTIN
from chalicelib.resources.server_settings import read_settings
from chalicelib.tools.builtin.search import SearchSettings, has_search_service
from chalicelib.tools.connectors.vendors import VENDORS, app_for, is_registered
from chalicelib.tools.mail import MailSettings

from .backend_names import BackendName
from .backends import open_stores
from .emulator import Installation, open_installation
from .integrity import damage_report, database_fault, store_damage_report
from .secrets import require_secrets
from .storage.folder import DATABASE_FILE, WAY_FORWARD, doubt_about_new_database, require_database_not_lost

LOW_DISK_BYTES = 200 * 2**20


class Finding(NamedTuple):
    state: Literal["ok", "off", "wrong"]
    topic: str
    text: str


async def examine(
    data_dir: Path, url: str, settings: Settings, backend: BackendName = "embedded"
) -> AsyncIterator[Finding]:
    """Calls only the server at `url` and the providers that are configured, and spends no token."""
    yield await _server(url)
    with tempfile.TemporaryDirectory() as scratch:
        data = await _database(settings) if backend == "postgres" else _data(data_dir)
        yield data
        name: BackendName = "postgres" if backend == "postgres" and data.state == "ok" else "embedded"
        has_data = backend != "postgres" and (data_dir / DATABASE_FILE).exists()
        try:
            async with open_installation(name, data_dir if has_data else Path(scratch), settings) as installation:
                async for finding in _models(installation):
                    yield finding
                platform = installation.runtime.platform
                if settings.plugins:
                    yield Finding("ok", "Plug-ins", f"Loaded {settings.plugins}.")
                if not (await read_settings(platform.table)).public_api_enabled:
                    yield Finding("off", "Public API", "The token is refused. Switch it on in the console's settings.")
                for finding in _services(platform):
                    yield finding
        except SkerryError as error:
            yield Finding("wrong", "Start-up", str(error))


async def _server(url: str) -> Finding:
    try:
        async with httpx2.AsyncClient(timeout=5) as client:
            reply = await client.get(f"{url.rstrip('/').removesuffix('/v1')}/v1/auth/info")
            ready = await client.get(f"{url.rstrip('/').removesuffix('/v1')}/ready")
    except (httpx2.TransportError, httpx2.InvalidURL):
        return Finding("off", "Server", f"Nothing answers at {url}. Start it with `skerry serve`, or give --url.")
    if ready.status_code == 503:
        return Finding("wrong", "Server", f"{url} is not ready: it is stopping, or its storage does not answer.")
    if "publicApiEnabled" not in reply.text:
        return Finding("wrong", "Server", f"{url} answers {reply.status_code}, and not as Skerry would. Check --url.")
    return Finding("ok", "Server", f"Running at {url}.")


def _data(data_dir: Path) -> Finding:
    try:
        require_database_not_lost(data_dir)
        if not (data_dir / DATABASE_FILE).exists():
            return Finding(
                "off", "Data", doubt_about_new_database(data_dir) or f"{data_dir} is made at the first start."
            )
        if fault := database_fault(data_dir):
            return Finding("wrong", "Data", f"The database cannot be read ({fault}). {WAY_FORWARD}")
        require_secrets(data_dir)
    except SkerryError as error:
        return Finding("wrong", "Data", str(error))
    if report := damage_report(data_dir):
        return Finding("wrong", "Data", f"{report} Use `skerry restore` on a backup, or delete what they belong to.")
    if (free := shutil.disk_usage(data_dir).free) < LOW_DISK_BYTES:
        return Finding("wrong", "Data", f"Only {free // 2**20} MB are free at {data_dir}. Make room, or writes fail.")
    return Finding("ok", "Data", f"{data_dir} is sound, with {free / 2**30:.1f} GB free.")


async def _database(settings: Settings) -> Finding:
    try:
        with open_stores("postgres", Path(), settings) as stores:
            if not (stores.secrets and await stores.secrets.read()):
                return Finding("off", "Data", f"{stores.note}. It is empty until the first start.")
            if report := await store_damage_report(stores.table, stores.blobs):
                return Finding("wrong", "Data", f"{report} Restore a backup, or delete what they belong to.")
            return Finding("ok", "Data", f"{stores.note}. It is sound.")
    except SkerryError as error:
        return Finding("wrong", "Data", str(error))


async def _models(installation: Installation) -> AsyncIterator[Finding]:
    models = installation.runtime.models
    needed = None
    try:
        name = await models.default_model()
        needed = name.partition("/")[0]
        yield Finding("ok", "Default model", installation.builtin.describe() if needed == BUILTIN else name)
    except SkerryError as error:
        yield Finding("wrong", "Default model", str(error))
    for provider in await models.providers():
        if provider.type != BUILTIN and (provider.configured or provider.has_api_key or provider.type == needed):
            try:
                yield Finding(
                    "ok", provider.display_name, f"Models listed: {len(await models.catalogue(provider.type))}."
                )
            except SkerryError as error:
                yield Finding("wrong", provider.display_name, str(error))
    embedder = installation.runtime.knowledge.embedder
    if embedder.available:
        yield Finding("ok", "Embeddings", embedder.model_id)
    else:
        yield Finding("off", "Embeddings", "Knowledge is searched by words only. Set SKERRY_EMBEDDINGS to add meaning.")


def _services(platform: Platform) -> Iterator[Finding]:
    for topic, look in (("Email", _email), ("Web search", _search), ("Connectors", _connectors)):
        try:
            is_on, text = look(platform)
            yield Finding("ok" if is_on else "off", topic, text)
        except SkerryError as error:
            yield Finding("wrong", topic, str(error))


def _email(platform: Platform) -> tuple[bool, str]:
    mail = read_variables(MailSettings, platform.settings.environ)
    if not (mail.smtp_host or mail.ses_region):
        return False, "To send it, set SKERRY_MAIL_FROM, with SKERRY_SMTP_HOST or SKERRY_SES_REGION."
    if not mail.mail_from:
        raise SkerryError("There is no sender. Set SKERRY_MAIL_FROM.")
    return True, f"Set to go from {mail.mail_from} through {mail.smtp_host or 'SES'}."


def _search(platform: Platform) -> tuple[bool, str]:
    search = read_variables(SearchSettings, platform.settings.environ)
    if not has_search_service(platform):
        return False, "To search the web, set SKERRY_SEARXNG_URL or BRAVE_API_KEY."
    return True, "Set to use SearXNG." if search.searxng_url else "Set to use Brave."


def _connectors(platform: Platform) -> tuple[bool, str]:
    ready = [app_for(platform, vendor.id).vendor.name for vendor in VENDORS if is_registered(platform, vendor)]
    hint = "To connect an account, set SKERRY_OAUTH_<VENDOR>_CLIENT_ID and _CLIENT_SECRET."
    return bool(ready), ", ".join(ready) or hint

"""Which API token and relay secret are valid now, and replacing them.

Replacements are kept in the server's settings, which every request reads, so they reach all processes at once. The
operator's variable comes first unless a rotation has retired its value, then a replacement, then the secret that the
installation was made with.
"""

import hmac
import logging
from typing import Literal, get_args

from pydantic import SecretStr

from chalicelib.platform.errors import Conflict
from chalicelib.platform.ports import Platform
from chalicelib.platform.secrets import Secrets
from chalicelib.resources.server_settings import Replacement, ServerSettings, change_settings, read_settings

log = logging.getLogger(__name__)

Credential = Literal["api_token", "relay_secret"]
CREDENTIALS: tuple[Credential, ...] = get_args(Credential)


def valid_secret(platform: Platform, settings: ServerSettings, name: Credential) -> SecretStr:
    return variable_in_force(platform, settings, name) or _stored(platform, settings, name)


async def read_secret(platform: Platform, name: Credential) -> str:
    return valid_secret(platform, await read_settings(platform.table), name).get_secret_value()


def variable_in_force(platform: Platform, settings: ServerSettings, name: Credential) -> SecretStr | None:
    given: SecretStr | None = getattr(platform.settings, name)
    return given if given and not _is_retired(platform, settings, given) else None


async def rotate(platform: Platform, name: Credential, chosen: str | None = None) -> str:
    """Makes `chosen`, or a new secret, the valid one. Asking for the valid one again changes nothing."""
    new = SecretStr(chosen) if chosen else _new_secret(name)

    def change(settings: ServerSettings) -> ServerSettings:
        if new == (old := valid_secret(platform, settings, name)):
            return settings
        if _is_retired(platform, settings, new) or new in (valid_secret(platform, settings, n) for n in CREDENTIALS):
            raise Conflict("This value is, or has been, one of the server's credentials. Choose a new one.")
        retired = [*_replacement(platform, settings, name).retired, _digest(platform, old)]
        return _changed(platform, settings, name, sealed=_sealed(platform, new), retired=retired, unused=False)

    await change_settings(platform.table, change)
    return new.get_secret_value()


async def adopt_variables(platform: Platform) -> None:
    """For a server that starts. A variable ends the stored secret, so taking the variable away cannot revive that."""

    def change(settings: ServerSettings) -> ServerSettings:
        for name in CREDENTIALS:
            settings = _adopted(platform, settings, name)
        return settings

    settings = await read_settings(platform.table)
    if change(settings) != settings:
        await change_settings(platform.table, change)
    for name in CREDENTIALS:
        if getattr(platform.settings, name) and not variable_in_force(platform, settings, name):
            log.warning("SKERRY_%s is ignored, because its value has been replaced. Unset it.", name.upper())


def _adopted(platform: Platform, settings: ServerSettings, name: Credential) -> ServerSettings:
    given, unused = variable_in_force(platform, settings, name), _replacement(platform, settings, name).unused
    if given is None:
        return _changed(platform, settings, name, unused=False) if unused else settings
    if unused or given == _stored(platform, settings, name):
        return settings
    if given == getattr(platform.secrets, name):  # a deploy writes the variable into the stage's secret
        return _changed(platform, settings, name, sealed=None)
    return _changed(platform, settings, name, sealed=_sealed(platform, _new_secret(name)), unused=True)


def _replacement(platform: Platform, settings: ServerSettings, name: Credential) -> Replacement:
    """One made under a key that is lost cannot be read, and must not lock the operator out."""
    found, node_id = settings.replacements.get(name), platform.secrets.node_id
    return found if found and found.node_id == node_id else Replacement(node_id=node_id)


def _changed(platform: Platform, settings: ServerSettings, name: Credential, **changes: object) -> ServerSettings:
    replacement = _replacement(platform, settings, name).model_copy(update=changes)
    return settings.model_copy(update={"replacements": {**settings.replacements, name: replacement}})


def _stored(platform: Platform, settings: ServerSettings, name: Credential) -> SecretStr:
    sealed = _replacement(platform, settings, name).sealed
    return SecretStr(platform.vault.open(sealed)) if sealed else getattr(platform.secrets, name)


def _is_retired(platform: Platform, settings: ServerSettings, secret: SecretStr) -> bool:
    retired = [digest for replacement in settings.replacements.values() for digest in replacement.retired]
    return bool(retired) and _digest(platform, secret) in retired


def _digest(platform: Platform, secret: SecretStr) -> str:
    key = platform.secrets.encryption_key.get_secret_value().encode()
    return hmac.digest(key, secret.get_secret_value().encode(), "sha256")[:16].hex()


def _sealed(platform: Platform, secret: SecretStr) -> str:
    return platform.vault.seal(secret.get_secret_value())


def _new_secret(name: Credential) -> SecretStr:
    secret: SecretStr = getattr(Secrets(), name)
    return secret

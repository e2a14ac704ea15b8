"""Keeping a run's secrets, encrypted, from its acceptance to its ending.

They are an item of their own, so that no record can reveal them. The runs below a run read the same item.
"""

import json
from collections.abc import Mapping

from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Delete, Key, Put
from chalicelib.runs.engine.records import StoredRun, run_key
from chalicelib.tools.user_values import NO_SECRETS, RunSecrets


def _key(run_id: str) -> Key:
    return run_key(run_id, "secrets")


def secrets_write(platform: Platform, run_id: str, secrets: Mapping[str, str]) -> Put:
    return Put(_key(run_id), platform.vault.seal(json.dumps(dict(secrets), ensure_ascii=False)).encode())


def secrets_removal(run: StoredRun) -> list[Delete]:
    return [Delete(_key(run.run_id))] if run.secrets_of == run.run_id else []


async def read_run_secrets(platform: Platform, run: StoredRun) -> RunSecrets:
    item = await platform.table.get(_key(run.secrets_of)) if run.secrets_of else None
    return RunSecrets(json.loads(platform.vault.open(item.value.decode()))) if item else NO_SECRETS

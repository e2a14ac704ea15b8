"""Loads an assistant and its documents from a folder."""

import json
from pathlib import Path

import httpx2
from pydantic import JsonValue

from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.resources.agents import AgentFields, NewAgent
from chalicelib.resources.base import parse_input

from ._importing import import_files


def load_folder(api: httpx2.Client, folder: Path) -> str:
    """Returns the assistant's id. Its knowledge base is named after it."""
    agent = _read(folder / "assistant.json")
    if (documents := folder / "knowledge").is_dir():
        import_files(api, agent.id, [documents], mirror=True)
        bases = api.get("/knowledge/bases").json()["bases"]
        own = [base["id"] for base in bases if base["name"] == agent.id]
        agent.default_settings.knowledge_base_ids = [*(agent.default_settings.knowledge_base_ids or []), *own]
    if agent.assistant:
        agent.assistant.fill_in_as_new()
    old = next((each for each in api.get("/agents").json()["agents"] if each["id"] == agent.id), None)
    old = old or api.post("/agents", json=agent.to_json()).json()["agent"]
    if (stored := AgentFields.model_validate(old).to_json()) != agent.narrow_to(AgentFields).to_json():
        api.patch(f"/agents/{agent.id}", json=_replacing(stored, agent.to_json()))
    return agent.id


def _read(path: Path) -> NewAgent:
    try:
        return parse_input(NewAgent, json.dumps(json.loads(path.read_bytes())))
    except OSError as error:
        raise SkerryError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, Invalid) as error:
        raise SkerryError(f"{path}: {error}") from None


def _replacing(old: JsonValue, new: JsonValue) -> JsonValue:
    """The merge patch that turns one into the other."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {name: _replacing(old.get(name), new.get(name)) for name in old | new}

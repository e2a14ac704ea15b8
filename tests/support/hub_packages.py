"""A hub of packages in a folder, and installing from it."""

import json
from copy import deepcopy

from chalicelib.automation.hub.source import write_index
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.patch import merge
from tests.support.server import ok

KIT = {
    "id": "kit",
    "name": "Kit",
    "version": "1.0.0",
    "description": "One of everything.",
    "agent": {
        "id": "clerk",
        "defaultSettings": {
            "systemPrompt": "Be brief.",
            "temperature": 0.5,
            "enabledTools": {"double": True, "calculator": True},
            "apiCatalogs": [{"id": "shop", "baseUrl": "https://shop.example.test", "headers": {"X-Key": MASK}}],
        },
    },
    "skills": [{"id": "digest", "displayName": "Digest", "prompt": "Sum it up."}],
    "functions": [{"name": "double", "language": "javascript", "source": "return input.n * 2"}],
    "mcpServers": [
        {"id": "far", "name": "Far", "serverType": "remote", "url": "https://far.example.test/mcp", "authToken": MASK}
    ],
    "evals": [{"input": "Hello", "expect": {"contains": ["Hello"]}}],
}
SECRETS = {"far.authToken": "far-secret", "clerk.defaultSettings.apiCatalogs.shop.headers.X-Key": "shop-secret"}
PATH = "/hub/packages/kit"


def publish(folder, **changes):
    """Publishes the kit with a merge patch."""
    folder.mkdir(exist_ok=True)
    (folder / "kit.json").write_text(json.dumps(merge(deepcopy(KIT), changes)))
    write_index(folder)


def plan(client, package="kit"):
    return ok(client.api.get(f"/hub/packages/{package}/plan"))["plan"]


def agree(client, verb="install", package="kit", secrets=SECRETS):
    body = {"consent": plan(client, package)["consent"], "secrets": secrets}
    return ok(client.api.post(f"/hub/packages/{package}/{verb}", json=body))["plan"]

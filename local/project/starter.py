"""The small project that `skerry init` makes."""

import secrets
from pathlib import Path

from chalicelib.platform.errors import SkerryError

from .folder import SETTINGS_FILE, default_name

FILES = {
    "agents/shop.yaml": """\
# The fields of POST /v1/agents. The file's name is the agent's id.
branding:
  name: Shop
  description: Answers questions about orders and returns.
defaultSettings:
  systemPrompt: {file: shop.md}
  knowledgeBaseIds: [policies] # the folder knowledge/policies
  enabledTools:
    search_knowledge: true
""",
    "agents/shop.md": """\
You answer a shop's customers in one or two friendly sentences.
Take facts about returns and refunds from the shop's policies, and say so when you do not know.
""",
    "knowledge/policies/returns.md": """\
# Returns

You can return anything within 30 days. A refund takes 5 days from when the parcel reaches us.
""",
    "evals/example.yaml": """\
# Run it with: skerry eval evals/example.yaml
agent: shop
cases:
  - input: How long does a refund take?
    expect: {matches: '\\w'} # any answer passes; try contains: [5 days]
""",
}


def settings_for(root: Path) -> str:
    """The name is made unique, so that two folders which are called the same never prune each other's records."""
    comment = "# A server remembers what this project made under this name. Keep it as it is."
    return f"{comment}\nname: {default_name(root)}-{secrets.token_hex(3)}\n"


def init(root: Path) -> list[Path]:
    """Returns the files that it wrote. It overwrites none."""
    files = {root / name: text.encode() for name, text in ({SETTINGS_FILE: settings_for(root)} | FILES).items()}
    if existing := next(filter(Path.exists, files), None):
        raise SkerryError(f"{existing} exists already, so nothing was written. Give a new folder.")
    write_files(files)
    return list(files)


def write_files(files: dict[Path, bytes]) -> None:
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise SkerryError(f"Cannot write {error.filename}: {error.strerror}.") from None

"""What is remembered of an installed hub package, and what its owner is shown."""

from typing import Annotated, Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Delete
from chalicelib.resources.base import CamelModel, JsonObject, Name
from chalicelib.resources.evals import EvalCase
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope

PartKind = Literal["agent", "skill", "function", "mcp_server", "adapter"]
PackageId = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=50)]


class Release(CamelModel):
    """One version of a package."""

    id: PackageId
    name: Name
    description: str = Field("", max_length=2000)
    version: str = Field(pattern=r"^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}$")

    @property
    def order(self) -> list[int]:
        return [int(number) for number in self.version.split(".")]


class HubPart(CamelModel):
    """A record that a package brings."""

    kind: PartKind
    id: str
    name: str

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.id

    @property
    def title(self) -> str:
        return f"{self.kind.replace('mcp_', 'MCP ')} {self.name!r}"


class PublishedPart(HubPart):
    fields: JsonObject
    """As the package has them, which an update compares with the record to find what the owner has changed."""


class Ability(CamelModel):
    """Something that a package will be able to do."""

    kind: Literal["command", "code", "host", "tool", "access"]
    text: str
    detail: str | None = Field(None, description="The whole of the code, the environment or the endpoints.")
    unconfined: bool = Field(False, description="It runs on the server's machine, with the server's rights.")


class Installation(Record):
    release: Release
    checksum: str
    parts: list[PublishedPart]
    abilities: list[Ability]
    """What the owner has consented to."""
    evals: list[EvalCase]


class Installations(Repository[Installation]):
    def stage_removal(self, batch: Batch, scope: Scope, record: Installation) -> None:
        """It leaves no tombstone, as it has no ETag and never travels."""
        batch.add(Delete(self.key(scope, record.id), record.version))
        self._log_change(batch, scope, record)


INSTALLATIONS = Installations("installed package", Installation, "hub")


class ListedPackage(Release):
    installed_version: str | None = None
    has_update: bool = False
    agent_id: str | None = Field(None, description="The agent of an installed package.")
    eval_cases: int = Field(0, description="How many an installed package has.")


class HubListing(CamelModel):
    packages: list[ListedPackage]
    problem: str | None = Field(None, description="Why the hub could not be read. Installed packages are still listed.")


class PartChange(HubPart):
    action: Literal["add", "change", "remove", "none"]


class HubPlan(CamelModel):
    """What installing or updating a package does."""

    package: Release
    installed_version: str | None = None
    is_current: bool = Field(False, description="This version was installed already, so there is nothing to do.")
    parts: list[PartChange] = Field(default_factory=list)
    abilities: list[Ability] = Field(default_factory=list, description="Those that the owner has not yet agreed to.")
    consent: str = Field(description="Send it back to agree to exactly this package and these abilities.")
    secrets: list[str] = Field(default_factory=list, description="The names of the values that the owner must give.")
    kept: list[str] = Field(default_factory=list, description="The owner's changes and secrets, which stay.")
    warnings: list[str] = Field(default_factory=list, description="What is left for the owner to set up.")


class Agreement(CamelModel):
    consent: str | None = Field(None, max_length=100, description="The plan's. An update with no abilities needs none.")
    secrets: dict[Name, Annotated[str, Field(max_length=32_000)]] = Field(default_factory=dict, max_length=200)

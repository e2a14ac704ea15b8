"""What `skerry apply` remembers of a project folder. It is kept on the server, so any checkout can be applied."""

from pydantic import Field

from chalicelib.resources.base import CamelModel, Name, Time
from chalicelib.resources.repository import Record, Repository


class AppliedRecord(CamelModel):
    """One record that a file of the project describes."""

    kind: Name
    key: str = Field(max_length=4000, description="Its name in the project.")
    id: Name
    created_at: Time = Field(description="It tells the record from a later one with the same id.")
    made: bool = Field(False, description="The project created it, and so may prune it.")
    fingerprint: Name | None = Field(
        None, description="A salted scrypt hash of a record that has secrets. Only those who may write are shown it."
    )
    templates: dict[str, str] = Field(default_factory=dict, description="The values that were written with `${NAME}`.")


class ProjectFields(CamelModel):
    records: list[AppliedRecord] = Field(max_length=10_000)


class Project(ProjectFields, Record):
    pass


PROJECTS = Repository("project", Project, "projects")

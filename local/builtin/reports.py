"""What the child process tells the server: one JSON line each, on its standard output."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from chalicelib.providers.local_model import LocalEndpoint


class Notice(BaseModel):
    """A line for the operator."""

    kind: Literal["notice"] = "notice"
    text: str


class Trying(BaseModel):
    kind: Literal["trying"] = "trying"
    model_id: str


class Ready(BaseModel):
    kind: Literal["ready"] = "ready"
    endpoint: LocalEndpoint


class Failed(BaseModel):
    kind: Literal["failed"] = "failed"
    reason: str


Report = Notice | Trying | Ready | Failed


def report_reader() -> TypeAdapter[Report]:
    return TypeAdapter(Annotated[Report, Field(discriminator="kind")])

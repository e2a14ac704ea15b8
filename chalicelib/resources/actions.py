"""What a flow can do."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import InitErrorDetails

from chalicelib.resources.api_catalogs import Headers, Method, Url
from chalicelib.resources.base import CamelModel, Name
from chalicelib.resources.languages import Translatable

Prose = Annotated[str, Field(min_length=1, max_length=100_000)]
ActionId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=128)]
Query = dict[str, str | int | float | bool | list[str | int | float | bool]]


class SayMessage(CamelModel):
    type: Literal["message"]
    text: Translatable[Prose]


class ShowButton(CamelModel):
    type: Literal["button"]
    label: Translatable[Name]
    url: Url | None = Field(None, description="Makes it a link.")
    reply: Translatable[Name] | None = Field(None, description="What a quick reply sends; the label if unset.")


class Fallible(CamelModel):
    failure_text: Translatable[Prose] | None = Field(None, description="What the visitor is told when it fails.")


class RequestApi(Fallible):
    type: Literal["api_request"]
    id: ActionId | None = None
    catalog_id: str
    method: Method = "GET"
    path: Url
    query: Query | None = None
    headers: Headers | None = Field(None, description="Not for credentials: those belong to the catalogue.")
    body: JsonValue = None


class SendEmail(Fallible):
    type: Literal["send_email"]
    to: Name = Field(description="Addresses, separated by commas. It takes no placeholder.")
    subject: Name
    body: Prose


class Escalate(CamelModel):
    type: Literal["escalate"]
    help_desk_id: str | None = Field(None, description="All desks if unset.")
    text: Translatable[Prose] | None = None


class BasicReply(CamelModel):
    type: Literal["basic_reply"]
    prompt: Prose | None = Field(None, description="Added to the agent's system prompt.")


class SearchKnowledge(CamelModel):
    type: Literal["search_knowledge"]
    prompt: Prose | None = Field(None, description="Added to the agent's system prompt.")
    max_steps: int = Field(5, ge=1, le=25, description="Rounds of tool calls before the model must answer.")


def _without_tag_in_path(given: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Pydantic puts the action's type into an error's path, where the input has no such field."""
    try:
        return validate(given)
    except ValidationError as error:
        problems = [
            InitErrorDetails(
                type="value_error", loc=found["loc"][1:] or ("type",), input=None, ctx={"error": found["msg"]}
            )
            for found in error.errors()
        ]
        raise ValidationError.from_exception_data(error.title, problems) from None


Action = Annotated[
    SayMessage | ShowButton | RequestApi | SendEmail | Escalate | BasicReply | SearchKnowledge,
    Field(discriminator="type"),
    WrapValidator(_without_tag_in_path),
]

"""API catalogues: the only requests that an agent may make with its owner's credentials."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from chalicelib.resources.base import CamelModel, HeaderName, Id, JsonObject, Name


def _header_value(given: str) -> str:
    if not (value := given.strip()) or not value.isprintable():
        raise ValueError("a header's value must be one line of visible text")
    return value


Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given),
]
Headers = dict[HeaderName, Annotated[str, Field(max_length=8000), AfterValidator(_header_value)]]
Url = Annotated[str, Field(min_length=1, max_length=2000)]


class Parameter(CamelModel):
    name: Name
    place: Literal["path", "query", "header", "body"] = Field("query", alias="in")
    description: str | None = None
    required: bool | None = None
    value_schema: JsonObject | None = Field(None, alias="schema")
    value: Literal["{{visitor.id}}"] | None = Field(None, description="Binds it: code fills it, never the model.")


class Endpoint(CamelModel):
    method: Method
    path: Url
    description: str = ""
    public: bool = Field(False, description="The model may call it in a visitor's run.")
    parameters: list[Parameter] | None = Field(None, max_length=200)
    body_schema: JsonObject | None = None

    @property
    def bound(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters or [] if parameter.value]


class ApiCatalog(CamelModel):
    id: Id
    base_url: Url
    description: str | None = None
    headers: Headers | None = Field(None, description="Stored encrypted. Send a masked value back to keep it.")
    endpoints: list[Endpoint] = Field(default_factory=list, max_length=1000)

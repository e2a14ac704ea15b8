"""API catalogues: the only requests that an agent may make with its owner's credentials."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from chalicelib.resources.base import CamelModel, HeaderName, Id, JsonObject, Name
from chalicelib.resources.run_secrets import USER_VALUE
from chalicelib.resources.templates import PLACEHOLDER

VISITOR_ID = "visitor.id"


def _header_value(given: str) -> str:
    if not (value := given.strip()) or not value.isprintable():
        raise ValueError("a header's value must be one line of visible text")
    return value


def _binding(given: str) -> str:
    names = PLACEHOLDER.findall(given)
    if not (names and given.isprintable() and all(name == VISITOR_ID or USER_VALUE.fullmatch(name) for name in names)):
        raise ValueError("use {{visitor.id}}, {{user.id}}, {{group.id}} or {{secrets.name}}, on one line")
    return given


Binding = Annotated[str, Field(max_length=500), AfterValidator(_binding)]
Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given),
]
Headers = dict[HeaderName, Annotated[str, Field(max_length=8000), AfterValidator(_header_value)]]
Url = Annotated[str, Field(min_length=1, max_length=2000)]
Style = Literal[
    "form", "simple", "label", "matrix", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject", "json"
]
"""OpenAPI 3's styles, Swagger 2's `tsv`, and `json` for a parameter that has `content` in place of a schema."""
Approval = Literal["ask_writes", "ask", "approve_all"]
BODY_TYPE = r"^[a-z]+/[a-zA-Z0-9.+-]*(json|urlencoded)[ -~]*$"
BodyType = Annotated[str, Field(pattern=BODY_TYPE, max_length=200)]


class Serialization(CamelModel):
    """How a value is written into a request, in OpenAPI's terms."""

    style: Style | None = Field(None, description="`form` in a query or a form if unset, and otherwise `simple`.")
    explode: bool | None = Field(None, description="True for the style `form` if unset.")
    allow_reserved: bool | None = None

    @property
    def is_stated(self) -> bool:
        return bool(self.style or self.allow_reserved) or self.explode is not None


class Parameter(Serialization):
    name: Name
    place: Literal["path", "query", "header", "body"] = Field("query", alias="in")
    description: str | None = None
    required: bool | None = None
    value_schema: JsonObject | None = Field(None, alias="schema")
    value: Binding | None = Field(None, description="Binds it: code fills it, never the model.")

    def may_be(self, kind: str) -> bool:
        """Whether the model may give a value of this JSON type for it."""
        return not self.value and allows_type(self.value_schema or {}, kind)

    @property
    def takes_json_text(self) -> bool:
        return self.is_stated and not self.value and (self.style in ("json", "deepObject") or self.may_be("object"))


def allows_type(schema: JsonValue, kind: str) -> bool:
    if not isinstance(schema, dict):
        return False
    kinds, variants = schema.get("type", "object" if "properties" in schema else None), schema.get("anyOf")
    in_a_variant = isinstance(variants, list) and any(allows_type(variant, kind) for variant in variants)
    return in_a_variant or kind in (kinds if isinstance(kinds, list) else [kinds])


class Endpoint(CamelModel):
    method: Method
    path: Url
    description: str = ""
    public: bool = Field(False, description="The model may call it in a visitor's run.")
    parameters: list[Parameter] | None = Field(None, max_length=200)
    body_schema: JsonObject | None = None
    body_type: BodyType | None = Field(None, description="A JSON type, or `application/x-www-form-urlencoded`.")
    body_encoding: dict[str, Serialization] | None = Field(None, description="The styles of a form's fields.")

    @property
    def takes_form(self) -> bool:
        return "urlencoded" in (self.body_type or "")

    @property
    def bound(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters or [] if parameter.value]


class ApiCatalog(CamelModel):
    id: Id
    base_url: Url
    description: str | None = None
    headers: Headers | None = Field(None, description="Stored encrypted. Send a masked value back to keep it.")
    approval: Approval | None = Field(None, description="Which of a model's calls ask first; `approve_all` if unset.")
    endpoints: list[Endpoint] = Field(default_factory=list, max_length=1000)

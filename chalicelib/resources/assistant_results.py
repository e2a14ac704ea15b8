"""What an assistant's run shows besides its answer."""

from typing import Generic, Literal, TypeVar

from pydantic import Field

from chalicelib.resources.base import CamelModel, CamelModelWithNulls

V = TypeVar("V")
RoutedBy = Literal["preflight", "classifier", "embeddings", "keywords", "default"]


class Route(CamelModel):
    by: RoutedBy
    flow_id: str | None = None
    faq_id: str | None = None


class Source(CamelModel):
    name: str
    type: Literal["document", "faq", "api"]
    id: str
    url: str | None = None


class Button(CamelModel):
    label: str
    url: str | None = None
    reply: str | None = None


class OfferedChannel(CamelModel):
    help_desk_id: str
    help_desk_name: str
    type: str
    label: str | None = None
    address: str | None = None
    url: str | None = None


class Escalation(CamelModel):
    help_desk_id: str | None = Field(None, description="Unset when the menu has several desks.")
    channels: list[OfferedChannel]


class Handover(CamelModel):
    help_desk_id: str
    delivery: Literal["sent", "failed", "unknown"]


class ActionStatus(CamelModel):
    type: str
    ok: bool


class ActionResult(ActionStatus):
    error: str | None = None


class Guess(CamelModelWithNulls, Generic[V]):
    value: V | None = None
    confidence: float = Field(0, ge=0, le=1)


class Answers(CamelModel):
    flow: Guess[str]
    faq: Guess[str]
    human: Guess[bool]
    help_desk: Guess[str] | None = None
    reasoning: Guess[Literal["lookup", "explanation", "judgment"]] | None = None
    frustration: Guess[Literal[0, 1, 2, 3]] | None = None
    language: Guess[str] | None = None


PreflightOutcome = Literal["human", "flow", "faq", "none", "failed"]


class Preflight(CamelModel):
    mode: Literal["shadow", "routing"]
    answers: Answers | None = None
    outcome: PreflightOutcome = Field(description="What it did, or in shadow mode would have done.")
    error_code: str | None = Field(None, description="Why a call in shadow mode failed.")


class AnswerPart(CamelModel):
    text: str
    generated: bool = Field(description="Whether a model wrote it, as Markdown. Stored text is shown as it is.")


class AssistantResult(CamelModel):
    parts: list[AnswerPart] | None = Field(None, description="Set when `content` joins stored and generated text.")
    route: Route | None = None
    sources: list[Source] | None = None
    unanswered: bool | None = Field(None, description="Set when nothing that was found supports an answer.")
    escalation: Escalation | None = None
    handover: Handover | None = None
    buttons: list[Button] | None = None
    action_results: list[ActionResult] | None = None
    preflight: Preflight | None = None

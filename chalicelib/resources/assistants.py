"""The `assistant` block of an agent."""

from collections.abc import Sequence
from typing import Annotated, Final, Literal

from pydantic import Field

from chalicelib.resources.actions import Action, Prose, SearchKnowledge
from chalicelib.resources.api_catalogs import ApiCatalog, Headers, Url
from chalicelib.resources.base import CamelModel, Id, Name
from chalicelib.resources.languages import Language, Translatable, in_language

EMBEDDINGS: Final = "embeddings"
"""As `classifierModel`, this routes on the examples with no language model."""
WAIT_SECONDS = 300
NO_ANSWER_TEXT: Final = "Sorry, I could not find an answer to that."
LONGEST_PHRASE = 2000
SIMILARITY, CONFIDENCE = 0.45, 0.28

Share = Annotated[float, Field(ge=0, le=1)]
Phrase = Annotated[str, Field(pattern=r"\S", max_length=LONGEST_PHRASE)]
PreflightMode = Literal["off", "shadow", "routing"]


class Topic(CamelModel):
    """What a router can pick."""

    id: Id
    keywords: list[Phrase] = Field(default_factory=list, max_length=200)
    examples: list[Phrase] = Field(default_factory=list, max_length=200)


class Flow(Topic):
    name: Translatable[Name] | None = None
    description: str = ""
    actions: list[Action] = Field(min_length=1, max_length=20)


class Faq(Topic):
    question: Translatable[Phrase]
    answer: Translatable[Prose]


class Channel(CamelModel):
    type: Literal["email", "webhook", "link", "phone", "inbox"]
    label: Translatable[Name] | None = None
    address: Name | None = Field(None, description="An email address or a phone number.")
    url: Url | None = Field(None, description="A webhook's or a link's. Visitors never see a webhook's.")
    headers: Headers | None = Field(None, description="A webhook's. Stored encrypted.")
    wait_seconds: int | None = Field(
        None,
        ge=1,
        le=86_400,
        description=f"An inbox's. After so long, the visitor is told that nobody has come. {WAIT_SECONDS} if unset.",
    )

    @property
    def delivers(self) -> bool:
        """Whether a transcript can be sent to it."""
        return self.type in ("email", "webhook")


class HelpDesk(CamelModel):
    id: Id
    name: Translatable[Name] | None = None
    description: Translatable[str] = ""
    channels: list[Channel] = Field(min_length=1, max_length=10)

    @property
    def title(self) -> str:
        """What its owner and its staff are shown."""
        return self.title_in(())

    def title_in(self, languages: Sequence[str]) -> str:
        return in_language(self.name or self.id, languages)

    @property
    def inbox(self) -> Channel | None:
        return next((channel for channel in self.channels if channel.type == "inbox"), None)


class Thresholds(CamelModel):
    flow: Share = 0.8
    faq: Share = 0.85
    human: Share = 0.75
    help_desk: Share = 0.8
    language: Share = 0.7
    similarity: Share = Field(SIMILARITY, description="The embeddings router abstains when no example is this near.")
    confidence: Share | None = Field(
        None,
        description=f"It also abstains when its best score is lower. If unset, this is {CONFIDENCE}, "
        "or 0 where `similarity` has been changed.",
    )

    @property
    def least_confidence(self) -> float:
        """An owner who has tuned `similarity` gets that rule alone, until they ask for this one too."""
        if self.confidence is not None:
            return self.confidence
        return CONFIDENCE if self.similarity == SIMILARITY else 0


class Assistant(CamelModel):
    classifier_model: Name | None = Field(None, description="`type/id`, or `embeddings`. Keywords decide if unset.")
    route_by_meaning: bool | None = Field(
        None, description="With no classifierModel, examples decide where no keyword does. On in a new assistant."
    )
    flows: list[Flow] = Field(default_factory=list, max_length=500)
    default_actions: list[Action] = Field(
        default_factory=lambda: list[Action]([SearchKnowledge(type="search_knowledge")]), min_length=1, max_length=20
    )
    faqs: list[Faq] = Field(default_factory=list, max_length=1000)
    help_desks: list[HelpDesk] = Field(default_factory=list, max_length=50)
    api_catalogs: list[ApiCatalog] = Field(default_factory=list, max_length=50)
    thresholds: Thresholds = Field(default_factory=Thresholds)
    preflight: PreflightMode | None = None
    public: bool = False
    allowed_origins: list[Url] = Field(default_factory=list, max_length=100)
    greeting: Translatable[Prose] | None = Field(None, description="What the chat page shows before the first message.")
    no_answer_text: Translatable[Prose] | None = Field(
        None,
        description="Said in place of an unsupported answer. A new assistant has one, unless given null.",
    )
    default_language: Language | None = Field(None, description="For a text that lacks the visitor's language.")
    color: str | None = Field(None, pattern=r"^#[0-9A-Fa-f]{6}$", description="The chat page's, as `#rrggbb`.")
    identity_secret: str | None = Field(None, max_length=500, description="A site signs identities with it.")
    require_identity: bool | None = Field(None, description="Only visitors whose identity is signed are admitted.")
    daily_token_budget: int = Field(1_000_000, ge=0, description="For all visitors together, in a UTC day.")
    messages_per_minute: int = Field(12, ge=1, description="From one IP address.")
    visitors_per_minute: int = Field(6, ge=1, description="New tokens for one IP address.")

    def fill_in_as_new(self) -> None:
        """Gives a new assistant the settings that would change the answers of one that is already in use."""
        if "no_answer_text" not in self.model_fields_set:
            self.no_answer_text = NO_ANSWER_TEXT
        if "route_by_meaning" not in self.model_fields_set:
            self.route_by_meaning = True

    def languages_for(self, *locales: str | None) -> list[str]:
        """The languages to look for in a text, in order."""
        return [language for language in (*locales, self.default_language) if language]

    def flow(self, flow_id: str | None) -> Flow | None:
        return next((flow for flow in self.flows if flow.id == flow_id), None)

    def faq(self, faq_id: str | None) -> Faq | None:
        return next((faq for faq in self.faqs if faq.id == faq_id), None)

    def desk(self, desk_id: str | None) -> HelpDesk | None:
        return next((desk for desk in self.help_desks if desk.id == desk_id), None)

    @property
    def reads_examples(self) -> bool:
        """Whether the embeddings router is used. A request for a person is no reason by itself to load its model."""
        if self.classifier_model:
            return self.classifier_model == EMBEDDINGS
        return bool(self.route_by_meaning and (self.faqs or any(flow.examples for flow in self.flows)))

    @property
    def language_model(self) -> str | None:
        return None if self.classifier_model == EMBEDDINGS else self.classifier_model

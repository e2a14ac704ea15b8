"""The `anonymize` setting of an agent or a knowledge base, and what a thread shows of its placeholders."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from chalicelib.resources.base import CamelModel

PLACEHOLDERS_PREFIX = "placeholders#"
"""The items in a thread's partition that hold the encrypted values."""
MOST_TERMS, MOST_LISTED = 1000, 500
DEFAULT_REGIONS = ("US", "GB", "DE", "FR", "IT", "ES")

ValueKind = Literal["email", "phone", "card", "iban", "tax_code", "term", "literal"]
"""A `literal` is text that already had the form of a placeholder."""


def _with_a_word(term: str) -> str:
    if not any(map(str.isalnum, term)):
        raise ValueError("a term needs at least one letter or digit")
    return term


def _known_region(region: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    if region not in SUPPORTED_REGIONS:
        raise ValueError("this must be a country's two capital letters, such as GB")
    return region


class Anonymization(CamelModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `terms` must not leave names unmasked

    terms: list[Annotated[str, Field(max_length=200), AfterValidator(_with_a_word)]] | None = Field(
        None, description=f"Up to {MOST_TERMS} names and words to mask too, whatever their case and accents."
    )
    regions: list[Annotated[str, AfterValidator(_known_region)]] | None = Field(
        None,
        description=f"Where a phone number with no country code may be from: {', '.join(DEFAULT_REGIONS)} if unset.",
    )


def _checked(given: object) -> object:
    """Names a fault by its own path, and not once for each member of the union. Combined settings have no limit."""
    setting = Anonymization.model_validate(given) if isinstance(given, dict) else given
    if not isinstance(setting, bool | Anonymization):
        raise ValueError('this must be true, false or an object such as {"terms": ["Ada Quill"]}')
    if isinstance(setting, Anonymization) and len(setting.terms or ()) > MOST_TERMS:
        raise ValueError(f"there are more terms than the limit of {MOST_TERMS}")
    return setting


AnonymizeSetting = Annotated[bool | Anonymization, BeforeValidator(_checked)]


def combined(*settings: bool | Anonymization | None) -> Anonymization | None:
    """The setting that masks all that any of these does, or None if they are all off."""
    on = [each if isinstance(each, Anonymization) else Anonymization() for each in settings if each]
    if len(on) < 2:
        return on[0] if on else None
    terms = sorted({term for each in on for term in each.terms or ()})
    regions = sorted({region for each in on for region in each.regions or DEFAULT_REGIONS})
    return Anonymization(terms=terms, regions=regions)


class ListedPlaceholder(CamelModel):
    placeholder: str
    kind: ValueKind


class AnonymizerSnapshot(CamelModel):
    placeholders: list[ListedPlaceholder] = Field(description=f"The first {MOST_LISTED}. Their values are not shown.")
    total: int

"""Text that may be written in several languages, and picking the one that a reader wants."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, TypeVar, overload

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import InitErrorDetails

T = TypeVar("T")

LANGUAGE_CODE = r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}$"


def asking_for_a_code(pattern: str, examples: str) -> BeforeValidator:
    """Refuses what the pattern would, but in words, as people often give a language's name."""

    def check(given: object) -> object:
        if isinstance(given, str) and not re.fullmatch(pattern, given):
            raise ValueError(f"use a language's code, such as {examples}")
        return given

    return BeforeValidator(check)


Language = Annotated[str, Field(pattern=LANGUAGE_CODE), asking_for_a_code(LANGUAGE_CODE, "es or pt-BR")]
Locale = Annotated[str, Field(max_length=100, description="The reader's language, such as `it` or `pt-BR`.")]
"""A language that nothing is written in is no error, so neither is one that is spelled wrongly."""


def _without_tag_in_path(given: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Pydantic puts the union's member into an error's path, where the input has no such field."""
    try:
        return validate(given)
    except ValidationError as error:
        problems = [
            InitErrorDetails(type=found["type"], loc=found["loc"][1:], input=found["input"], ctx=found.get("ctx", {}))
            for found in error.errors()
        ]
        raise ValidationError.from_exception_data(error.title, problems) from None


Translatable = Annotated[
    Annotated[T, Tag("text")]
    | Annotated[
        dict[Language, T],
        Field(min_length=1, max_length=100, json_schema_extra={"x-only-as-stored": True}),
        Tag("translations"),
    ],
    Discriminator(lambda given: "translations" if isinstance(given, dict) else "text"),
    WrapValidator(_without_tag_in_path),
]
"""One text, or a text for each language. A reply has the second form only where a client stored it so."""

AnyText = str | Mapping[str, str]


@overload
def in_language(text: AnyText, wanted: Sequence[str] = ()) -> str: ...
@overload
def in_language(text: AnyText | None, wanted: Sequence[str] = ()) -> str | None: ...
def in_language(text: AnyText | None, wanted: Sequence[str] = ()) -> str | None:
    """The text in the first of the wanted languages that it has, else in English, else in its first.

    `pt-BR` takes `pt-BR`, then `pt`, then any other Portuguese.
    """
    if text is None or isinstance(text, str):
        return text
    by_tag = {tag.lower(): words for tag, words in text.items()}
    for locale in (*wanted, "en"):
        parts = locale.lower().replace("_", "-").split("-")
        nearest = ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]
        for tag in (*nearest, *(each for each in by_tag if each.startswith(f"{parts[0]}-"))):
            if tag in by_tag:
                return by_tag[tag]
    return next(iter(text.values()))


def in_every_language(text: AnyText) -> list[str]:
    return [text] if isinstance(text, str) else list(text.values())

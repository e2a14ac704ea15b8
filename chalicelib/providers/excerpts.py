"""Cutting a text that a model will read. Under `anonymize` no value is split, as its halves would not be recognised."""

from chalicelib.resources.anonymization import Anonymization


def _value_around(text: str, index: int, anonymize: Anonymization | None) -> tuple[int, int]:
    if not anonymize:
        return index, index
    from chalicelib.providers.anonymiser.scanning import scanner_for

    return scanner_for(anonymize).value_around(text, index)


def before_value(text: str, index: int, anonymize: Anonymization | None) -> int:
    """The index, or the start of the value that it is inside."""
    return _value_around(text, index, anonymize)[0]


def after_value(text: str, index: int, anonymize: Anonymization | None) -> int:
    """The index, or the end of the value that it is inside."""
    return _value_around(text, index, anonymize)[1]


def start_of(text: str, length: int, anonymize: Anonymization | None) -> str:
    return text[: before_value(text, length, anonymize)]


def cut(text: str, start: int, end: int, anonymize: Anonymization | None) -> tuple[int, int]:
    """Where a piece starts and ends. It is never emptied, so reading piece after piece comes to an end."""
    if start >= end:
        return start, end
    start, (before, after) = before_value(text, start, anonymize), _value_around(text, end, anonymize)
    return start, before if before > start else after

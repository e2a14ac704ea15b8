"""Email addresses, IBANs, tax codes, card and phone numbers in a text. Patterns find candidates, and libraries decide.

Every candidate has a bounded length and is tried a bounded number of times, so the work is linear in the text.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import phonenumbers
import regex  # type: ignore[import-untyped]
from email_validator import SPECIAL_USE_DOMAIN_NAMES, EmailNotValidError, validate_email
from phonenumbers import PhoneMetadata, PhoneNumber
from stdnum import iban, luhn, numdb, vatin
from stdnum.br import cnpj, cpf
from stdnum.ca import sin
from stdnum.de import idnr
from stdnum.es import nif
from stdnum.fr import nif as french_nif
from stdnum.in_ import pan
from stdnum.it import codicefiscale, iva
from stdnum.us import ein, itin, ssn

from chalicelib.providers.anonymiser.background import giving_way
from chalicelib.resources.anonymization import ValueKind


class Span(NamedTuple):
    start: int
    end: int
    kind: ValueKind


UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts in which a word's edges are not marked."""
SPACE, DASH = " \u00a0\u2009\u202f", r"\-\u2010-\u2013"
START, END = r"(?<![A-Za-z\d])", r"(?![A-Za-z\d])"

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_LOCAL_PART = regex.compile(rf"(?rV1)[{_LETTER}\d_.%+'\-]{{1,64}}")
_DOMAIN = regex.compile(rf"(?V1)(?:@|%40)((?:[{_LETTER}\d\-]{{1,63}}+\.){{1,8}}{_LETTER}{{2,63}})")

_IBAN_START = re.compile(rf"(?<![A-Za-z])([A-Za-z]{{2}})[{SPACE}]?[0-9]{{2}}")
_VAT = re.compile(rf"{START}(?=([A-Z]{{2}}[{SPACE}-]?[A-Z]{{0,2}}\d[\dA-Z .-]{{6,16}}))")
FEWEST_VAT_DIGITS = 6
_WORD_END = re.compile(rf"[\dA-Z]{END}")

Shape = tuple[re.Pattern[str], Sequence[Callable[[str], bool]]]


def _shape(pattern: str, *validators: Callable[[str], bool]) -> Shape:
    return re.compile(rf"{START}(?<!\+)(?<!\d[.-])(?:{pattern}){END}(?![.-]\d)", re.IGNORECASE), validators


_TAX_CODES = (
    _shape(r"[A-Z]{3} ?[A-Z]{3} ?[\dA-Z]{5} ?[A-Z][\dA-Z]{3}[A-Z]", codicefiscale.is_valid),
    _shape(r"\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4}", ssn.is_valid, itin.is_valid),
    _shape(r"[1-9]\d-\d{7}", ein.is_valid),
    _shape(r"\d{3}-\d{3}-\d{3}", sin.is_valid),
    _shape(r"[\dA-Z]\d{7}-?[A-Z]|[A-Z]\d{8}", nif.is_valid),
    _shape(r"\d{3}\.\d{3}\.\d{3}-\d\d", cpf.is_valid),
    _shape(r"\d\d\.\d{3}\.\d{3}/\d{4}-\d\d", cnpj.is_valid),
    _shape(r"[A-Z]{5}\d{4}[A-Z]", pan.is_valid),
)
_PLAIN_TAX_CODES = (
    _shape(r"\d{11}", iva.is_valid, idnr.is_valid, cpf.is_valid),
    _shape(r"\d\d \d{3} \d{3} \d{3}", idnr.is_valid),
    _shape(r"\d{13}|\d\d \d\d \d{3} \d{3} \d{3}", french_nif.is_valid),
)
"""These are digits alone, so they are looked for after phone numbers."""

_DATE = r"(?:19|20)\d\d[./-]\d\d[./-]\d\d|\d\d?[./-]\d\d?[./-](?:19|20)\d\d"
_ORDER_NUMBER = rf"(?<![\d)][{SPACE}]?)(?:19|20)\d\d[/-]\d{{5,8}}|\d{{3}}-\d{{7}}-\d{{7}}"
_DOTTED = r"(?<!\+\d{1,3} (?:\d{1,4} )?)(?:\d{1,3}(?:\.\d{1,3}){3}|\d{1,9}\.\d++)"
_AMOUNT = rf"[1-9]\d{{0,2}}(?:[{SPACE}.]\d{{3}}){{2,3}}"
_CURRENCY = rf"[{SPACE}]?(?:\p{{Sc}}|\b(?:EUR|USD|GBP|CHF)\b)[{SPACE}]?"
_PRICE = rf"(?<={_CURRENCY})(?<!\d{_CURRENCY}){_AMOUNT}|{_AMOUNT}(?=(?:,\d\d)?{_CURRENCY}(?![{SPACE}]?\d))"
_OTHER_FIGURES = regex.compile(
    rf"(?=\d)(?<![\d+])(?<!\d[./-])(?:{_DATE}|{_ORDER_NUMBER}|{_DOTTED}|{_PRICE})(?![./-]?\d)"
)
"""Dates, order numbers, IP addresses, decimals and prices, whose digits would often pass for a phone number."""
_UUID = re.compile(rf"{START}[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}}{END}", re.IGNORECASE)
_DIGIT_GROUPS = re.compile(rf"(?:\(?[+＋] ?)?\(?\d(?:(?!\. )[{SPACE}{DASH}./()]{{0,3}}+\d)*+")
_DIGITS = re.compile(r"\d+")
_GLUED = re.compile(r"(?!x\d{1,5}\b)[A-Za-z]")
"""A letter, except the one before a phone's extension."""
FEWEST_DIGITS, MOST_DIGITS = 7, 19
CARD_LENGTHS = (16, 15, 19, 14, 13, 18, 17)
"""The commonest first, so that a security code after a card's number is not taken for a part of it."""


def identifiers_in(text: str, regions: Sequence[str]) -> list[Span]:
    """They do not overlap: each finder sees only what the earlier ones left."""
    found: list[Span] = []
    finders = (
        _emails,
        _ibans,
        partial(_tax_codes, _TAX_CODES),
        _vat_numbers,
        partial(_numbers, regions),
        partial(_tax_codes, _PLAIN_TAX_CODES),
    )
    for finder in finders if "@" in text or _DIGITS.search(text) else ():
        pieces, done = [], 0
        for span in sorted(finder(text)):
            if span.start >= done:
                found.append(span)
                pieces += [text[done : span.start], "\n" * (span.end - span.start)]
                done = span.end
        text = "".join([*pieces, text[done:]])
    return found


def _emails(text: str) -> Iterator[Span]:
    done, is_email = 0, cache(_is_email)
    for domain in giving_way(_DOMAIN.finditer(text, concurrent=True)):
        if before := _LOCAL_PART.match(text, done, domain.start()):
            local = before[0].rpartition("..")[2].lstrip(".'-")
            if local and is_email(local, domain[1]):
                yield Span(domain.start() - len(local), done := domain.end(), "email")


def _is_email(local: str, domain: str) -> bool:
    """The validator refuses a domain such as `corp.local`, whose addresses are no less personal."""
    is_private = domain.rpartition(".")[2].lower() in SPECIAL_USE_DOMAIN_NAMES
    try:
        validate_email(f"{local}@{domain}{'.com' * is_private}", check_deliverability=False)
    except EmailNotValidError:
        return False
    return True


@cache
def _rest_of_iban(country: str) -> re.Pattern[str] | None:
    """The registry gives each country's account number as fields with lengths, such as `8!n10!n`."""
    length = sum(map(int, _DIGITS.findall(numdb.get("iban").info(country)[0][1].get("bban", ""))))
    return re.compile(rf"(?:[{SPACE}\n-]?[A-Za-z0-9]){{{length}}}") if length else None


def _ibans(text: str) -> Iterator[Span]:
    for start in giving_way(_IBAN_START.finditer(text)):
        pattern = _rest_of_iban(start[1].upper())
        rest = pattern.match(text, start.end()) if pattern else None
        if rest and iban.is_valid("".join((start[0] + rest[0]).split()), check_country=False):
            yield Span(start.start(), rest.end(), "iban")


def _tax_codes(shapes: Sequence[Shape], text: str) -> Iterator[Span]:
    for pattern, validators in shapes:
        for found in giving_way(pattern.finditer(text)):
            if any(is_valid(found[0]) for is_valid in validators):
                yield Span(*found.span(), "tax_code")


def _vat_numbers(text: str) -> Iterator[Span]:
    for found in giving_way(_VAT.finditer(text)):
        start, limit = found.span(1)
        ends = [word.end() for word in _WORD_END.finditer(text, start + 9, limit + 1) if word.end() <= limit]
        ends = [end for end in ends if sum(map(str.isdigit, text[start:end])) >= FEWEST_VAT_DIGITS]
        if end := next((end for end in reversed(ends) if vatin.is_valid(text[start:end])), None):
            yield Span(start, end, "tax_code")


def _numbers(regions: Sequence[str], text: str) -> Iterator[Span]:
    for pattern in (_UUID, _OTHER_FIGURES):
        text = pattern.sub(lambda figure: "\n" * len(figure[0]), text)
    for run in giving_way(_DIGIT_GROUPS.finditer(text)):
        if len(run[0]) >= FEWEST_DIGITS:
            yield from _Run(text, run, regions).numbers()


class _Run:
    """Groups of digits with only spaces and punctuation between them. They may hold several numbers, or none."""

    def __init__(self, text: str, run: re.Match[str], regions: Sequence[str]) -> None:
        self._text, self._start, self._regions = text, run.start(), regions
        self._groups = [group.span() for group in _DIGITS.finditer(text, *run.span())]
        self._gaps = ["", *(text[before[1] : after[0]] for before, after in pairwise(self._groups)), ""]
        """The one before each group, and an empty one after the last."""
        self._has_plus = text[run.start() : self._groups[0][0]].strip("( ") != ""

    def numbers(self) -> Iterator[Span]:
        last = -1
        for first in giving_way(range(len(self._groups))):
            if first > last and (found := self._number_at(first, is_fresh=first == last + 1)):
                last, kind = found
                yield Span(self._start_of(first, last), self._groups[last][1], kind)

    def _number_at(self, first: int, is_fresh: bool) -> tuple[int, ValueKind] | None:
        """The last group and the kind of the number that starts at this group."""
        start, end = self._groups[first]
        is_international = self._has_plus and not first
        may_be_card, may_be_phone = end - start >= 4 and not is_international, is_fresh or self._follows_a_break(first)
        if not (may_be_card or may_be_phone):
            return None
        candidates = self._candidates(first, is_international)
        by_length = {len(digits): digits for digits in candidates}
        for digits in filter(None, map(by_length.get, CARD_LENGTHS if may_be_card else ())):
            if digits[0] in "23456" and luhn.is_valid(digits):
                return candidates[digits], "card"
        phone = _phone_among(list(reversed(candidates)), is_international, self._regions) if may_be_phone else None
        return (candidates[phone], "phone") if phone else None

    def _follows_a_break(self, first: int) -> bool:
        """A phone number is not looked for in the midst of evenly written groups, as in a row of a table."""
        before, gap, after = self._gaps[first - 1 : first + 2]
        return gap not in ("-", ".") and not (before == gap == after and gap.isspace())

    def _candidates(self, first: int, is_international: bool) -> dict[str, int]:
        """The digits from this group up to each place where a number could end, with the group that ends there."""
        candidates, digits = {}, ""
        for last in range(first, len(self._groups)):
            start, end = self._groups[last]
            if len(digits) + end - start > MOST_DIGITS:
                break
            group = self._text[start:end]
            digits += group if group.isascii() else phonenumbers.normalize_digits_only(group)
            if len(digits) >= FEWEST_DIGITS and (is_international or last > first or not self._is_in_a_word(last)):
                candidates[digits] = last
        return candidates

    def _is_in_a_word(self, group: int) -> bool:
        """As the digits in a hexadecimal id are."""
        start, end = self._groups[group]
        return bool(_GLUED.match(self._text, end) or (start and _GLUED.match(self._text[start - 1])))

    def _start_of(self, first: int, last: int) -> int:
        """A number takes its plus sign along, and an opening bracket that it closes."""
        start = self._groups[first][0] if first else self._start
        start += self._text[start] == "("
        inside = self._text[start : self._groups[last][1]]
        return start - (self._text[start - 1 : start] == "(" and inside.count(")") > inside.count("("))


def _phone_among(candidates: Sequence[str], is_international: bool, regions: Sequence[str]) -> str | None:
    """With a country code, the right length is enough: the library's list of ranges is always a little old."""
    if candidates and (is_international or candidates[0].startswith("00")):
        parsed = {digits: _parsed("+" + digits.removeprefix("00"), None) for digits in candidates}
        for is_good in (phonenumbers.is_valid_number, _has_a_whole_length)[: 1 + is_international]:
            if found := next((digits for digits, number in parsed.items() if number and is_good(number)), None):
                return found
        return None
    for digits in candidates:
        for region in regions:
            number = _parsed(digits, region) if _national_form(region).fullmatch(digits) else None
            if number and phonenumbers.is_valid_number(number):
                return digits
    return None


def _has_a_whole_length(number: PhoneNumber) -> bool:
    return phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE


def _parsed(written: str, region: str | None) -> PhoneNumber | None:
    try:
        return phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return None


@cache
def _national_form(region: str) -> re.Pattern[str]:
    """The library's own patterns for a country, which rule most digits out a hundred times faster than parsing does."""
    country = PhoneMetadata.metadata_for_region(region)
    example = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    assert country
    prefix = country.national_prefix or ""
    written = phonenumbers.format_number(example, phonenumbers.PhoneNumberFormat.NATIONAL) if example else ""
    is_optional = any(form.national_prefix_optional_when_formatting for form in country.number_format)
    needs_prefix = written.lstrip("(").startswith(prefix) and not is_optional
    kinds = (country.fixed_line, country.mobile, country.voip, country.toll_free)
    numbers = "|".join(kind.national_number_pattern for kind in kinds if kind and kind.national_number_pattern)
    shortest = min(len(phonenumbers.normalize_digits_only(written)), 9)
    return re.compile(rf"(?=\d{{{shortest}}})(?:{prefix}){'' if needs_prefix else '?'}(?:{numbers})")

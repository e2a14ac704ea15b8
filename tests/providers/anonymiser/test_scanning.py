"""What is found in a text, and what is left alone."""

import json

import pytest

from chalicelib.providers.anonymiser.scanning import scanner_for
from chalicelib.resources.anonymization import Anonymization

WRITTEN = {
    "email": [
        "ada@example.org",
        "o'hara+news@mail.example.co.uk",
        "zoë@bücher.de",
        "ADA@CORP.LOCAL",
        "a%40example.org",
        "ada\\_q@example\\.org",
        "ada&#64;example.org",
    ],
    "phone": [
        "+44 20 7946 0958",
        "+442079460958",
        "0044 20 7946 0958",
        "+44 (0)20 7946 0958",
        "020 7946 0958",
        "(202) 555-0143",
        "202.555.0143",
        "+39\u00a0312\u00a0345\u00a06789",
        "06 12 34 56 78",
        "612 345 678",
        "+41 44.668.18.00",
        "+49 30 1234.5678",
        "030 2017-12345",
        "%2B442079460958",
        "030\\/12345678",
    ],
    "card": ["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"],
    "iban": ["GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00", "it60 x054 2811 1010 0000 0123 456"],
    "tax_code": ["RSSMRA85T10A562S", "rssmra85t10a562s", "536-90-4399", "IT00743110157", "DE 136695976", "12345678Z"],
}
CONTEXTS = ["{}", "Use {}.", "({})", "**{}**", "| {} | 12 |", '"a";"{}"\r\n', "请联系{}谢谢", "x={}&y=1", "1. {}\n2."]


def found(text, **setting):
    return [(text[start:end], kind) for start, end, kind in scanner_for(Anonymization(**setting)).spans(text)]


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in WRITTEN.items() for value in values])
def test_a_value_is_found_whole_wherever_it_stands(kind, value):
    for context in CONTEXTS:
        assert found(context.format(value)) == [(value, kind)], context


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T09:30:00Z and 14/03/2026",
        "192.168.10.200, version 10.15.7 and 3.14159265358",
        "It costs 1,234,567.89 or 1.234.567,89",
        "4111 1111 1111 1112 fails its check, as GB82 WEST 1234 5698 7654 33 does",
        "550e8400-e29b-41d4-a716-446655440000 and thr_0a2025550143bc",
        "@decorator, a@b and react@18.2.0",
        "10 20 30 40 50 60 70 80 90",
        "78255d68-0792-3986-bb96-8a437d5c8dfc and c7038069-84c8-1999-2116-7d8fcf23cae8",
        "INV-2026-000123, Rechnung 2026/001234 and order 786-5132744-2531560",
        "324 678 144 €, EUR 673 966 404 and 910.011.249,00 €",
    ],
)
def test_other_figures_are_left(text):
    assert found(text) == []


def test_a_value_after_an_escaped_line_break_is_found():
    text = json.dumps("To:\nada@example.org\t4111111111111111\nZoë", ensure_ascii=True)
    assert found(text, terms=["Zoë"]) == [
        ("ada@example.org", "email"),
        ("4111111111111111", "card"),
        ("Zo\\u00eb", "term"),
    ]


@pytest.mark.parametrize("text", [r"\u003cb\u003eRossi\u003c", r"a\\nRossi", r"C:\Users\Rossi", r"C:\rossi"])
def test_a_term_is_found_beside_any_escape(text):
    assert [value.lower() for value, _ in found(text, terms=["Rossi"])] == ["rossi"]


def test_a_cards_security_code_and_two_numbers_in_a_row_are_told_apart():
    assert found("4111 1111 1111 1111 123") == [("4111 1111 1111 1111", "card")]
    assert found("020 7946 0958 020 7946 0959") == [("020 7946 0958", "phone"), ("020 7946 0959", "phone")]


@pytest.mark.parametrize(
    "written",
    ["Zoë Quill", "ZOE QUILL", "zoe\u0308\n>  quill", "Zoe_Quill", "Zoë** Quill", "Zoe%20Quill", "Zoë&nbsp;Quill"],
)
def test_a_term_is_found_whatever_its_case_accents_and_spacing(written):
    assert found(f"Ask {written}'s team", terms=["Zoë Quill"]) == [(written, "term")]


def test_a_term_is_a_whole_word_and_no_pattern():
    assert found("Annual report, by Ann, on aXb and a.b", terms=["Ann", "a.b"]) == [("Ann", "term"), ("a.b", "term")]


def test_a_term_is_found_in_an_attachments_escaped_name():
    assert found('name="Quill &amp; Co.pdf"', terms=["Quill & Co"]) == [("Quill &amp; Co", "term")]


def test_a_term_is_found_in_a_script_without_spaces():
    assert found("请联系王伟先生", terms=["王伟"]) == [("王伟", "term")]


def test_a_local_number_is_found_only_for_the_listed_regions():
    assert found("0412 345 678", regions=["US"]) == []
    assert found("0412 345 678", regions=["AU"]) == [("0412 345 678", "phone")]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("2025550143x12", "2025550143"),
        ("612 345 678 $20", "612 345 678"),
        ("612 345 678,42", "612 345 678"),
        ("20 € 612 345 678", "612 345 678"),
    ],
)
def test_a_phone_number_is_found_beside_an_extension_a_price_or_another_column(text, number):
    assert found(text) == [(number, "phone")]

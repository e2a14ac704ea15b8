"""Invented personal data, each value with the kind that the anonymiser should give it."""

EMAIL, PHONE, CARD = "ada.quill@example.org", "+44 20 7946 0958", "4111 1111 1111 1111"
IBAN, TAX_CODE, NAME = "GB82 WEST 1234 5698 7654 32", "RSSMRA85T10A562S", "Zoë Quillfeather"
SETTING = {"terms": [NAME, "Project Heron"]}
KINDS = {EMAIL: "email", PHONE: "phone", CARD: "card", IBAN: "iban", TAX_CODE: "tax_code", NAME: "term"}
ALL = ", ".join(KINDS)
ALL_MASKED = "[EMAIL_1], [PHONE_1], [CARD_1], [IBAN_1], [TAX_CODE_1], [TERM_1]"
TRACES = ("ada.quill", "7946 0958", "4111 1111", "WEST 1234", TAX_CODE, "Quillfeather")
"""A piece of each value that no escaping changes."""


def traces_in(text):
    return [trace for trace in TRACES if trace in text]

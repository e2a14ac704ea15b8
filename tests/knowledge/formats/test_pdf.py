import pytest

from chalicelib.knowledge.formats.document import ParseRequest
from chalicelib.knowledge.formats.pdf import reader
from chalicelib.knowledge.formats.reading import read
from tests.support.documents import drawn_pdf

PROSE = "An ordinary sentence, which is long enough to be the body of the page."
PRICES = "| Plan | Seats | Price |\n| --- | --- | --- |\n"


def at(x, y, text, size=10, font="F1"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET "


def rows(*lines, top=700):
    cells = ((50 + 100 * x, top - 20 * y, text) for y, line in enumerate(lines) for x, text in enumerate(line))
    return "".join(at(*cell) for cell in cells if cell[2])


def rules(*segments):
    return "".join(f"{x1} {y1} m {x2} {y2} l S " for x1, y1, x2, y2 in segments)


def pages_of(*pages, **options):
    return read(drawn_pdf(*pages, **options), ParseRequest("application/pdf")).pages


@pytest.mark.parametrize(("y", "expected"), [(704, "Fee: $40¹ a month"), (698, "Fee: $40₁ a month")])
def test_a_small_shifted_digit_stays_apart_from_its_number(y, expected):
    assert pages_of(at(50, 700, "Fee: $40") + at(89.5, y, "1", 6) + at(96, 700, "a month")) == [expected]


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 780 0 cm "], ids=["upright", "turned"])
def test_an_empty_cell_of_a_table_with_no_lines_keeps_its_column(turn):
    page = rows(("Plan", "Seats", "Price"), ("Free", "", "0"), ("Pro", "5", ""))
    assert pages_of(turn + page) == [PRICES + "| Free |  | 0 |\n| Pro | 5 |  |"]


def test_a_merged_cell_of_a_ruled_table_is_in_each_of_its_rows():
    level = [(45, y, 345, y) for y in (715, 695, 655)] + [(145, 675, 345, 675)]
    page = rows(("Plan", "Seats", "Price"), ("Pro", "5", "40"), ("", "10", "70"))
    page += rules(*level, *((x, 655, x, 715) for x in (45, 145, 245, 345)))
    assert pages_of(page) == [PRICES + "| Pro | 5 | 40 |\n| Pro | 10 | 70 |"]


def test_rows_with_no_line_between_them_stay_rows():
    page = rows(("Plan", "Seats", "Price"), ("Pro", "5", "40"), ("Team", "10", "70"))
    page += rules(*((45, y, 345, y) for y in (715, 695, 655)), *((x, 655, x, 715) for x in (145, 245)))
    assert pages_of(page) == [PRICES + "| Pro | 5 | 40 |\n| Team | 10 | 70 |"]


def test_a_wrapped_cell_stays_in_its_row():
    page = rows(("Plan", "Seats", "Price")) + at(50, 680, "Pro for") + at(50, 668, "schools")
    page += at(150, 680, "5") + at(250, 680, "40") + rows(("Team", "10", "70"), top=648)
    assert pages_of(page) == [PRICES + "| Pro for schools | 5 | 40 |\n| Team | 10 | 70 |"]


def test_a_table_that_runs_on_to_the_next_page_has_its_header_there():
    first = rows(("Plan", "Seats", "Price"), ("Free", "1", "0"))
    second = rows(("Pro", "5", "40"), ("Team", "10", "70"))
    assert pages_of(first, second)[1] == PRICES + "| Pro | 5 | 40 |\n| Team | 10 | 70 |"


@pytest.mark.parametrize(
    "page",
    [
        "".join(at(x, 700 - 12 * y, "Prose that is set in two narrow columns") for x in (50, 300) for y in range(4)),
        rows(("1.", "Open"), ("2.", "Fill"), ("3.", "Close")),
        rows(("a = 1", "b = 2"), ("c = 3", "d = 4"), ("e = 5", "f = 6")),
    ],
    ids=["columns", "list", "formulas"],
)
def test_text_that_only_lines_up_is_no_table(page):
    assert "|" not in pages_of(page)[0]


def test_large_and_bold_lines_are_headings():
    page = at(50, 730, "Terms", 18) + at(50, 700, "2.1 Refunds", font="F2") + at(50, 680, PROSE)
    assert pages_of(page) == [f"# Terms\n\n### 2.1 Refunds\n\n{PROSE}"]


def test_a_code_that_is_broken_across_lines_keeps_its_hyphen():
    assert pages_of(at(50, 700, "Order part VX-") + at(50, 688, "2041 today")) == ["Order part VX-2041 today"]


def test_filled_fields_stand_beside_their_labels():
    fields = [
        "/FT /Tx /T (f1) /V (Alice) /Rect [90 696 200 710]",
        "/FT /Btn /T (f2) /V /Yes /AS /Yes /AP << /N << /Yes 3 0 R >> >> /Rect [36 678 46 688]",
        "/FT /Ch /Ff 131072 /T (f3) /TU (Country) /V (de) /Opt [[(de) (Germany)]] /Rect [50 600 200 614]",
    ]
    page = at(50, 700, "Name:") + at(50, 680, "I agree")
    assert pages_of(page, fields=fields) == ["Name: Alice\n\n[x] I agree\n\nCountry: Germany"]


def test_arabic_is_in_reading_order_with_its_ligatures_and_numbers():
    glyphs = {"a": "س", "b": "لا", "c": "م", "d": "ع", "e": "ا"}
    assert pages_of(at(50, 700, "2024 ced cba"), glyphs=glyphs) == ["سلام عام 2024"]


def test_a_file_too_long_to_lay_out_is_read_as_plain_text_and_says_so(monkeypatch):
    monkeypatch.setattr(reader, "LAYOUT_SECONDS", -1)
    found = read(drawn_pdf(at(50, 700, PROSE)), ParseRequest("application/pdf"))
    assert found.pages == [PROSE]
    assert "only for plain text" in found.warnings[0]

"""Numbers, cells and headings mean the same in every format."""

import pytest

from chalicelib.knowledge.formats.document import ParseRequest, Unreadable
from chalicelib.knowledge.formats.media_types import real_type
from chalicelib.knowledge.formats.reading import read
from chalicelib.knowledge.formats.sheets import with_unit
from tests.support.documents import docx, epub, odt, paragraph, slide, workbook

MERGED = "| Plan | Seats | Price |\n| --- | --- | --- |\n| Pro | 5 | 40 |\n| Pro | 10 | 70 |"
HTML_TABLE = "<table><tr><th>Plan<th>Seats<th>Price<tr><td rowspan=2>Pro<td>5<td>40<tr><td>10<td>70</table>"


def parsed(data, name="file"):
    data = data.encode() if isinstance(data, str) else data
    return read(data, ParseRequest(real_type(data, "", name)))


def text_of(data, name="file"):
    return "\n\n".join(parsed(data, name).pages)


def word_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def table(names, rows, cell):
    """Writes rows of cells. A cell is its text, or its text and its markup."""
    whole, line = names
    lines = ("".join(cell(*([one, ""] if isinstance(one, str) else one)) for one in row) for row in rows)
    return f"<{whole}>{''.join(f'<{line}>{cells}</{line}>' for cells in lines)}</{whole}>"


def merged_rows(start, continuation):
    return [["Plan", "Seats", "Price"], [("Pro", start), "5", "40"], [("", continuation), "10", "70"]]


def word_cell(text, markup):
    return f"<w:tc><w:tcPr>{markup}</w:tcPr>{paragraph(text)}</w:tc>"


def slide_cell(text, markup):
    return f"<a:tc {markup}><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>"


def odt_cell(text, markup):
    return f"<table:table-cell {markup}><text:p>{text}</text:p></table:table-cell>" if text else markup


def rtf_row(merge, *cells):
    return (
        rf"\trowd{merge}\cellx1000\cellx2000\cellx3000\intbl " + "".join(rf"{text}\cell " for text in cells) + r"\row"
    )


RAISED = '<w:vertAlign w:val="superscript"/>'
FEES = {
    "a.html": "<p>$40<sup>1</sup> net</p>",
    "inline-style.html": '<p>$40<span style="vertical-align: super">1</span> net</p>',
    "class.html": '<style>.c{vertical-align:super}</style><p>$40<span class="c">1</span> net</p>',
    "a.docx": docx(f"<w:p>{word_run('$40')}{word_run('1', RAISED)}{word_run(' net')}</w:p>"),
    "styled.docx": docx(
        "<w:p>" + word_run("$40") + word_run("1", '<w:rStyle w:val="Mark"/>') + word_run(" net") + "</w:p>",
        styles=f'<w:style w:styleId="Mark"><w:rPr>{RAISED}</w:rPr></w:style>',
    ),
    "a.pptx": slide(
        '<p:sp><a:p><a:r><a:t>$40</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>1</a:t></a:r>'
        "<a:r><a:t> net</a:t></a:r></a:p></p:sp>"
    ),
    "a.xlsx": workbook(
        [
            [
                '<r><t>$40</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>1</t></r>'
                '<r><t xml:space="preserve"> net</t></r>'
            ]
        ]
    ),
    "group.rtf": r"{\rtf1\ansi $40{\super 1} net}",
    "switch.rtf": r"{\rtf1\ansi $40\super 1\nosupersub  net}",
    "a.odt": odt(
        '<text:p>$40<text:span text:style-name="T1">1</text:span> net</text:p>',
        '<style:style style:name="T1" style:family="text"><style:text-properties style:text-position="super 58%"/>'
        "</style:style>",
    ),
    "a.epub": epub('<p>$40<span class="note">1</span> net</p>', css=".note { vertical-align: super }"),
    "a.eml": "Content-Type: text/html\n\n<p>$40<sup>1</sup> net</p>",
}
TABLES = {
    "a.html": HTML_TABLE,
    "framed.html": f"<table><tr><td>{HTML_TABLE}</td><td></td></tr></table>",
    "a.epub": epub(HTML_TABLE),
    "a.docx": docx(table(("w:tbl", "w:tr"), merged_rows('<w:vMerge w:val="restart"/>', "<w:vMerge/>"), word_cell)),
    "a.pptx": slide(table(("a:tbl", "a:tr"), merged_rows('rowSpan="2"', 'vMerge="1"'), slide_cell)),
    "a.xlsx": workbook([["Plan", "Seats", "Price"], ["Pro", 5, 40], [None, 10, 70]], merged="A2:A3"),
    "a.odt": odt(
        table(
            ("table:table", "table:table-row"),
            merged_rows('table:number-rows-spanned="2"', "<table:covered-table-cell/>"),
            odt_cell,
        )
    ),
    "a.rtf": r"{\rtf1\ansi"
    + rtf_row("", "Plan", "Seats", "Price")
    + rtf_row(r"\clvmgf", "Pro", 5, 40)
    + rtf_row(r"\clvmrg", "", 10, 70)
    + "}",
}


@pytest.mark.parametrize("name", FEES)
def test_a_footnote_mark_does_not_change_a_number(name):
    assert "$40¹ net" in text_of(FEES[name], name)


@pytest.mark.parametrize("name", TABLES)
def test_a_merged_cell_is_in_each_of_its_rows(name):
    assert text_of(TABLES[name], name).removeprefix("## Sheet\n\n") == MERGED


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("H<sub>2</sub>O at 10<sup>-6</sup>", "H₂O at 10⁻⁶"),
        ("2<sup>n+1</sup> on the 1<sup>st</sup>", "2^(n+1) on the 1st"),
        ('40<sup><a href="#n">1</a></sup>', "40[1](#n)"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "(1)/(2)"),
        ('Seats<input value="5"><input type="hidden" value="x">', "Seats 5"),
        (
            "<table><tr><td rowspan=2>Plan<td colspan=2>Price<tr><td>2024<td>2025<tr><td>Pro<td>40<td>45</table>",
            "| Plan | Price 2024 | Price 2025 |\n| --- | --- | --- |\n| Pro | 40 | 45 |",
        ),
    ],
)
def test_a_web_page_keeps_what_its_markup_means(html, expected):
    assert text_of(html, "a.html") == expected


def test_word_headings_have_the_numbers_that_their_styles_give_them():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:pStyle w:val="Heading{depth + 1}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for depth, (style, pattern) in enumerate([("decimal", "%1"), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")])
    )
    document = docx(
        "".join(paragraph("A", f'<w:pStyle w:val="Heading{level}"/>') for level in (1, 2, 1, 2, 3, 3)),
        styles='<w:style w:styleId="Heading1"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        + "".join(f'<w:style w:styleId="Heading{n}"><w:basedOn w:val="Heading1"/></w:style>' for n in (2, 3)),
        numbering=f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
    )
    assert text_of(document).split("\n\n") == ["# 1 A", "## 1.1 A", "# 2 A", "## 2.1 A", "### (i) A", "### (ii) A"]


def test_odt_headings_have_their_outline_numbers():
    levels = "".join(
        f'<text:outline-level-style text:level="{n}" style:num-format="1" text:display-levels="{n}"/>' for n in (1, 2)
    )
    headings = "".join(f'<text:h text:outline-level="{level}">A</text:h>' for level in (1, 1, 2))
    document = odt(headings, shared_styles=f'<text:outline-style style:name="Outline">{levels}</text:outline-style>')
    assert text_of(document).split("\n\n") == ["# 1 A", "# 2 A", "## 2.1 A"]


def test_a_word_equation_keeps_its_fractions_and_powers():
    one, ten, six = (f"<m:r><m:t>{text}</m:t></m:r>" for text in ("1", "10", "-6"))
    power = f"<m:sSup><m:e>{ten}</m:e><m:sup>{six}</m:sup></m:sSup>"
    equation = f'<m:oMath xmlns:m="urn:math"><m:f><m:num>{one}</m:num><m:den>{power}</m:den></m:f></m:oMath>'
    assert text_of(docx(f"<w:p>{equation}</w:p>")) == "(1/(10⁻⁶))"


def test_a_struck_out_price_in_word_is_marked():
    assert text_of(docx(f"<w:p>{word_run('50', '<w:strike/>')}{word_run('40')}</w:p>")) == "~~50~~40"


def test_a_chart_on_a_slide_is_a_table():
    def points(*values):
        return "".join(f'<pt idx="{at}"><v>{value}</v></pt>' for at, value in enumerate(values))

    values = f"<val><numCache><formatCode>0%</formatCode>{points(0.25, 0.5)}</numCache></val>"
    chart = f"<chartSpace><ser><tx>{points('Share')}</tx><cat>{points('May', 'June')}</cat>{values}</ser></chartSpace>"
    assert text_of(slide('<chart r:id="r0"/>', chart=chart)) == (
        "Chart\n\n| Category | Share |\n| --- | --- |\n| May | 25% |\n| June | 50% |"
    )


@pytest.mark.parametrize(
    ("written", "headers"),
    [
        ("a,b\n1,2\n\nc,d\n3,4", ["| a | b |", "| c | d |"]),
        ("a,b\n1,2\n\nCosts\n\nc,d\n3,4", ["| a | b |", "| c | d |"]),
        ("a,b,,c,d\n1,2,,3,4\n5,6,,,", ["| a | b |", "| c | d |"]),
        ("a,b\nx,2\n\ny,4\nz,5", ["| a | b |"]),
        ("a,b\n\nw,x\n\ny,z\ny,z", ["| a | b |"]),
        ("a,b,,c,d\n1,2,,3,4\n5,6,,7,8", ["| a | b | c | d |"]),
    ],
    ids=["stacked", "titled", "side-by-side", "empty-row", "spaced-text", "empty-column"],
)
def test_each_table_of_a_sheet_has_its_own_header(written, headers):
    lines = text_of(written, "a.csv").split("\n")
    assert [lines[at - 1] for at, line in enumerate(lines) if line.startswith("| ---")] == headers


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (0.07, "0%", "7%"),
        (-1234.5, '"$"#,##0.00_);("$"#,##0.00)', "-$1234.5"),
        (3, "#,##0.00\\ [$€-407]", "3 €"),
        (501, "00000", "00501"),
        (2500000, '0.0,,"M"', "2500000"),
        (2.345, "0", "2.345"),
    ],
)
def test_a_number_format_adds_its_unit_and_never_rounds(number, code, expected):
    assert with_unit(number, code) == expected


def test_a_workbook_applies_its_cells_formats():
    assert "| VAT | 19% |" in text_of(workbook([["Tax", "Rate"], ["VAT", ('s="1"', "<v>0.19</v>")]]))


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (workbook([["Total", ("", "<f>1+1</f>")]]), "no stored result"),
        (slide("<p:pic/>"), "Slide 1 is only a picture"),
        (slide('<chart r:id="r0"/>', chart="<chartSpace/>"), "A chart was not read"),
        (docx(paragraph("See") + "<w:p><w:r><w:object><w:OLEObject/></w:object></w:r></w:p>"), "embedded object"),
        (epub("<p>One</p>", None), "missing from the e-book"),
    ],
    ids=["formula", "picture", "chart", "object", "chapter"],
)
def test_a_part_that_cannot_be_read_is_named(data, warning):
    assert warning in " ".join(parsed(data).warnings)


def test_an_e_book_is_read_in_the_order_of_its_spine():
    assert text_of(epub("<h1>One</h1>", "<h1>Two</h1>")) == "# One\n\n# Two"


def test_an_e_book_with_drm_is_refused():
    lock = '<encryption><CipherReference URI="book/1.xhtml"/></encryption>'
    with pytest.raises(Unreadable, match="DRM"):
        parsed(epub("x", parts={"META-INF/encryption.xml": lock}))


def test_rtf_is_read_in_its_own_code_page():
    assert text_of(r"{\rtf1\ansi\ansicpg1251 \'f6\'e5\'ed\'e0}") == "цена"

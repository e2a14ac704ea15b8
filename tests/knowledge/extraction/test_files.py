import codecs

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.knowledge.extraction.files import extract
from chalicelib.knowledge.formats import child
from chalicelib.knowledge.formats.document import ParseRequest
from chalicelib.knowledge.formats.media_types import OLE_START
from chalicelib.knowledge.formats.reading import UNKNOWN_CHARACTERS, read
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.models import Models
from chalicelib.resources.scope import Scope
from tests.support.documents import PNG, SCAN, docx, package, paragraph, pdf, pptx, xlsx

PROSE = "Zoë a payé 5 € – “c’est très cher”\nà bientôt\n"
TABLE = "| name | city | price |\n| --- | --- | --- |\n| José | Köln, DE | 1,5 |\n| Zoë | A\\|B | 2 |"
SAVED_AS = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.fixture
def text_from(platform):
    """With no model configured."""
    return lambda data, name="file", content_type="": extract(
        ModelGate(Models(platform), Scope(platform, "default")), data, content_type, name
    )


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    ("media_type", "written", "expected"),
    [
        ("text/markdown", PROSE, PROSE),
        ("text/plain", "café", "café"),
        ("text/plain", "Dear José,\0 " + "thank you. " * 20, "Dear José, " + "thank you. " * 20),
        ("text/html", "<h1>Größe</h1>\n<p>£5</p>", "# Größe\n\n£5"),
        ("text/csv", 'name,city,price\nJosé,"Köln, DE","1,5"\nZoë,A|B,2\n', TABLE),
        ("text/csv", "name;city;price\nJosé;Köln, DE;1,5\nZoë;A|B;2\n", TABLE),
        ("text/csv", "sep=;\nname;city;price;\n\nJosé; Köln, DE ;1,5;\n;;;\nZoë;A|B;2;", TABLE),
        ("text/csv", "Sales, May\nname\tcity\tprice\nJosé\tKöln, DE\t1,5\nZoë\tA|B\t2\n", f"Sales, May\n\n{TABLE}"),
    ],
    ids=["markdown", "word", "stray-nul", "html", "commas", "semicolons", "untidy", "titled"],
)
def test_text_as_people_save_it_reads_the_same_as_clean(save, media_type, written, expected):
    assert read(save(written), ParseRequest(media_type)).pages == [expected]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_text_is_never_taken_for_another_encoding(text, encoding):
    assert read(text.encode(encoding), ParseRequest("text/plain")).pages == [text]


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r"])
def test_another_code_page_is_detected(encoding):
    text = "товар,цена\nлампа,120\nчайник,85\n"
    assert read(text.encode(encoding), ParseRequest("text/plain")).pages == [text]


@pytest.mark.parametrize("rows", ["Tea,£3\nCake,£4\n", "Muñoz,2\nPeña,3\n"])
def test_a_western_table_is_not_taken_for_another_code_page(rows):
    text = "item,value\n" + rows * 8
    assert read(text.encode("cp1252"), ParseRequest("text/plain")).pages == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Le café coûte 5 €, déjà payé.", "cp1252"),
        ("imię,miasto\nŁukasz,Łódź\nMałgorzata,Gdańsk\n", "cp1250"),
        ("jméno;město\nJiří;Plzeň\nTomáš;České Budějovice\n", "cp1250"),
        ("Pinigai grąžinami per penkias dienas nuo užsakymo.", "cp1257"),
        ("การคืนเงินใช้เวลาห้าวัน", "cp874"),
    ],
)
def test_a_few_words_are_enough_to_tell_their_code_page(text, encoding):
    assert read(text.encode(encoding), ParseRequest("text/plain")).pages == [text]


async def test_bytes_that_do_not_fit_the_charset_are_reported(text_from):
    found = await text_from(b"caf\xe9 au lait", "a.txt", "text/plain; charset=utf-8")
    assert (found.text, found.error) == ("caf\ufffd au lait", UNKNOWN_CHARACTERS)


async def test_a_pdf_says_where_each_page_starts(text_from):
    found = await text_from(pdf("First page", "", "Third page"))
    assert (found.text, found.page_offsets, found.error) == ("First page\n\n\n\nThird page", [0, 12, 14], None)


async def test_a_word_document_keeps_its_structure_and_drops_tracked_deletions(text_from):
    def item(text, depth):
        return paragraph(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr>')

    def row(*cells):
        return f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in cells)}</w:tr>"

    edited = (
        "<w:p><w:moveFrom><w:r><w:t>old</w:t></w:r></w:moveFrom><w:ins><w:r><w:t>See </w:t></w:r></w:ins>"
        '<w:hyperlink r:id="r0"><w:r><w:t>this</w:t></w:r></w:hyperlink>'
        '<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    )
    document = docx(
        paragraph("Plan", '<w:pStyle w:val="berschrift2"/>')
        + edited
        + item("one", 0)
        + item("inner", 1)
        + item("two", 0)
        + f"<w:tbl>{row('a', 'b')}{row('1', '2')}</w:tbl>",
        styles='<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>',
        numbering='<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>'
        '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
        footnotes=f'<w:footnote w:id="2">{paragraph("A note.")}</w:footnote>',
    )
    assert (await text_from(document)).text.split("\n\n") == [
        *("## Plan", "See [this](https://example.com/)[^2]", "1. one", "    - inner", "2. two"),
        *("| a | b |\n| --- | --- |\n| 1 | 2 |", "[^2]: A note."),
    ]


async def test_slides_come_in_the_order_of_the_show_with_their_notes(text_from):
    found = await text_from(pptx(("Hello", "Why", "Smile"), ("End", "Thanks", "")))
    assert found.text == "## Hello\n\nWhy\n\nNotes: Smile\n\n## End\n\nThanks"
    assert found.page_offsets == [0, found.text.index("## End")]


async def test_a_workbook_shows_numbers_as_a_spreadsheet_does(text_from):
    found = await text_from(xlsx("May", {"A1": "count", "B1": "share", "A2": 42, "B2": 0.1 + 0.2}))
    assert found.text == "## May\n\n| count | share |\n| --- | --- |\n| 42 | 0.3 |"


async def test_a_web_page_loses_its_scripts_and_embedded_images(text_from):
    page = (
        b'<!DOCTYPE html><style>p{}</style><script>x()</script><p>a_b <img alt="logo" src="data:image/png;base64,AA">'
    )
    assert (await text_from(page)).text == "a_b logo"


async def test_a_fetched_pages_links_become_absolute(platform):
    page = b'<base href="/docs/"><a href="../x">x</a> <a href="http://[">y</a> a[i](z)'
    found = await extract(
        ModelGate(Models(platform), Scope(platform, "default")),
        page,
        "text/html",
        "page",
        base_url="https://example.com/a/b",
    )
    assert found.text == "[x](https://example.com/x) [y](http://[) a[i](z)"


@pytest.mark.parametrize("content_type", ["", "application/octet-stream", "text/plain", "application/vnd.ms-excel"])
async def test_a_vague_or_wrong_content_type_does_not_matter(text_from, content_type):
    assert (await text_from(b"a;b\n", "T.CSV", content_type)).text == "| a | b |\n| --- | --- |"
    assert (await text_from(pdf("Hello"), "download", content_type)).text == "Hello"


@pytest.mark.parametrize(
    ("data", "name", "reason"),
    [
        (b"", "a.txt", "empty"),
        (b" \n", "a.txt", "holds no text"),
        (bytes(range(32)) * 3, "a.dat", "no text that can be read"),
        (bytes(range(256)), "a.bin", "no text that can be read"),
        (pdf("Hello")[:60], "a.pdf", "damaged"),
        (b"Not found", "a.pdf", "damaged"),
        (b"Not found", "a.docx", "damaged"),
        (b"Not found", "a.eml", "damaged"),
        (b"Not found", "a.png", "damaged"),
        (pdf("Hello", encrypted=True), "a.pdf", "encrypted"),
        (OLE_START + "EncryptedPackage".encode("utf-16-le"), "a.xlsx", "encrypted"),
        (docx(paragraph("Hello"))[:200], "a.docx", "damaged"),
        (docx(paragraph("&a;"), prolog='<!DOCTYPE d [<!ENTITY a "aaaa">]>'), "a.docx", "EntitiesForbidden"),
        (package({"a.txt": "a"}), "a.zip", "archive"),
        (b"<div>" * 5000, "a.html", "deeply nested"),
        (xlsx("Corners", {"A1": 1, "CA1048576": 2}), "a.xlsx", "memory"),
        (PNG, "a.png", "SKERRY_VISION_MODEL"),
        (pdf(SCAN), "a.pdf", "0 of 1 scanned pages were read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_with_no_text_says_why(text_from, data, name, reason):
    found = await text_from(data, name)
    assert found.text == "" and reason in found.error


async def test_a_reader_that_takes_too_long_is_ended(text_from, monkeypatch):
    monkeypatch.setattr(child, "SECONDS", 0.001)
    assert "took longer than the limit" in (await text_from(b"<p>a</p>" * 500_000, "a.html")).error
    children = [process for process in psutil.Process().children() if process.is_running()]
    assert not [process for process in children if child.__name__ in process.cmdline()]

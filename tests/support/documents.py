"""Small documents of each format, built from their specifications."""

import base64
import io
import zipfile

from tests.support.server import ok

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
SCAN = object()
"""A PDF page that is one image."""

_OFFICE = "http://schemas.openxmlformats.org"
_R = f"{_OFFICE}/officeDocument/2006/relationships"
_W = f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:r="{_R}"'
_P = f'xmlns:p="{_OFFICE}/presentationml/2006/main" xmlns:a="{_OFFICE}/drawingml/2006/main" xmlns:r="{_R}"'
_X = f'xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:r="{_R}"'


def data_url(data, content_type=""):
    return f"data:{content_type};base64,{base64.b64encode(data).decode()}"


def new_thread(client):
    return ok(client.api.post("/threads", json={}), 201)["thread"]["id"]


def post_file(client, data, name="notes.txt", **fields):
    body = {"type": "user_upload", "fileName": name, "dataUrl": data_url(data)} | fields
    return client.api.post("/attachments", json=body if "threadId" in body else body | {"threadId": new_thread(client)})


def attach(client, data, name="notes.txt", **fields):
    """Uploads a file, and returns it with its extracted text."""
    created = ok(post_file(client, data, name, **fields), 201)["attachment"]
    return ok(client.api.get(f"/attachments/{created['id']}"))["attachment"]


def pdf(*pages, encrypted=False):
    picture = "200 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 40> EI"
    drawn = (picture if page is SCAN else f"BT /F1 9 Tf 10 50 Td ({page}) Tj ET" for page in pages)
    return drawn_pdf(*drawn, size="200 100", encrypted=encrypted)


def drawn_pdf(*pages, size="800 800", fields=(), glyphs=None, encrypted=False):
    """Each page is its drawing commands. The font F2 is bold, and `glyphs` gives letters of F1 other meanings."""

    def stream(content):
        return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"

    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    after = 4 + 2 * len(pages)
    widgets = " ".join(f"{after + index} 0 R" for index in range(len(fields)))
    meanings = f"/ToUnicode {after + len(fields)} 0 R" if glyphs else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {f'/AcroForm << /Fields [{widgets}] >>' if fields else ''} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {meanings} >>",
    ]
    fonts = "/F1 3 0 R /F2 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica-Bold >>"
    for page in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size}] /Resources << /Font << {fonts} >> >> "
            f"/Annots [{widgets}] /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(stream(page))
    objects += [f"<< /Type /Annot /Subtype /Widget {field} >>" for field in fields]
    if glyphs:
        pairs = " ".join(f"<{ord(code):02x}> <{text.encode('utf-16-be').hex()}>" for code, text in glyphs.items())
        objects.append(stream(f"{len(glyphs)} beginbfchar {pairs} endbfchar"))
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>" if encrypted else ""
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R {lock} >>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def package(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _relations(*targets):
    """Each is a kind and a target. Their ids are r0, r1 and so on."""
    listed = "".join(
        f'<Relationship Id="r{index}" Type="{_R}/{kind}" Target="{target}" '
        f'TargetMode="{"External" if kind == "hyperlink" else "Internal"}"/>'
        for index, (kind, target) in enumerate(targets)
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{listed}</Relationships>'


def _office(main, content, targets, parts):
    folder, name = main.split("/")
    head = {"[Content_Types].xml": "<Types/>", "_rels/.rels": _relations(("officeDocument", main)), main: content}
    return package(head | {f"{folder}/_rels/{name}.rels": _relations(*targets)} | parts)


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, prolog="", **parts):
    """Its link r0 leads to example.com. `parts` are such as `styles` and `footnotes`."""
    return _office(
        "word/document.xml",
        f"{prolog}<w:document {_W}><w:body>{body}</w:body></w:document>",
        [("hyperlink", "https://example.com/"), *((kind, f"{kind}.xml") for kind in parts)],
        {f"word/{kind}.xml": f"<w:{kind} {_W}>{content}</w:{kind}>" for kind, content in parts.items()},
    )


def pptx(*slides):
    """Each slide is a title, a body and notes. The parts are numbered against the order of the show."""

    def shape(role, text):
        placeholder = f'<p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>'
        return f"<p:sp>{placeholder}<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"

    parts, numbers = {}, range(len(slides), 0, -1)
    for number, (title, body, notes) in zip(numbers, slides, strict=True):
        parts[f"ppt/slides/slide{number}.xml"] = f"<p:sld {_P}>{shape('title', title)}{shape('body', body)}</p:sld>"
        parts[f"ppt/slides/_rels/slide{number}.xml.rels"] = _relations(("notesSlide", f"../notes/{number}.xml"))
        parts[f"ppt/notes/{number}.xml"] = f"<p:notes {_P}>{shape('body', notes)}{shape('sldNum', number)}</p:notes>"
    listed = "".join(f'<p:sldId id="{256 + index}" r:id="r{index}"/>' for index in range(len(slides)))
    content = f"<p:presentation {_P}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>"
    return _office("ppt/presentation.xml", content, [("slide", f"slides/slide{n}.xml") for n in numbers], parts)


def xlsx(name, cells):
    """One sheet, from cells such as {"A1": "x", "B2": 3}."""

    def row(place, value):
        held = f't="inlineStr"><is><t>{value}</t></is>' if isinstance(value, str) else f"><v>{value}</v>"
        return f'<row><c r="{place}" {held}</c></row>'

    sheet = f"<worksheet {_X}><sheetData>{''.join(row(*cell) for cell in cells.items())}</sheetData></worksheet>"
    book = f'<workbook {_X}><sheets><sheet name="{name}" sheetId="1" r:id="r0"/></sheets></workbook>'
    return _office("xl/workbook.xml", book, [("worksheet", "worksheets/s.xml")], {"xl/worksheets/s.xml": sheet})


def slide(shapes, chart=""):
    """One slide. Its relation r0 leads to `chart`."""
    content = f'<p:presentation {_P}><p:sldIdLst><p:sldId id="256" r:id="r0"/></p:sldIdLst></p:presentation>'
    parts = {"ppt/s.xml": f"<p:sld {_P}>{shapes}</p:sld>", "ppt/_rels/s.xml.rels": _relations(("chart", "c.xml"))}
    return _office("ppt/presentation.xml", content, [("slide", "s.xml")], parts | {"ppt/c.xml": chart})


def workbook(rows, merged=None):
    """One sheet. A cell is a number, a text, rich text's XML, or its attributes and XML. Style 1 is a percentage."""

    def cell(place, value):
        if isinstance(value, str):
            value = 't="inlineStr"', f"<is>{value if value.startswith('<') else f'<t>{value}</t>'}</is>"
        attributes, held = value if isinstance(value, tuple) else ("", f"<v>{value}</v>")
        return "" if value is None else f'<c r="{place}" {attributes}>{held}</c>'

    lines = ("".join(cell(f"{chr(65 + x)}{y}", value) for x, value in enumerate(row)) for y, row in enumerate(rows, 1))
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
    parts = {
        "xl/worksheets/s.xml": f"<worksheet {_X}><sheetData><row>{'</row><row>'.join(lines)}</row></sheetData>"
        f"{merges}</worksheet>",
        "xl/styles.xml": f'<styleSheet {_X}><cellXfs><xf numFmtId="0"/><xf numFmtId="9"/></cellXfs></styleSheet>',
    }
    book = f'<workbook {_X}><sheets><sheet name="Sheet" sheetId="1" r:id="r0"/></sheets></workbook>'
    return _office("xl/workbook.xml", book, [("worksheet", "worksheets/s.xml"), ("styles", "styles.xml")], parts)


def odt(body, styles="", shared_styles=""):
    names = ("office", "text", "table", "style")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    return package(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"<office:document-content {spaces}><office:automatic-styles>{styles}"
            f"</office:automatic-styles><office:body><office:text>{body}</office:text></office:body>"
            "</office:document-content>",
            "styles.xml": f"<office:document-styles {spaces}><office:styles>{shared_styles}</office:styles>"
            "</office:document-styles>",
        }
    )


def epub(*chapters, css="", parts=None):
    """The chapters' files are numbered against the reading order. A chapter that is None has no file."""
    numbered = list(zip(range(len(chapters), 0, -1), chapters, strict=True))
    items = "".join(f'<item id="c{number}" href="{number}.xhtml"/>' for number, _ in reversed(numbered))
    spine = "".join(f'<itemref idref="c{number}"/>' for number, _ in numbered)
    head = {
        "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
        "book/a.opf": f'<package><manifest>{items}<item href="a.css"/></manifest><spine>{spine}</spine></package>',
        "book/a.css": css,
    }
    page = "<html><head><title>Book</title></head><body>{}</body></html>"
    return package(head | {f"book/{n}.xhtml": page.format(body) for n, body in numbered if body} | (parts or {}))

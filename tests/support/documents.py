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
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    picture = "200 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 40> EI"
    for page in pages:
        drawn = picture if page is SCAN else f"BT /F1 9 Tf 10 50 Td ({page}) Tj ET"
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 100] /Resources << /Font << /F1 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream")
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

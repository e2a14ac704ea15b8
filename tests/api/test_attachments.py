import base64

import pytest

from tests.support.documents import PNG, SCAN, attach, data_url, epub, new_thread, odt, package, pdf, post_file
from tests.support.server import ok


def test_a_file_is_stored_listed_renamed_downloaded_and_deleted(skerry):
    data, thread_id = pdf("One", "Two"), new_thread(skerry)
    file = attach(skerry, data, "report.pdf", threadId=thread_id, contentType="application/pdf", description="Q3")
    other, path = attach(skerry, b"x"), f"/attachments/{file['id']}"
    expected = {"size": len(data), "hasContent": True, "extractedContent": "One\n\nTwo", "pageCount": 2}
    assert expected.items() <= file.items() and "dataUrl" not in file

    listed = {name: value for name, value in file.items() if name != "extractedContent"}
    assert ok(skerry.api.get(f"/threads/{thread_id}/attachments"))["attachments"] == [listed]
    assert [found["id"] for found in ok(skerry.api.get("/attachments"))["attachments"]] == [file["id"], other["id"]]

    changed = ok(skerry.api.patch(path, json={"fileName": "new.pdf", "size": 1}))["attachment"]
    assert (changed["fileName"], changed["description"], changed["size"]) == ("new.pdf", "Q3", len(data))
    assert sum(changed["vectorClock"].values()) == 2
    content = skerry.api.get(f"{path}/content")
    assert (content.content, content.headers["content-type"]) == (data, "application/pdf")
    assert content.headers["content-disposition"] == 'attachment; filename="new.pdf"'

    stranger = skerry.new_profile()
    assert [stranger.api.get(hidden).status_code for hidden in (path, f"{path}/content")] == [404, 404]
    ok(skerry.api.delete(path), 204)
    ok(skerry.api.get(f"{path}/content"), 404)
    assert ok(skerry.api.get(f"/threads/{thread_id}/attachments"))["attachments"] == []


def test_a_download_cannot_run_as_a_page_and_its_name_stays_text(embedded):
    file = attach(embedded, b"<script>alert(1)</script>", 'é"\r\nX-Extra: 1/a.html')
    headers = embedded.api.get(f"/attachments/{file['id']}/content").headers
    assert headers["content-type"] == "text/html" and "x-extra" not in headers
    assert headers["content-disposition"] == (
        "attachment; filename=\"____X-Extra: 1_a.html\"; filename*=UTF-8''%C3%A9%22%0D%0AX-Extra%3A%201%2Fa.html"
    )
    assert "sandbox" in headers["content-security-policy"] and headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize(
    "url",
    [
        "data:text/plain;charset=utf-8;base64," + base64.encodebytes(b"a?>~" * 40).decode(),
        "data:;base64," + base64.urlsafe_b64encode(b"a?>~" * 40).decode().rstrip("="),
        "data:," + "a%3F%3E~" * 40,
    ],
    ids=["wrapped", "url-safe", "percent"],
)
def test_data_urls_are_read_as_tools_write_them(embedded, url):
    assert attach(embedded, b"", dataUrl=url)["extractedContent"] == "a?>~" * 40


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"dataUrl": "SGk="}, 400, "must be a data URL"),
        ({"dataUrl": "data:text/plain;base64,@@@@"}, 400, "not valid base64"),
        ({"dataUrl": None}, 400, "dataUrl or uploadId"),
        ({"dataUrl": data_url(b"x", "text/plain\r\nX: y")}, 400, "media type"),
        ({"contentType": "text/plain\r\nX: y"}, 400, "contentType"),
        ({"fileName": ""}, 400, "fileName"),
        ({"threadId": "ghost"}, 404, "thread"),
    ],
)
def test_a_bad_request_is_named_and_stores_nothing(embedded, fields, status, cause):
    assert cause in ok(post_file(embedded, b"x", **fields), status)["error"]
    assert ok(embedded.api.get("/attachments"))["attachments"] == []


def test_an_encrypted_file_is_kept_and_says_why_it_has_no_text(embedded):
    data = pdf("Secret", encrypted=True)
    file = attach(embedded, data, "locked.pdf")
    assert "encrypted" in file["extractionError"] and "extractedContent" not in file
    assert embedded.api.get(f"/attachments/{file['id']}/content").content == data


def test_a_document_that_unpacks_past_the_limit_is_refused(embedded):
    bomb = package({"word/document.xml": bytes(201 * 2**20)})
    assert "200 MB" in ok(post_file(embedded, bomb, "big.docx"), 413)["error"]


def test_images_and_scanned_pages_are_read_by_a_vision_model_and_counted(embedded, model):
    image = attach(embedded, PNG, "photo", contentType="application/octet-stream")
    assert image["contentType"] == "image/png" and image["extractedContent"].startswith("echo: Transcribe")
    once = ok(embedded.api.get("/usage"))["total"]["totalTokens"]
    scan = attach(embedded, pdf("Typed", SCAN, SCAN), "scan.pdf")
    assert scan["extractedContent"].split("\n\n") == ["Typed", *[image["extractedContent"]] * 2]
    assert model.requests("Transcribe")[-1].messages[-1].media == ["image/png"]
    assert ok(embedded.api.get("/usage"))["total"]["totalTokens"] == 3 * once > 0


def test_erasing_a_thread_leaves_nothing_of_its_files(own_server, marker):
    server = own_server()
    gone, kept = attach(server, marker.encode()), attach(server, b"kept")
    server.ask("Read it", threadId=gone["threadId"], input={"attachments": [gone["id"], kept["id"]]})
    ok(server.api.delete(f"/threads/{gone['threadId']}"), 204)
    ok(server.api.get(f"/attachments/{gone['id']}"))
    ok(server.api.post("/threads/trash/empty"))
    assert [file["id"] for file in ok(server.api.get("/attachments"))["attachments"]] == [kept["id"]]
    assert {blob.read_bytes() for blob in (server.data_dir / "blobs").iterdir()} == {b"kept"}


def test_a_declared_charset_wins(embedded):
    url = data_url("Да".encode("iso8859-5"), "text/plain;charset=iso-8859-5")
    assert attach(embedded, b"", dataUrl=url)["extractedContent"] == "Да"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.eml", b"Content-Transfer-Encoding: base64\n\nY2Fmw6k="),
        ("a.rtf", rb"{\rtf1\ansi caf\'e9}"),
        ("a.odt", odt("<text:p>café</text:p>")),
        ("a.epub", epub("<p>café</p>")),
    ],
    ids=["eml", "rtf", "odt", "epub"],
)
def test_mail_rich_text_and_e_books_are_read_as_attachments(embedded, name, data):
    assert attach(embedded, data, name)["extractedContent"] == "café"

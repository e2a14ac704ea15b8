from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.documents import pdf
from tests.support.knowledge import (
    add,
    add_all,
    documents,
    found,
    new_base,
    post,
    search,
    upload_of,
    wait_until_indexed,
)
from tests.support.server import eventually, ok


def test_a_document_is_found_until_it_is_deleted(skerry):
    base = new_base(skerry, "Policies")
    assert [one["name"] for one in ok(skerry.api.get("/knowledge/bases"))["bases"]] == ["Policies"]
    assert search(skerry, base, "anything") == {"documents": [], "retrieval": "lexical"}
    refunds = add(skerry, base, "a.md", "Refunds take five days.", sourceUrl="https://example.com/refunds")
    add(skerry, base, "b.md", "Parcels ship on Mondays. No refund is given for postage, which is paid to the carrier.")
    assert (refunds["status"], refunds["contentType"], refunds["size"]) == ("ready", "text/markdown", 23)

    best, other = search(skerry, base, "how long does a refund take?")["documents"]
    assert (best["id"], best["sourceUrl"]) == (refunds["id"], "https://example.com/refunds")
    assert best["passages"] == [{"text": "Refunds take five days.", "offset": 0}]
    assert best["score"] > other["score"] > 0
    assert found(skerry, base, "refund", limit=1) == ["a.md"]

    ok(skerry.api.delete(f"/knowledge/bases/{base}/documents/{refunds['id']}"), 204)
    assert found(skerry, base, "refund") == ["b.md"]
    ok(skerry.api.delete(f"/knowledge/bases/{base}"), 204)
    ok(skerry.api.post(f"/knowledge/bases/{base}/search", json={"query": "refund"}), 404)
    ok(skerry.api.get(f"/knowledge/bases/{base}/documents"), 404)
    ok(post(skerry, base, upload_of("c.md", "late")), 404)


def test_concurrent_uploads_are_all_indexed_and_one_external_id_is_one_document(skerry):
    base = new_base(skerry)
    uploads = [upload_of(f"{number}.txt", f"shared word{number}") for number in range(8)]
    uploads += [upload_of("same.txt", f"shared version{number}", externalId="same") for number in range(4)]
    with ThreadPoolExecutor(12) as pool:
        assert {reply.status_code for reply in pool.map(lambda one: post(skerry, base, one), uploads)} == {201}
    wait_until_indexed(skerry, base)
    assert sorted(found(skerry, base, "shared", limit=20)) == [*(f"{number}.txt" for number in range(8)), "same.txt"]


def test_a_repeated_external_id_replaces_the_document_even_within_one_upload(embedded):
    base = new_base(embedded)
    first = add(embedded, base, "v1.txt", "walrus", externalId="page")
    newer = [upload_of(name, text, externalId="page") for name, text in [("v2.txt", "otter"), ("v3.txt", "heron")]]
    ok(post(embedded, base, {"documents": newer}), 201)
    wait_until_indexed(embedded, base)
    assert found(embedded, base, "walrus otter") == []
    assert [(one["id"], one["fileName"]) for one in documents(embedded, base)] == [(first["id"], "v3.txt")]
    assert found(embedded, base, "heron") == ["v3.txt"]


def test_a_passage_names_its_page(embedded):
    base = new_base(embedded)
    add(embedded, base, "guide.pdf", pdf("Welcome aboard", "The lifeboats are aft"))
    [passage] = search(embedded, base, "lifeboat")["documents"][0]["passages"]
    assert (passage["text"], passage["page"]) == ("The lifeboats are aft", 2)


def test_an_unreadable_file_fails_with_its_reason_and_is_no_hit(embedded):
    base = new_base(embedded)
    document = add(embedded, base, "blank.txt", "", description="The tide tables")
    assert (document["status"], document["error"]) == ("failed", "The file is empty.")
    assert found(embedded, base, "blank tides") == []
    refusal = ok(embedded.api.get(f"/knowledge/bases/{base}/documents/{document['id']}/text"), 409)
    assert "The file is empty." in refusal["error"]


def test_a_documents_text_is_read_a_window_at_a_time(embedded):
    base = new_base(embedded)
    path = f"/knowledge/bases/{base}/documents/{add(embedded, base, 'a.txt', 'The café opens at nine.')['id']}/text"
    assert ok(embedded.api.get(path))["content"] == "The café opens at nine."
    part = ok(embedded.api.get(path, params={"offset": 4, "length": 4}))
    assert part == {"content": "café", "offset": 4, "length": 4, "totalLength": 23}


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ({"year": "2024"}, ["b.txt"]),
        ({"year": ["2024", "2025"]}, ["b.txt", "c.txt"]),
        ({"year": "2025", "kind": "faq"}, ["c.txt"]),
        ({"year": "2024", "kind": "faq"}, []),
    ],
)
def test_a_filter_applies_before_the_limit(embedded, wanted, names):
    base = new_base(embedded)
    uploads = [upload_of(f"a{number}.txt", "refund refund refund") for number in range(3)]
    uploads.append(upload_of("b.txt", "A refund takes a week.", metadata={"year": "2024"}))
    uploads.append(upload_of("c.txt", "A refund takes a day.", metadata={"year": "2025", "kind": "faq"}))
    ok(post(embedded, base, {"documents": uploads}), 201)
    wait_until_indexed(embedded, base)
    assert sorted(found(embedded, base, "refund", filter=wanted, limit=2)) == names


def test_search_reads_accents_and_scripts_with_no_spaces(embedded):
    cases = {
        "cafe creme": "Un café crème, s'il vous plaît.",
        "MÜLLER straße": "Muller wohnt in der STRASSE.",
        "lodz": "Łódź leży w Polsce.",
        "退款": "我们的退款政策很简单。",
        "猫": "这只猫很可爱。",
        "タワー": "東京タワーは高いです。",
        "คืนเงิน": "นโยบายการคืนเงินของเรา",
        "환불": "환불은 닷새 걸립니다.",
        "वापसी": "धन वापसी की नीति",
        "مرحبا": "مَرْحَبًا بكم",
        "iphone": "新しいiPhoneが出た",
    }
    base = new_base(embedded)
    add_all(embedded, base, {f"{number}.txt": text for number, text in enumerate(cases.values())})
    for number, query in enumerate(cases):
        assert found(embedded, base, query) == [f"{number}.txt"], query


def test_a_presigned_upload_is_used_once(embedded):
    base, upload = new_base(embedded), ok(embedded.api.post("/uploads", json={"size": 6}), 201)["upload"]
    httpx2.put(upload["url"], content=b"puffin", trust_env=False).raise_for_status()
    body = {"fileName": "bird.txt", "uploadId": upload["uploadId"]}
    ok(post(embedded, base, body), 201)
    ok(post(embedded, base, body), 404)
    wait_until_indexed(embedded, base)
    assert found(embedded, base, "puffin") == ["bird.txt"]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"dataUrl": "data:,x"}, "fileName"),
        ({"fileName": "a", "dataUrl": "x"}, "dataUrl"),
        (upload_of("a", "x", sourceUrl="javascript:alert(1)"), "sourceUrl"),
        ({"documents": []}, "documents"),
        ({"documents": [upload_of("a", "x"), {"fileName": "b", "dataUrl": "data:;base64,*"}]}, "documents.1.dataUrl"),
    ],
)
def test_a_bad_upload_names_its_field_and_adds_nothing(embedded, body, path):
    base = new_base(embedded)
    assert ok(post(embedded, base, body), 400)["details"][0]["path"] == path
    assert documents(embedded, base) == []


def test_a_search_needs_a_query_and_a_base_of_this_profile(embedded):
    base = new_base(embedded)
    add(embedded, base, "a.txt", "to be or not to be")
    ok(embedded.api.post(f"/knowledge/bases/{base}/search", json={"query": " "}), 400)
    assert found(embedded, base, "?!") == []
    assert found(embedded, base, "to be") == ["a.txt"]
    stranger = embedded.new_profile()
    ok(stranger.api.post(f"/knowledge/bases/{base}/search", json={"query": "be"}), 404)
    stranger.disconnect()


def test_a_row_far_down_a_csv_file_comes_with_its_column_names(embedded):
    base = new_base(embedded)
    add(embedded, base, "stock.csv", "Part,Shelf\n" + "".join(f"P-{number},row {number}\n" for number in range(200)))
    [hit] = search(embedded, base, "P150")["documents"]
    passage = hit["passages"][0]
    assert passage["text"].startswith("| Part | Shelf |\n| --- | --- |\n| P-")
    assert "| P-150 | row 150 |" in passage["text"]
    path = f"/knowledge/bases/{base}/documents/{hit['id']}/text"
    stored = ok(embedded.api.get(path, params={"offset": passage["offset"]}))["content"]
    assert stored.startswith(passage["text"][passage["contextLength"] :])


def test_a_base_with_a_model_of_its_own_says_how_it_is_indexed(embedded):
    base, model = new_base(embedded, language="es-MX"), "openai-compatible/scripted-embedding"
    add(embedded, base, "a.txt", "Las devoluciones tardan cinco días.")
    ok(embedded.api.patch(f"/knowledge/bases/{base}", json={"embeddings": model}))
    eventually(lambda: search(embedded, base, "devolución")["retrieval"] == "hybrid")
    shown = ok(embedded.api.get(f"/knowledge/bases/{base}"))["base"]
    assert (shown["language"], shown["embeddings"]) == ("es-MX", model)
    assert shown["index"] == {"passages": 1, "languages": {"es": 1}, "model": model, "outdatedPassages": 0}


@pytest.mark.parametrize(
    ("name", "value"),
    [("language", "Spanish"), ("embeddings", "bert"), ("embeddings", "builtin"), ("embeddings", "anthropic/claude")],
)
def test_a_wrong_language_or_model_is_refused_by_name(embedded, name, value):
    created = embedded.api.post("/knowledge/bases", json={"name": "Docs", name: value})
    changed = embedded.api.patch(f"/knowledge/bases/{new_base(embedded)}", json={name: value})
    assert [ok(reply, 400)["details"][0]["path"] for reply in (created, changed)] == [name, name]

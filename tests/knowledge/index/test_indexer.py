import asyncio
from contextlib import suppress
from itertools import count

import pytest

from chalicelib.knowledge.documents import NewDocument, add_documents, delete_base, delete_document
from chalicelib.knowledge.index import indexer
from chalicelib.knowledge.index.passages import Outline
from chalicelib.platform.errors import Invalid
from chalicelib.workers.queue import deliver

LONG = " ".join(f"Sentence number{number} is here." for number in range(400))


async def test_name_and_description_match_before_indexing_and_the_text_after(library):
    await library.upload({"RefundPolicy2024.txt": "walrus"}, description="Money back")
    for query in ("policy", "refu", "2024", "money", "refundpolicy2024.txt"):
        assert await library.found(query) == ["RefundPolicy2024.txt"]
    assert await library.found("walrus") == []
    await library.work()
    assert await library.found("walrus") == await library.found("policy") == ["RefundPolicy2024.txt"]


async def test_documents_are_read_and_embedded_once_and_merging_changes_no_score(library):
    texts = {f"{number}.txt": f"common word{number} " + "filler " * number for number in range(21)}
    for name, text in texts.items():
        await library.add({name: text})
    assert len(library.model.embedded) == len(texts)
    assert len(library.stores.read) == len(set(library.stores.read))
    assert sorted(info.passages for info in await library.segments()) == [1, 4, 16]
    assert len(library.stores.blobs) == len(texts) + 3

    one_by_one = [(hit.file_name, hit.score) for hit in (await library.search("common word7")).documents]
    await library.new_base()
    await library.add(texts)
    library.new_process()
    assert [(hit.file_name, hit.score) for hit in (await library.search("common word7")).documents] == one_by_one


async def test_deleting_erases_a_documents_text_and_then_everything_of_the_base(library):
    secret, _ = await library.add({"a.txt": "walrus", "b.txt": "otter"})
    await library.add({"c.txt": "heron"}, externalId="c")
    await delete_document(library.store, secret.id, None)
    assert await library.found("walrus") == []
    await library.work()
    assert not library.holds("walrus") and await library.found("otter") == ["b.txt"]

    await library.upload({"never indexed.txt": "puffin"})
    await delete_base(library.store, None)
    await library.work()
    assert library.stores.blobs == {}
    for name in ("index", "documents", "documents#tombstones", "external", "lease"):
        assert await library.platform.table.query(library.store.partition(name)) == []


async def test_a_document_deleted_while_it_is_being_embedded_never_appears(library):
    doomed, _ = await library.upload({"a.txt": "walrus", "b.txt": "otter"})
    embed = library.model.embed

    async def delete_meanwhile(texts):
        library.model.embed = embed
        await delete_document(library.store, doomed.id, None)
        await library.upload({"c.txt": "heron"})
        await library.work()  # these jobs meet the lease, and end
        return await embed(texts)

    library.model.embed = delete_meanwhile
    await library.work()
    assert [(one.file_name, one.status) for one in await library.documents()] == [
        ("b.txt", "ready"),
        ("c.txt", "ready"),
    ]
    assert not library.holds("walrus")


async def test_a_crash_at_any_write_loses_nothing_and_leaves_nothing_behind(library, monkeypatch):
    monkeypatch.setattr(indexer, "ROUND_PASSAGES", 1)
    text = LONG[:3000]
    for writes in count():
        await library.new_base()
        library.stores.blobs.clear()
        await library.add({"old.txt": "walrus"}, externalId="page")
        library.stores.writes_left, crashed = writes, True
        with suppress(library.Crash):
            await library.add({"new.txt": text}, externalId="page")
            crashed = False
        await library.recover()

        [document], segments = await library.documents(), await library.segments()
        kept = text if document.file_name == "new.txt" else "walrus"
        assert document.status == "ready"
        assert sum(info.passages for info in segments) == len(list(Outline(kept).passages()))
        assert await library.found("walrus number3") == [document.file_name]
        in_use = {library.store.segment_blob(info.id) for info in segments}
        spare = library.stores.blobs.keys() - in_use - {library.store.file_blob(document.revision)}
        assert spare == {library.store.text_blob(document.revision)}
        if not crashed:
            break
    assert writes > 20


async def test_near_its_deadline_the_indexer_hands_over_and_repeats_nothing(library, monkeypatch):
    monkeypatch.setattr(indexer, "ROUND_PASSAGES", 2)
    await library.upload({"long.txt": LONG})
    invocations = 0
    while library.platform.queue.bodies:
        library.new_process()
        await deliver(library.runtime, library.platform.queue.take(deadline=asyncio.get_running_loop().time() + 1))
        invocations += 1
    assert invocations > 5
    assert library.model.embedded == [span.text for span in Outline(LONG).passages()]
    assert [one.status for one in await library.documents()] == ["ready"]


async def test_a_file_that_keeps_killing_the_worker_fails_alone(library, monkeypatch):
    extract = indexer.extract

    async def deadly(models, data, *arguments, **options):
        if data == b"poison":
            raise library.Crash
        return await extract(models, data, *arguments, **options)

    monkeypatch.setattr(indexer, "extract", deadly)
    await library.upload({"a.txt": "fine", "b.txt": "poison", "c.txt": "fine"})
    for _ in range(indexer.MOST_ATTEMPTS + 2):
        with suppress(library.Crash):
            await library.recover()
    assert [one.status for one in await library.documents()] == ["ready", "failed", "ready"]


async def test_a_refused_upload_leaves_no_file(library):
    with pytest.raises(Invalid):
        await add_documents(library.store, [NewDocument(file_name="a", data_url=url) for url in ("data:,fine", "bad")])
    assert library.holds("fine")
    await library.recover()
    assert library.stores.blobs == {}

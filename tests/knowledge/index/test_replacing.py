import pytest

from chalicelib.knowledge import service
from chalicelib.knowledge.documents import delete_base, delete_document, text_of_document
from chalicelib.knowledge.index import indexer
from chalicelib.resources.principal import Principal

LONG = " ".join(f"Otter number{number} is here." for number in range(150))


async def test_the_same_bytes_under_the_same_external_id_are_no_work(library):
    await library.add({"a.txt": "walrus"}, externalId="page")
    before, blobs = await library.documents(), dict(library.stores.blobs)
    assert await library.upload({"a.txt": "walrus"}, externalId="page") == before
    assert await library.documents() == before
    assert (library.platform.queue.bodies, library.stores.blobs) == ([], blobs)


async def test_the_same_bytes_with_other_fields_change_the_document(library):
    await library.add({"a.txt": "walrus"}, externalId="page", metadata={"year": "2024"})
    await library.add({"a.txt": "walrus"}, externalId="page", metadata={"year": "2025"})
    assert len((await library.search("walrus", metadata={"year": ["2025"]})).documents) == 1
    assert (await library.search("walrus", metadata={"year": ["2024"]})).documents == []


async def test_the_last_entry_of_an_upload_wins_though_it_equals_the_stored_document(library):
    await library.add({"a.txt": "walrus"}, externalId="page")
    await library.add({"b.txt": "otter", "a.txt": "walrus"}, externalId="page")
    assert await library.found("walrus otter") == ["a.txt"]


async def test_a_failed_document_is_tried_again(library):
    await library.add({"a.txt": ""}, externalId="page")
    [again] = await library.upload({"a.txt": ""}, externalId="page")
    assert again.status == "indexing"


async def test_after_every_write_of_a_swap_one_version_is_quoted(library, monkeypatch):
    monkeypatch.setattr(indexer, "ROUND_PASSAGES", 1)
    await library.add({"a.txt": "The old otter."}, externalId="page")
    transact, quoted = library.platform.table.transact, []

    async def search_after(*writes):
        await transact(*writes)
        [hit] = (await library.search("otter")).documents
        [version] = {"old" if "old" in passage.text else "new" for passage in hit.passages}
        quoted.append(version)

    library.platform.table.transact = search_after
    await library.add({"a.txt": LONG}, externalId="page")
    assert quoted == ["old"] * quoted.count("old") + ["new"] * quoted.count("new")
    assert (quoted[0], quoted[-1]) == ("old", "new")
    assert not library.holds("old otter")


async def test_a_search_that_a_swap_overtakes_still_finds_the_document(library, monkeypatch):
    await library.add({"a.txt": "The old otter."}, externalId="page")
    await library.upload({"a.txt": "The new otter."}, externalId="page")
    find = service._find

    async def swap_first(*arguments):
        await library.work()
        return await find(*arguments)

    monkeypatch.setattr(service, "_find", swap_first)
    [hit] = (await library.search("otter")).documents
    assert hit.passages[0].text == "The new otter."


async def test_the_indexed_text_stays_through_two_quick_replacements(library):
    await library.add({"a.txt": "walrus"}, externalId="page")
    await library.upload({"a.txt": "otter"}, externalId="page")
    [latest] = await library.upload({"a.txt": "heron"}, externalId="page")
    assert await library.found("walrus") == ["a.txt"]
    assert (await text_of_document(library.store, latest)).text == "walrus"
    await library.work()
    assert [library.holds(word) for word in ("walrus", "otter", "heron")] == [False, False, True]


@pytest.mark.parametrize("deleted", ["document", "base"])
async def test_deleting_during_a_swap_erases_both_versions(library, deleted):
    await library.add({"a.txt": "walrus"}, externalId="page")
    [document] = await library.upload({"a.txt": "otter"}, externalId="page")
    await (delete_base(library.store, None) if deleted == "base" else delete_document(library.store, document.id, None))
    await library.work()
    assert library.stores.blobs == {}


async def test_a_document_that_moves_to_a_group_is_hidden_from_others_at_once(library):
    await library.add({"a.txt": "walrus"}, externalId="page")
    await library.upload({"a.txt": "walrus"}, externalId="page", groupId="acme")
    library.scope = library.scope.acting_as(Principal(kind="user", user_id="u", group_id="other"))
    assert await library.found("walrus") == []


async def test_only_the_changed_passages_of_a_replacement_are_embedded(library):
    await library.add({"a.md": "# One\n\nwalrus\n\n# Two\n\notter"}, externalId="page")
    library.model.embedded.clear()
    await library.add({"a.md": "# One\n\nwalrus\n\n# Two\n\nheron"}, externalId="page")
    assert library.model.embedded == ["# Two\n\nheron"]


async def test_the_old_text_stays_when_its_replacement_fails(library):
    await library.add({"a.txt": "walrus"}, externalId="page")
    for _ in range(2):
        await library.add({"a.txt": ""}, externalId="page")
    [hit], [document] = (await library.search("walrus")).documents, await library.documents()
    assert (hit.status, hit.error) == ("failed", f"The file is empty. {indexer.EARLIER_TEXT_STAYS}")
    assert hit.passages[0].text == (await text_of_document(library.store, document)).text == "walrus"


async def test_the_text_that_a_failure_left_goes_with_the_next_good_version(library):
    for text in ("walrus", "", "otter"):
        await library.add({"a.txt": text}, externalId="page")
    assert [library.holds(word) for word in ("walrus", "otter")] == [False, True]


@pytest.mark.parametrize("fields", [{}, {"externalId": "page"}])
async def test_a_document_is_replaced_by_its_id(library, fields):
    [first] = await library.upload({"a.txt": "walrus"}, **fields)
    await library.work()
    await library.upload({"b.txt": "otter", "c.txt": "heron"}, documentId=first.id)
    assert await library.found("walrus") == ["c.txt"]
    await library.work()
    assert [(one.id, one.external_id) for one in await library.documents()] == [(first.id, first.external_id)]
    assert [library.holds(word) for word in ("walrus", "otter", "heron")] == [False, False, True]

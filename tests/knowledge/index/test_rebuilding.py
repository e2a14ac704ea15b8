import re
from contextlib import suppress
from itertools import count

import pytest

from chalicelib.knowledge.bases import change_base, describe_base
from chalicelib.knowledge.index import indexer, passages, rebuilding, state
from chalicelib.resources.knowledge import NewBase
from chalicelib.resources.patch import Patch

ROWS = "".join(f"| item{number} | {number} |\n" for number in range(100))
TEXTS = {"prices.md": f"# Prices\n\n| Thing | Euros |\n| --- | --- |\n{ROWS}", "plain.txt": "automobile"}


@pytest.fixture
def add_as_before(library, monkeypatch):
    """Indexes with an earlier recipe, which saw no headings and no tables."""

    async def add(texts, **fields):
        with monkeypatch.context() as earlier:
            earlier.setattr(state, "RECIPE", 1)
            earlier.setattr(passages, "_BLOCKS", re.compile("(?!)"))
            await library.add(texts, **fields)

    return add


async def quoted(library, query):
    return (await library.search(query)).documents[0].passages[0].text


async def outdated(library):
    return (await describe_base(library.runtime.knowledge, library.store)).index.outdated_passages


async def test_a_search_has_an_older_index_rebuilt_and_only_changed_passages_are_embedded(library, add_as_before):
    await add_as_before(TEXTS, metadata={"year": "2024"})
    documents = await library.documents()
    assert "Euros" not in await quoted(library, "item99")
    assert await outdated(library) == 3
    library.model.embedded.clear()
    await library.work()
    assert "automobile" not in library.model.embedded
    assert (await quoted(library, "item99")).startswith("# Prices\n\n| Thing | Euros |")
    assert (await outdated(library), await library.documents()) == (0, documents)
    assert len((await library.search("plain item99", metadata={"year": ["2024"]})).documents) == 2


async def test_a_crash_at_any_write_of_a_rebuild_leaves_the_base_searchable(library, add_as_before, monkeypatch):
    monkeypatch.setattr(rebuilding, "EMBEDDED_AT_ONCE", 2)
    monkeypatch.setattr(rebuilding, "REBUILD_SECONDS", 0)
    for writes in count():
        await library.new_base()
        library.stores.blobs.clear()
        await add_as_before(TEXTS)
        await library.search("wake")
        library.stores.writes_left, crashed = writes, True
        with suppress(library.Crash):
            await library.work()
            crashed = False
        library.stores.writes_left = float("inf")
        library.new_process()
        assert (await library.found("car"))[0] == "plain.txt"
        assert "item99" in await quoted(library, "item99")

        await library.recover()
        assert await outdated(library) == 0
        assert sum(info.passages for info in await library.segments()) == 3
        assert len(library.stores.blobs) == len(TEXTS) + len(await library.segments())
        if not crashed:
            break
    assert writes > 10


async def test_a_document_that_lies_in_several_segments_loses_no_row(library, add_as_before, monkeypatch):
    monkeypatch.setattr(indexer, "ROUND_PASSAGES", 1)
    rows = [f"| item{number} | {number} |" for number in range(400)]
    await add_as_before({"prices.md": "\n".join(["| Thing | Euros |", "| --- | --- |", *rows])})
    await library.search("wake")
    await library.work()
    segments = await library.runtime.knowledge.segments.read(library.store, await library.segments())
    assert {line for one in segments for row in one.rows for line in row.text.splitlines()} >= set(rows)


async def test_a_rebuild_waits_for_a_failing_model_and_so_loses_no_vector(library, add_as_before):
    await add_as_before(TEXTS)
    library.model.broken = True
    await library.search("wake")
    await library.work()
    library.model.broken = False
    assert (await outdated(library), (await library.search("car")).retrieval) == (3, "hybrid")


async def test_a_new_language_stems_the_stored_documents_again(library):
    library.model.broken = library.multilingual.broken = True
    await library.new_base(language="en")
    await library.add({"a.txt": "Возврат книги"})
    assert await library.found("книгами") == []
    await change_base(library.runtime.knowledge, library.store, Patch(NewBase, {"language": "ru"}), None)
    assert await library.found("книги") == ["a.txt"]
    await library.work()
    assert await library.found("книгами") == ["a.txt"]

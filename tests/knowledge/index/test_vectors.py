import pytest

from chalicelib.knowledge.index import writer
from tests.support.knowledge import add, new_base, search
from tests.support.server import eventually

TEXTS = {"a.txt": "automobile", "b.txt": "bicycle"}


async def outcome(library):
    results = await library.search("car")
    return results.retrieval, [hit.file_name for hit in results.documents]


async def test_meaning_finds_what_words_do_not_and_leaves_out_the_unrelated(library):
    await library.add(TEXTS)
    await library.upload({"car.txt": "not indexed yet"})
    retrieval, names = await outcome(library)
    assert (retrieval, sorted(names)) == ("hybrid", ["a.txt", "car.txt"])


async def test_the_only_passage_of_a_base_is_found_by_meaning(library):
    await library.add({"a.txt": "automobile"})
    assert await outcome(library) == ("hybrid", ["a.txt"])


async def test_a_model_that_fails_on_the_query_leaves_search_by_words(library):
    await library.add(TEXTS)
    library.model.broken = True
    results = await library.search("bicycle")
    assert (results.retrieval, results.warning, len(results.documents)) == ("lexical", "The model is down.", 1)


async def test_documents_indexed_while_the_model_is_down_get_their_vectors_later(library, monkeypatch):
    await library.add({"b.txt": "bicycle"})
    library.model.broken = True
    monkeypatch.setattr(writer, "FIRST_PAUSE_SECONDS", 200)
    await library.add({"a.txt": "automobile"})
    assert await library.found("automobile") == ["a.txt"]
    assert "The model is down." in (await library.search("car")).warning
    assert library.platform.queue.bodies == []

    library.model.broken = False
    monkeypatch.setattr("chalicelib.knowledge.index.state.Manifest.may_ask", lambda *_: True)
    assert await outcome(library) == ("lexical", [])
    await library.work()
    assert library.model.embedded == ["bicycle", "automobile"]
    assert await outcome(library) == ("hybrid", ["a.txt"])


@pytest.mark.parametrize("change", [{"model_id": "builtin/second"}, {"padding": 8}], ids=["name", "length"])
async def test_another_models_vectors_are_never_compared_and_are_made_again(library, monkeypatch, change):
    monkeypatch.setattr(writer, "EMBEDDED_AT_ONCE", 1)
    monkeypatch.setattr(writer, "BACKFILL_SECONDS", 0)
    await library.add(TEXTS)
    vars(library.model).update(change)
    assert await outcome(library) == ("lexical", [])
    library.model.embedded.clear()
    await library.work()
    assert sorted(library.model.embedded) == ["automobile", "bicycle"]
    assert await outcome(library) == ("hybrid", ["a.txt"])


def test_a_server_that_cannot_fetch_the_built_in_model_heals_with_a_providers(own_server):
    server = own_server({"SKERRY_EMBEDDINGS": "builtin"})
    base = new_base(server)
    assert add(server, base, "a.txt", "walrus")["status"] == "ready"
    results = search(server, base, "walrus")
    assert (results["retrieval"], len(results["documents"])) == ("lexical", 1)
    assert "Could not load the built-in embedding model" in results["warning"]

    server.kill()
    server.env["SKERRY_EMBEDDINGS"] = "openai-compatible/scripted-embedding"
    server.start()
    eventually(lambda: search(server, base, "walrus")["retrieval"] == "hybrid")


async def test_a_built_in_model_has_its_time_limit_for_a_few_passages_at_once(library, monkeypatch):
    embed, sizes = library.model.embed, []
    monkeypatch.setattr(library.model, "embed", lambda texts: sizes.append(len(texts)) or embed(texts))
    await library.add({f"{number}.txt": f"word{number}" for number in range(20)})
    assert sizes == [writer.BUILT_IN_AT_ONCE, 20 - writer.BUILT_IN_AT_ONCE]

import pytest

from chalicelib.knowledge.index.languages import identify

ENGLISH = "The refund is paid to the card with which you ordered."
SPANISH = "Los reembolsos se pagan a la tarjeta con la que hizo el pedido."
GERMAN = "Die alten Häuser werden im nächsten Jahr verkauft, sagte die Stadt."


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("es", "Las devoluciones tardan cinco días.", "devolución"),
        ("es", "Las devoluciones tardan cinco días.", "devolucion"),
        ("ru", "Возврат новой книги занимает пять дней.", "книгами"),
        ("ru", "Ёлка стоит в углу большой комнаты.", "елки"),
        ("de", GERMAN, "Haus"),
        ("fr", "Les chevaux sont dans les écuries.", "cheval"),
        ("fi", "Asumme suuressa talossa järven rannalla.", "talo"),
        ("tr", "Kitaplarınızı yarın kütüphaneye getirin.", "kitap"),
        ("pl", "Zamówienia wysyłamy w ciągu dwóch dni.", "zamowienie"),
    ],
)
@pytest.mark.parametrize("is_stated", [True, False])
async def test_a_word_is_found_in_its_other_forms(library, language, text, query, is_stated):
    library.model.broken = library.multilingual.broken = True
    await library.new_base(language=language if is_stated else "auto")
    await library.add({"a.txt": text})
    assert await library.found(query) == ["a.txt"]


async def test_each_document_of_a_mixed_base_has_its_own_stemmer_and_stop_words(library):
    library.model.broken = library.multilingual.broken = True
    await library.add({"en.txt": "Cast the die on the table, and you will see.", "de.txt": GERMAN, "es.txt": SPANISH})
    assert await library.found("pedidos") == ["es.txt"]
    assert await library.found("die casting") == ["en.txt"]
    assert (await library.found("die Haus"))[0] == "de.txt"


def test_an_unclear_passage_has_its_documents_language_or_else_the_usual_one():
    assert identify([SPANISH, "| 40 | 12 |", SPANISH, ENGLISH], "it") == ["es", "es", "es", "en"]
    assert identify(["| VX-2041-S | 40 | red |\n" * 20, "walrus"], "it") == ["it", "it"]


@pytest.mark.parametrize(
    ("fields", "text", "is_multilingual"),
    [
        ({"language": "auto"}, ENGLISH, False),
        ({"language": "auto"}, SPANISH, True),
        ({"language": "pt-BR"}, ENGLISH, True),
        ({"language": "en-GB"}, SPANISH, False),
        ({"language": "en", "embeddings": "multilingual"}, ENGLISH, True),
        ({"language": None}, SPANISH, False),
    ],
)
async def test_only_a_base_that_needs_the_multilingual_model_asks_it(library, fields, text, is_multilingual):
    await library.new_base(**fields)
    await library.add({"a.txt": text})
    assert (await library.search("query")).retrieval == "hybrid"
    used, unused = (library.multilingual, library.model) if is_multilingual else (library.model, library.multilingual)
    assert (used.embedded, unused.embedded) == ([text, "query"], [])


async def test_a_base_changes_its_model_once_enough_of_it_is_not_english(library):
    await library.add({f"{number}.txt": f"{ENGLISH} {number}" for number in range(12)})
    await library.add({"a.txt": SPANISH})
    assert library.multilingual.embedded == []
    await library.add({"b.txt": GERMAN})
    await library.add({f"{number}.txt": f"{ENGLISH} {number}" for number in range(12, 24)})
    assert {info.model for info in await library.segments()} == {library.multilingual.model_id}


async def test_bases_with_different_models_are_searched_together(library):
    await library.add({"a.txt": "automobile"})
    first = library.store.base_id
    await library.new_base(embeddings="multilingual")
    await library.add({"b.txt": "automobile"})
    results = await library.runtime.knowledge.search(library.scope, [first, library.store.base_id], "car", 10)
    assert (results.retrieval, sorted(hit.file_name for hit in results.documents)) == ("hybrid", ["a.txt", "b.txt"])

"""The built-in embedding models, through the real server."""

from tests.support.environment import download_variables
from tests.support.knowledge import add_all, found, new_base, post, search, upload_of
from tests.support.server import ROOT, eventually, ok

BUILT_IN = {"SKERRY_EMBEDDINGS": "", "HF_HOME": str(ROOT / ".cache" / "huggingface")}
TEXTS = {
    "1.txt": "Purchases can be returned within thirty days for a full refund.",
    "2.txt": "Parcels are delivered by courier, usually in under a week.",
    "3.txt": "Reset a forgotten password from the sign-in page.",
}


def test_by_default_search_understands_a_question_that_shares_no_word_with_its_answer(own_server):
    server = own_server(BUILT_IN | download_variables())
    base = new_base(server)
    add_all(server, base, TEXTS)
    eventually(lambda: search(server, base, "refund")["retrieval"] == "hybrid", 600)
    assert found(server, base, "I want my money back")[0] == "1.txt"
    assert found(server, base, "how long does shipping take?")[0] == "2.txt"
    assert found(server, base, "locked out of my account")[0] == "3.txt"
    assert found(server, base, "volcanoes on Jupiter's moons") == []


def test_a_base_that_is_not_in_english_answers_questions_in_any_language(own_server):
    server = own_server(BUILT_IN | download_variables())
    base = new_base(server)
    texts = {
        "1.txt": "Gli acquisti possono essere restituiti entro trenta giorni per un rimborso completo.",
        "2.txt": "I pacchi vengono consegnati dal corriere, di solito in meno di una settimana.",
        "3.txt": "Reimposta una password dimenticata dalla pagina di accesso.",
    }
    ok(post(server, base, {"documents": [upload_of(name, text) for name, text in texts.items()]}), 201)
    eventually(lambda: search(server, base, "rimborso")["retrieval"] == "hybrid", 600)
    assert found(server, base, "Ich möchte mein Geld zurück")[0] == "1.txt"
    assert found(server, base, "how long does shipping take?")[0] == "2.txt"
    assert found(server, base, "忘记密码")[0] == "3.txt"

import json
import shutil

from tests.support.assistants import Visitor
from tests.support.server import ROOT, ok
from tests.support.vendors import Call, Say


def test_one_command_loads_the_example_and_loads_it_again(own_server, model, marker, tmp_path):
    server, folder = own_server(), shutil.copytree(ROOT / "examples/bookshop", tmp_path / "bookshop")
    model.script(marker, Say(calls=[Call("search_knowledge", {"query": "express"})]), Say("€8 [source: delivery.md]"))
    loaded = server.cli("assistant", "load", folder)
    assert loaded.returncode == 0, loaded.stderr
    visitor = Visitor(server, "bookshop")

    assert visitor.say("I want a refund")["buttons"][1]["reply"] == "I want to talk to a person"
    assert visitor.say("I want to talk to a person")["escalation"]["helpDeskId"] == "orders"
    assert visitor.say("When are you open?")["content"] == "Monday to Friday, 9:00–17:00."
    assert [source["name"] for source in visitor.say(marker)["sources"]] == ["delivery.md"]

    edited = json.loads((folder / "assistant.json").read_bytes())
    del edited["assistant"]["greeting"]
    (folder / "assistant.json").write_text(json.dumps(edited), encoding="utf-8-sig")
    (folder / "knowledge/gift-cards.md").unlink()
    assert "Removed gift-cards.md." in server.cli("assistant", "load", folder).stdout
    assert "greeting" not in ok(visitor.request("GET", ""))["assistant"]
    assert len(ok(server.api.get("/knowledge/bases"))["bases"]) == 1

    assert "Cannot read" in server.cli("assistant", "load", tmp_path).stderr

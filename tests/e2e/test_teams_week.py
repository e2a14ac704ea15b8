"""A team's week with the command line, from an empty folder to a second server."""

from tests.support.server import ok
from tests.support.vendors import Call, Say

CASES = """\
agent: shop
cases:
  - name: The refund's time
    input: How long does a refund take? {marker}
    expect: {{contains: [5 days], toolsCalled: [search_knowledge], sources: [returns.md]}}
  - input: Hello.
"""


def obedient(request):
    """A model that goes by its prompt and by what it has found, so that the cases depend on what was applied."""
    sent = str(request.body)
    if "from the shop's policies" not in sent:
        return Say("A few weeks, I guess.")
    if "A refund takes 5 days" in sent:
        return Say("It takes 5 days.")
    return Say(calls=[Call("search_knowledge", {"query": "refund"})])


def succeeds(server, *arguments):
    done = server.cli(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "skerry.yaml")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_a_worse_prompt_is_caught_and_rolled_back_and_the_project_moves(own_server, model, marker, tmp_path):
    server, project, cases = own_server(), tmp_path / "shop", tmp_path / "shop/evals/refunds.yaml"
    model.script(marker, obedient)
    succeeds(server, "init", project)
    succeeds(server, "apply", project)
    cases.write_text(CASES.format(marker=marker))
    assert "1 passed, 0 failed" in succeeds(server, "eval", project / "evals/example.yaml")
    assert "2 passed, 0 failed" in succeeds(server, "eval", cases)

    (project / "agents/shop.md").write_text("Answer quickly, and look nothing up.\n")
    assert "defaultSettings.systemPrompt" in succeeds(server, "apply", project)
    worse = server.cli("eval", cases, "--against", 1)
    assert worse.returncode == 1
    assert "worse       The refund's time (1/1, now 0/1)" in worse.stdout

    assert ok(server.api.post("/agents/shop/revisions/1/restore"))["agent"]["revision"] == 3
    assert "2 passed, 0 failed" in succeeds(server, "eval", cases)

    empty = own_server()
    succeeds(server, "pull", tmp_path / "pulled")
    for _ in range(2):
        succeeds(empty, "apply", tmp_path / "pulled")
    assert ok(empty.api.get("/agents/shop"))["agent"]["revision"] == 1
    assert "2 passed, 0 failed" in succeeds(empty, "eval", cases)
    succeeds(empty, "pull", tmp_path / "again")
    assert files_in(tmp_path / "again") == files_in(tmp_path / "pulled")

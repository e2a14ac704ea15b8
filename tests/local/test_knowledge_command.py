import httpx2
import pytest
import typer

from skerry.local import api_client, importing
from skerry.local.file_sources import INLINE_BYTES
from tests.support.knowledge import add, documents, found, new_base
from tests.support.server import ok
from tests.support.site import html


def test_a_folder_is_added_with_its_failures_reported_and_again_without_doubles(shared_servers, tmp_path, marker):
    server = shared_servers("embedded")
    large = " " * INLINE_BYTES + "albatross"
    for name, text in {"a.md": "walrus", "sub/b c.txt": large, "empty.txt": "", ".git/config": "hidden"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    first = server.cli("knowledge", "add", marker, tmp_path)
    assert first.returncode == 1
    assert "Indexed 2 of 3 files" in first.stdout and "empty.txt: The file is empty." in first.stderr
    [base] = [one["id"] for one in ok(server.api.get("/knowledge/bases"))["bases"] if one["name"] == marker]
    assert found(server, base, "albatross") == ["sub/b c.txt"]

    (tmp_path / "a.md").write_text("otter")
    assert server.cli("knowledge", "add", base, tmp_path / "a.md").returncode == 0
    assert (found(server, base, "otter"), len(documents(server, base))) == (["a.md"], 3)


def test_the_rate_limit_is_waited_out_and_a_refused_file_stops_no_other(embedded, tmp_path, monkeypatch, capsys):
    base, pauses, limited = new_base(embedded), [], [httpx2.Response(429, headers={"Retry-After": "41"})]
    too_long = tmp_path / ("d" * 250) / ("e" * 250) / "b.txt"
    too_long.parent.mkdir(parents=True)
    for path in (tmp_path / "a.txt", too_long, tmp_path / "c.txt"):
        path.write_text("walrus")

    def forward(request):
        return limited.pop() if request.method == "POST" and limited else embedded.api.send(request)

    monkeypatch.setattr(api_client, "sleep", pauses.append)
    options = {"base_url": embedded.api.base_url, "headers": embedded.api.headers}
    with api_client.ApiClient(transport=httpx2.MockTransport(forward), **options) as api, pytest.raises(typer.Exit):
        importing.import_files(api, base, [tmp_path])

    assert pauses[0] == 41
    assert sorted(found(embedded, base, "walrus")) == ["a.txt", "c.txt"]
    assert "b.txt: fileName:" in capsys.readouterr().err


def run_import(client, base, folder, **options):
    with api_client.ApiClient(base_url=client.api.base_url, headers=client.api.headers) as api:
        importing.import_files(api, base, [folder], **options)
    return {document["fileName"]: document["id"] for document in documents(client, base)}


def folder_of(path, *names):
    path.mkdir()
    for name in names:
        (path / name).write_text("walrus")
    return path


def test_pruning_removes_only_what_has_left_the_folder(embedded, tmp_path):
    base, docs = new_base(embedded), folder_of(tmp_path / "docs", "a.md", "b.md")
    add(embedded, base, "uploaded.md", "walrus")
    run_import(embedded, base, folder_of(tmp_path / "docs-old", "c.md"))
    run_import(embedded, base, docs)
    (docs / "b.md").unlink()
    assert "b.md" in run_import(embedded, base, docs)
    assert sorted(run_import(embedded, base, docs, prune=True)) == ["a.md", "c.md", "uploaded.md"]


def test_a_site_is_added_and_adding_it_again_syncs_it(shared_servers, site, marker):
    server = shared_servers("embedded")
    site.pages |= {"/": html("Welcome", "/otter", "/seal"), "/otter": html("Otters swim")}
    assert "2 added" in server.cli("knowledge", "add", marker, site.url, "--exclude", "/seal").stdout
    del site.pages["/otter"]
    assert "1 unchanged, 1 removed" in server.cli("knowledge", "add", marker, site.url, "--prune").stdout


def test_a_site_that_cannot_be_read_fails_the_command(shared_servers, site, marker):
    result = shared_servers("embedded").cli("knowledge", "add", marker, site.url)
    assert (result.returncode, "It answered 404." in result.stderr) == (1, True)

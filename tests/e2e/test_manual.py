"""The manual's examples, run against a real server."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.documents import pdf
from tests.support.server import RELAY_SECRET, ROOT, ok
from tests.support.vendors import Call, ModelServer, Say

# These would reach another host, start another server, or need a value that only their reader has.
NOT_RUN = re.compile(r"…|npx|https://|skerry (serve|deploy|destroy|invoke|replay)|\bmake\b|-m bench|openssl")
# Whatever host an example names, curl connects to the test's server.
PRELUDE = """
set -euo pipefail
curl() { command curl --silent --show-error --connect-to ::127.0.0.1:3847 $CURL_OPTIONS "$@"; }
"""
GUIDES = ["tutorial.md", *sorted(f"guides/{path.name}" for path in (ROOT / "docs/guides").glob("*.md"))]
DEFAULT_RATE_LIMITS = {"SKERRY_READS_PER_MINUTE": "", "SKERRY_WRITES_PER_MINUTE": ""}
NEXT_BLOCK = "-- the next block --"


def examples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


def shell(server, script, folder, **variables):
    """Gives what the script printed, on both of its outputs."""
    path = f"{Path(sys.executable).parent}:{server.env['PATH']}"
    env = server.env | {"SKERRY_URL": server.url, "PATH": path, "CURL_OPTIONS": ""} | variables
    command = ["bash", "-c", (PRELUDE + script).replace(":3847", f":{server.port}")]
    result = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, script + result.stdout
    return result.stdout


def reply_in_a_guide(request):
    """Stands in for a capable model. It states no fact of the guides' that a document or a tool has not given it."""
    question, last = request.prompt, request.messages[-1]
    if last.role == "tool":
        return Say(last.text)
    if "capital of France" in question:
        return Say("Paris.")
    if "Sort this ticket" in question:
        return Say(json.dumps({"urgent": "checkout page is down" in question}))
    if (order := re.search(r"Where is order (\d+)", question)) and "order_status" in request.tools:
        return Say(calls=[Call("order_status", {"order": int(order[1])})])
    if "highlight" in request.tools:
        orders = re.findall(r"Order (\d+): (\d+) euros", request.system + question)
        return Say(calls=[Call("highlight", {"order": int(max(orders, key=lambda order: int(order[1]))[0])})])
    if passages := re.findall(r"(?m)^> (.*)", question):
        return Say(" ".join(passages))
    if "search_knowledge" in request.tools:
        return Say(calls=[Call("search_knowledge", {"query": question})])
    return Say("I have nothing to go on.")


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_prints_what_it_promises(own_server, tmp_path, page):
    """Its blocks run in one shell. Each line under a block must be printed by it, in order; `…` is any text."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", (ROOT / "docs" / page).read_text())
    steps = [(script, promised) for script, promised in blocks if "make run" not in script]
    assert sum(bool(promised) for _, promised in steps) >= 4
    with ModelServer() as model:
        model.script("", reply_in_a_guide)
        server = own_server(model.environment() | DEFAULT_RATE_LIMITS)
        printed = shell(server, f"echo {NEXT_BLOCK}\n".join(script for script, _ in steps), tmp_path)
    for (script, promised), output in zip(steps, printed.split(f"{NEXT_BLOCK}\n"), strict=True):
        lines = iter(output.splitlines())
        for line in promised.splitlines():
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{script}did not print {line!r}:\n{output}"


def test_the_shell_examples_succeed(own_server, tmp_path):
    server = own_server()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/refunds.md").write_text("Refunds take five days.")
    (tmp_path / "faq.pdf").write_bytes(pdf("Ask us anything."))
    for name in ("report.pdf", "figures.xlsx", "big.pdf"):
        shutil.copy(tmp_path / "faq.pdf", tmp_path / name)
    pages = sorted(path.name for path in (ROOT / "docs").glob("*.md") if path.name not in GUIDES)
    scripts = [
        script for page in pages for script in examples(page, "sh") if not NOT_RUN.search(re.sub("# .*", "", script))
    ]
    assert len(scripts) >= 14
    for script in scripts:
        credentials = {"TOKEN": server.env["SKERRY_API_TOKEN"], "RELAY_SECRET": RELAY_SECRET}
        shell(server, script, tmp_path, CURL_OPTIONS="--fail-with-body", **credentials)


def test_the_plugin_example_adds_its_tool(own_server, tmp_path):
    (tmp_path / "mine.py").write_text("\n".join(examples("plugins.md", "python")))
    server = own_server({"SKERRY_PLUGINS": str(tmp_path / "mine.py")})
    assert ok(server.api.post("/tools/shout/invoke", json={"input": {"text": "hi"}})) == {"result": "HI"}


@pytest.mark.parametrize("package", ["openai", "agents"])
def test_the_openai_example_prints_an_answer(own_server, package):
    server = own_server()
    [example] = [each for each in examples("openai.md", "python") if each.startswith(f"from {package} ")]
    script = f"TOKEN = {server.env['SKERRY_API_TOKEN']!r}\n{example}"
    command = [sys.executable, "-c", script.replace(":3847", f":{server.port}")]
    assert subprocess.run(command, env=server.env, capture_output=True, text=True).stdout == "echo: Hello\n"

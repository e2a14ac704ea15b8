"""The manual's examples, run against a real server."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.documents import pdf
from tests.support.server import RELAY_SECRET, ROOT, ok

# These would reach another host, start another server, or need a value that only their reader has.
NOT_RUN = re.compile(r"…|npx|https://|skerry (serve|deploy|destroy|invoke|replay)|\bmake\b|-m bench|openssl")
# Whatever host an example names, curl connects to the test's server.
PRELUDE = f"""
set -euo pipefail
curl() {{ command curl --silent --show-error --fail-with-body --connect-to ::127.0.0.1:3847 "$@"; }}
TOKEN=$(skerry token) RELAY_SECRET={RELAY_SECRET}
"""


def examples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


def test_the_shell_examples_succeed(own_server, tmp_path):
    server = own_server()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/refunds.md").write_text("Refunds take five days.")
    (tmp_path / "faq.pdf").write_bytes(pdf("Ask us anything."))
    for name in ("report.pdf", "figures.xlsx", "big.pdf"):
        shutil.copy(tmp_path / "faq.pdf", tmp_path / name)
    env = server.env | {"SKERRY_URL": server.url, "PATH": f"{Path(sys.executable).parent}:{server.env['PATH']}"}
    pages = sorted(path.name for path in (ROOT / "docs").glob("*.md"))
    scripts = [
        script for page in pages for script in examples(page, "sh") if not NOT_RUN.search(re.sub("# .*", "", script))
    ]
    assert len(scripts) >= 14
    for script in scripts:
        script = (PRELUDE + script).replace(":3847", f":{server.port}")
        result = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, script + result.stdout + result.stderr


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


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                    page.name
                )

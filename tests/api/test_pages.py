import re
from dataclasses import replace
from types import SimpleNamespace

import httpx2
import pytest

from chalicelib.api.call import Call
from chalicelib.api.pages import FOLDER, page_reply
from chalicelib.api.routes.console import get_console, get_reference
from chalicelib.platform.aws.blobs import S3Presigner
from chalicelib.wiring import assemble
from tests.support.assistants import new_assistant, public
from tests.support.server import ok


def directive(page, name):
    rules = dict(rule.split(" ", 1) for rule in page.headers["Content-Security-Policy"].split("; "))
    return rules[name]


def call_on_aws(platform):
    request = SimpleNamespace(context={"stage": "api"}, headers={"host": "skerry.example.test"})
    return Call(assemble(platform), request, params={})


def test_the_console_needs_no_credential_and_may_run_only_its_own_files(embedded):
    page = httpx2.get(embedded.url)
    policy = page.headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    for path in re.findall(r'"(/console/[^"]+)"', page.text):
        asset = httpx2.get(embedded.url + path)
        assert asset.status_code == 200, path
        assert httpx2.get(embedded.url + path, headers={"If-None-Match": asset.headers["etag"]}).status_code == 304


@pytest.mark.parametrize("name", ["page.html", "..%2Fapi%2Fpages.py", "%2E%2E/__init__.py", "lib"])
def test_nothing_else_is_served(embedded, name):
    assert httpx2.get(f"{embedded.url}/console/{name}").status_code == 404


def test_no_script_of_ours_sets_markup():
    ours = [path for path in FOLDER.rglob("*.js") if path.parent.name != "vendor"]
    assert (
        ours and [path for path in ours if re.search(r"innerHTML|outerHTML|AdjacentHTML", path.read_text(), re.I)] == []
    )


async def test_only_the_deployed_console_may_reach_s3_and_only_its_uploads(platform, monkeypatch):
    variables = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "eu-west-1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)  # signing sends no request
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    deployed = call_on_aws(replace(platform, presigner=S3Presigner("bucket")))
    page = await get_console(deployed)
    assert directive(page, "connect-src") == "'self' https://bucket.s3.eu-west-1.amazonaws.com/uploads/"
    assert b'src="/api/console/app.js"' in page.body
    assert directive(await get_reference(deployed), "connect-src") == "'self'"
    assert directive(await get_console(call_on_aws(platform)), "connect-src") == "'self'"


@pytest.mark.parametrize(
    ("origins", "ancestors"),
    [([], "'none'"), (["*"], "*"), (["https://a.test", "http://b.test:8080"], "https://a.test http://b.test:8080")],
)
def test_a_chat_page_is_framed_only_by_its_allowed_origins(embedded, origins, ancestors):
    page = public(embedded, new_assistant(embedded, public=True, allowedOrigins=origins), "GET", "/chat")
    assert directive(page, "frame-ancestors") == ancestors


@pytest.mark.parametrize(
    "origin",
    ["https://a.test; script-src *", "https://a.test *", "https://a.test,x", "https://a.test\n", "https://ſ.test"],
)
async def test_an_origin_cannot_add_to_the_policy(platform, origin):
    page = page_reply(call_on_aws(platform), "Help", "visitor.js", [], framed_by=[origin])
    assert page.headers["Content-Security-Policy"].endswith("; frame-ancestors 'none'")


def test_an_assistants_name_is_text_in_its_page_and_a_private_one_has_no_page(embedded):
    agent = new_assistant(embedded, public=True)
    ok(embedded.api.patch(f"/agents/{agent}", json={"branding": {"name": "</title><b>$script"}}))
    assert "<title>&lt;/title&gt;&lt;b&gt;$script</title>" in public(embedded, agent, "GET", "/chat").text
    private = new_assistant(embedded)
    assert [public(embedded, private, "GET", path).status_code for path in ("/chat", "/embed.js")] == [404, 404]

import gzip
import hmac
import re
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.budgets import refusal, set_budget
from tests.support.server import ROOT, eventually, ok
from tests.support.vendors import Say


class Hook:
    """Sends as an outsider does: with no token and no profile."""

    def __init__(self, client, **fields):
        usual = {"name": "Hook", "kind": "webhook", "prompt": "Got {{webhook.body}}", "modeId": "general"}
        self.created = ok(client.api.post("/triggers", json=usual | fields), 201)
        self.path = f"/triggers/{self.created['trigger']['id']}"
        self.url, self.secret = client.url + self.created["webhookPath"], self.created["webhookSecret"]

    def sign(self, body):
        return hmac.new(self.secret.encode(), body, "sha256").hexdigest()

    def post(self, body, headers):
        return httpx2.post(self.url, content=body, headers=headers, trust_env=False, verify=False, timeout=120)

    def send(self, body=b"{}", headers=None):
        return self.post(body, {"X-Webhook-Signature": self.sign(body)} | (headers or {}))


def runs(client):
    return ok(client.api.get("/runs"))["runs"]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{ "b":1,\r\n "a":"é\\u00e9" }'.encode(), "application/json"),
        (b"a=1&b=%20", "application/x-www-form-urlencoded"),
        (b"{broken {{webhook.body}} {{webhook.event}} \\1", "application/json"),
        (b"one stray \xff byte", "application/octet-stream"),
        (b"", "text/plain"),
    ],
)
def test_the_raw_body_is_what_is_signed_and_what_the_prompt_gets(embedded, body, content_type):
    accepted = ok(Hook(embedded).send(body, {"Content-Type": content_type}), 202)
    assert embedded.finished(accepted["runId"])["status"] == "completed"
    assert embedded.messages(accepted["threadId"])[0]["content"] == "Got " + body.decode(errors="replace")


TEXT = "Заказ 1042"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (gzip.compress(TEXT.encode(), mtime=0), {"Content-Encoding": "gzip"}),
        (gzip.compress(TEXT[:3].encode(), mtime=0) + gzip.compress(TEXT[3:].encode()), {"Content-Encoding": "GZIP"}),
        (zlib.compress(TEXT.encode()), {"Content-Encoding": "deflate"}),
        (TEXT.encode(), {"Content-Encoding": "utf-8", "Content-Type": "text/plain; charset=unheard-of"}),
        (TEXT.encode("utf-8-sig"), {}),
        (TEXT.encode("cp1251"), {"Content-Type": "text/plain; charset=windows-1251"}),
        (TEXT.encode("utf-16"), {"Content-Type": 'text/xml; charset="UTF-16"'}),
    ],
    ids=["gzip", "two gzip members", "deflate", "wrong labels", "byte order mark", "windows-1251", "utf-16"],
)
def test_the_prompt_gets_the_text_of_an_encoded_body(embedded, body, headers):
    accepted = ok(Hook(embedded).send(body, headers), 202)
    assert embedded.finished(accepted["runId"])["content"] == f"echo: Got {TEXT}"


@pytest.mark.parametrize(
    ("body", "encoding", "status"),
    [
        pytest.param(gzip.compress(b"{}"), "identity", 415, id="unlabelled gzip"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "identity", 415, id="image"),
        pytest.param(gzip.compress(b"\xff\xfe\xfd"), "gzip", 415, id="gzipped binary"),
        pytest.param(b"anything", "br", 415, id="brotli"),
        pytest.param(b"{}", "gzip", 400, id="not gzip"),
        pytest.param(gzip.compress(b"{}")[:-4], "gzip", 400, id="short gzip"),
        pytest.param(zlib.compress(b"{}")[:-2], "deflate", 400, id="short deflate"),
        pytest.param(gzip.compress(b" " * 2**20) * 900, "gzip", 413, id="900 MB of gzip"),
        pytest.param(zlib.compress(b" " * 2**21), "deflate", 413, id="2 MB of deflate"),
    ],
)
def test_a_body_that_gives_no_text_starts_no_run(embedded, body, encoding, status):
    reply = Hook(embedded).send(body, {"Content-Encoding": encoding})
    assert (reply.status_code, runs(embedded)) == (status, [])


def test_the_signature_is_of_the_compressed_bytes(embedded):
    hook = Hook(embedded)
    ok(hook.post(gzip.compress(b"{}"), {"Content-Encoding": "gzip", "X-Webhook-Signature": hook.sign(b"{}")}), 401)


def test_a_trigger_that_does_not_use_the_body_takes_any(embedded):
    ok(Hook(embedded, prompt="Something came.").send(b"\0\xff"), 202)


def test_the_commands_in_the_docs_start_a_run(embedded):
    [script] = re.findall(r"```sh\n([^`]*openssl dgst -sha256 -hmac[^`]*)```", (ROOT / "docs/triggers.md").read_text())
    hook = Hook(embedded)
    variables = {"PATH": "/usr/bin:/bin:/usr/local/bin", "WEBHOOK_SECRET": hook.secret, "WEBHOOK_URL": hook.url}
    subprocess.run(["sh", "-ec", script], env=variables, check=True, capture_output=True)
    [run] = runs(embedded)
    assert embedded.finished(run["runId"])["content"] == 'echo: Got {"order": 1042}'


def test_nothing_is_stored_for_a_wrong_signature_or_an_oversized_body(embedded):
    hook = Hook(embedded)
    for signature in [b"", b"sha256=", b"\xe9", hook.sign(b"other").encode(), hook.sign(b"{}")[:-1].encode()]:
        ok(hook.post(b"{}", {"X-Webhook-Signature": signature, "X-GitHub-Event": "ping"}), 401)
    ok(hook.post(b"{}", {"Authorization": embedded.api.headers["authorization"]}), 401)
    assert "1 MB" in ok(embedded.api.post(hook.url, content=b"x" * (2**20 + 1)), 413)["error"]
    assert not runs(embedded) and not ok(embedded.api.get("/alerts"))["alerts"]


def test_the_secret_is_shown_once_and_can_be_rotated(skerry):
    hook = Hook(skerry)
    assert hook.created["webhookUrl"] == hook.url
    shown = skerry.api.get("/triggers").text + skerry.api.patch(hook.path, json={"name": "Renamed"}).text
    assert hook.secret not in shown and "secret" not in shown.lower()
    ok(hook.send(), 202)
    rotated = ok(skerry.api.post(f"{hook.path}/rotate-secret"))
    ok(hook.send(), 401)
    hook.secret = rotated["webhookSecret"]
    ok(hook.send(), 202)
    ok(skerry.api.patch(hook.path, json={"enabled": False}))
    assert ok(hook.send(), 409)["code"] == "trigger_disabled"
    ok(skerry.api.delete(hook.path), 204)
    ok(hook.send(), 404)


def test_github_pings_and_unwanted_events_start_no_run(embedded):
    hook = Hook(embedded, events=["push"], prompt="{{webhook.event}}")
    signed = {"X-Hub-Signature-256": f"sha256={hook.sign(b'{}')}"}
    for event in ("ping", "issues"):
        ok(hook.post(b"{}", signed | {"X-GitHub-Event": event}), 200)
    assert not runs(embedded)
    accepted = ok(hook.post(b"{}", signed | {"X-GitHub-Event": "push"}), 202)
    assert embedded.finished(accepted["runId"])["content"] == "echo: push"


@pytest.mark.parametrize("header", ["Idempotency-Key", "X-GitHub-Delivery"])
def test_repeated_deliveries_give_the_first_run(embedded, header):
    hook, other = Hook(embedded), Hook(embedded)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ok(hook.send(headers={header: "d1"}), 202), range(4)))
    assert len({reply["runId"] for reply in replies}) == len(runs(embedded)) == 1
    assert ok(other.send(headers={header: "d1"}), 202)["runId"] != replies[0]["runId"]


def test_a_webhook_runs_a_workflow_whose_prompts_are_filled_in_one_pass(embedded):
    nodes = [
        {"id": "a", "agentId": "general", "prompt": "first"},
        {"id": "b", "agentId": "general", "prompt": "{{webhook.body}} {{outputs.a}}", "dependsOn": ["a"]},
    ]
    hook = Hook(embedded, prompt=None, modeId=None, graph={"nodes": nodes})
    run = embedded.finished(ok(hook.send(b"{{outputs.a}}"), 202)["runId"])
    assert run["outputs"]["b"] == "echo: {{outputs.a}} echo: first"


def test_a_webhook_can_be_tried_by_hand(embedded):
    hook = Hook(embedded)
    fired = ok(embedded.api.post(f"{hook.path}/fire", json={"variables": {"webhook.body": "a sample"}}), 202)
    assert embedded.finished(fired["runId"])["content"] == "echo: Got a sample"


def test_an_accepted_delivery_survives_a_crash_and_meets_no_rate_limit(own_server, model, marker):
    server, hold = own_server({"SKERRY_WRITES_PER_MINUTE": "1"}), threading.Event()
    model.script(marker, Say("All done", hold=hold))
    hook = Hook(server)
    accepted = [ok(hook.send(marker.encode()), 202) for _ in range(3)]
    eventually(lambda: model.requests(marker))
    server.kill()
    hold.set()
    server.start()
    assert [server.finished(each["runId"])["content"] for each in accepted] == ["All done"] * 3


def test_a_delivery_past_a_budget_is_refused_and_can_be_sent_again(embedded):
    hook, budget, delivery = Hook(embedded), set_budget(embedded, maxTokens=0), {"Idempotency-Key": "one"}
    assert refusal(hook.send(headers=delivery)) == (429, "budget_exhausted")
    ok(embedded.api.delete(f"/budgets/{budget}"), 204)
    assert ok(hook.send(headers=delivery), 202)["runId"] == runs(embedded)[0]["runId"]

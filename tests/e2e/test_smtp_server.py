"""An agent's email, through approval and TLS to a real SMTP server."""

import pytest

from tests.support.certificate import server_context
from tests.support.mailbox import Mailbox
from tests.support.server import eventually
from tests.support.vendors import Call, Say

EMAIL = {"to": "a@example.test", "subject": "Tides\r\nBcc: b@example.test", "body": "High water is at noon."}


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("trusted", [True, False])
def test_an_approved_email_goes_only_to_a_trusted_server(own_server, model, marker, tmp_path, security, trusted):
    context = server_context(pem := tmp_path / "server.pem")
    tls = {"ssl_context": context} if security == "tls" else {"tls_context": context, "require_starttls": True}
    with Mailbox("smtp-password", **tls) as box:
        env = box.environment() | {"SKERRY_SMTP_HOST": "localhost", "SKERRY_SMTP_SECURITY": security}
        server = own_server(env | ({"SSL_CERT_FILE": str(pem)} if trusted else {}))
        model.script(marker, Say(calls=[Call("send_email", EMAIL)]), Say("Done."))
        run_id = server.submit(marker, agentId=server.agent(enabledTools={"send_email": True}))["runId"]
        (pending,) = eventually(lambda: server.run(run_id).get("pendingApprovals"))
        assert box.letters == []
        server.api.post(f"/runs/{run_id}/approvals/{pending['toolCallId']}", json={"decision": "allow"})
        ending = [event for event in server.events(run_id) if event["type"].startswith("TOOL_CALL")][-1]
    if trusted:
        (letter,) = box.letters
        assert (letter.recipients, letter.text, letter.message["Bcc"]) == ([EMAIL["to"]], EMAIL["body"], None)
        assert ending["result"] == {"sent": True, "messageId": letter.message["Message-ID"]}
    else:
        assert "No email was sent" in ending["error"] and "certificate" in ending["error"] and box.letters == []

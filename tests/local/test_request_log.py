import json
import threading

from tests.support.scripts import output_of
from tests.support.server import TOKEN, eventually, ok
from tests.support.vendors import Say


def lines(server):
    return [json.loads(line) for line in server.log().splitlines() if line.startswith("{")]


def test_each_request_and_run_has_one_line_with_ids_and_no_content(own_server, model, marker):
    server, hold = own_server({"SKERRY_LOG_REQUESTS": ""}), threading.Event()
    model.script(marker, Say("A private answer."), Say("Never.", hold=hold))
    done = server.ask(marker)
    cancelled = server.submit(marker)["runId"]
    eventually(lambda: len(model.requests(marker)) == 2)
    ok(server.api.post(f"/runs/{cancelled}/cancel"))
    hold.set()
    server.api.get("/threads/private?q=private")
    server.stop()

    requests = [(line["method"], line["path"], line["status"]) for line in lines(server) if "request_id" in line]
    assert requests == [
        ("POST", "/v1/runs", 200),
        ("POST", "/v1/runs", 202),
        ("POST", "/v1/runs/{id}/cancel", 200),
        ("GET", "/v1/threads/{id}", 404),
    ]
    runs = [(line["run_id"], line["status"]) for line in lines(server) if line["message"] == "The run ended."]
    assert runs == [(done["runId"], "completed"), (cancelled, "cancelled")]
    assert not [word for word in (marker, "private", TOKEN) if word in json.dumps(lines(server))]


def test_a_request_that_is_refused_for_its_host_has_a_line_too(own_server):
    server = own_server({"SKERRY_LOG_REQUESTS": "true"})
    server.api.get("/threads", headers={"Host": "unknown.example.test"})
    server.stop()
    assert [line["status"] for line in lines(server) if "request_id" in line] == [403]


def test_output_that_nobody_reads_holds_nothing_up(tmp_path):
    source = """
        import os
        from chalicelib.platform.logs import report
        from skerry.local.request_log import request_log

        real, (_, unread) = os.dup(1), os.pipe()
        os.dup2(unread, 1)
        with request_log(True):
            for _ in range(5000):
                report("Answered.", padding="x" * 100)
        os.write(real, b"finished")
    """
    assert output_of(source, tmp_path) == "finished"

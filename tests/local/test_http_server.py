"""How the server stops."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.support.server import eventually, text_of
from tests.support.vendors import Say


def refuses_connections(server):
    try:
        httpx2.get(f"{server.url}/health", trust_env=False)
    except httpx2.ConnectError:
        return True
    return False


def test_sigterm_lets_requests_and_runs_finish_but_waits_for_no_feed(own_server, model, marker):
    server, hold = own_server({"SKERRY_DRAIN_SECONDS": "600"}), threading.Event()
    model.script(marker, *[Say("The whole answer.", hold=hold, hold_after=1)] * 3)
    with ThreadPoolExecutor() as threads, server.api.stream("GET", "/changes"):
        waiting, streamed = threads.submit(server.ask, marker), threads.submit(server.stream, marker)
        unwatched = server.submit(marker)["runId"]
        eventually(lambda: len(model.requests(marker)) == 3)
        server.process.terminate()
        eventually(lambda: refuses_connections(server))
        threading.Timer(3.5, hold.set).start()  # longer than Ctrl-C would wait
        assert waiting.result()["content"] == text_of(streamed.result()) == "The whole answer."
        assert server.process.wait(60) == 0
    server.start()
    assert (server.run(unwatched)["status"], len(model.requests(marker))) == ("completed", 3)


def test_during_the_stop_delay_it_serves_but_is_not_ready_and_a_second_signal_ends_it(own_server):
    server = own_server({"SKERRY_STOP_DELAY_SECONDS": "600"})
    server.process.terminate()
    eventually(lambda: server.app.get("/ready").status_code == 503)
    reply = server.api.get("/agents")
    assert (reply.status_code, reply.headers["connection"]) == (200, "close")
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(60) == 0


def test_a_run_that_outlasts_the_drain_goes_on_at_the_next_start(own_server, model, marker):
    server, hold = own_server({"SKERRY_DRAIN_SECONDS": "0.2"}), threading.Event()
    model.script(marker, Say("Too slow.", hold=hold, hold_after=1), Say("Done."))
    run_id = server.submit(marker)["runId"]
    eventually(lambda: model.requests(marker))
    server.process.terminate()
    assert server.process.wait(60) == 0
    hold.set()
    assert server.start().finished(run_id)["content"] == "Done."

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.keys import with_key
from tests.support.server import eventually, ok
from tests.support.vendors import Fail, Say


def samples(server):
    families = text_string_to_metric_families(server.app.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@pytest.mark.parametrize("path", ["/health", "/ready"])
def test_a_probe_needs_no_credential_and_no_known_host(skerry, path):
    assert ok(httpx2.get(skerry.url + path, headers={"Host": "pod.internal"}, trust_env=False)) == {"status": "ok"}


def test_probes_have_no_rate_limit(own_server):
    server = own_server({"SKERRY_READS_PER_MINUTE": "1"})
    assert {server.app.get(path).status_code for path in ["/health", "/ready"] * 3} == {200}


def test_metrics_are_for_those_who_may_read(embedded):
    assert httpx2.get(f"{embedded.url}/metrics", trust_env=False).status_code == 401
    assert embedded.app.get("/metrics", headers={"X-User-Id": "ada"}).status_code == 403
    assert with_key(embedded, "viewer").api.get(f"{embedded.url}/metrics").status_code == 200


def test_metrics_count_runs_model_calls_tokens_and_streams(own_server, model, marker):
    server = own_server()
    model.script(marker, Say("Hello."), Fail(401))
    usage = server.ask(marker)["usage"]
    server.post_run(marker, mode="sync")
    server.api.get("/threads/a-name-that-a-client-chose")
    with server.api.stream("GET", "/changes"):
        found = eventually(lambda: (found := samples(server))["skerry_open_streams",] == 1 and found)
    eventually(lambda: samples(server)["skerry_open_streams",] == 0)

    assert all(name.startswith("skerry_") for name, *_ in found)
    assert "a-name-that-a-client-chose" not in str(found)
    assert (found["skerry_runs_total", "completed"], found["skerry_runs_total", "error"]) == (1, 1)
    assert found["skerry_run_wait_seconds_count",] == 2
    assert found["skerry_queue_age_seconds",] >= 0

    def total(name, label=None):
        return sum(value for key, value in found.items() if key[0] == name and label in (None, *key))

    assert (total("skerry_model_call_seconds_count"), total("skerry_model_errors_total")) == (1, 1)
    assert total("skerry_tokens_total", "output") == usage["outputTokens"]
    assert total("skerry_requests_total", "/v1/runs") == 2

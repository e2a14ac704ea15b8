"""One deployment on ministack, used through its API Gateway."""

import re
import threading

import pytest

from skerry.infra.template import SIZES
from tests.support import knowledge
from tests.support.documents import attach, pdf
from tests.support.ministack import kill_functions, running_ministack
from tests.support.rehearsal import Rehearsal
from tests.support.server import RELAY_SECRET, TOKEN, eventually, ok, text_of
from tests.support.syncing import assert_a_conflict_keeps_both_sides
from tests.support.user_code import OWN_APP, OWNERS, tool_source, write
from tests.support.vendors import Call, Say, key_of

SUM = Call("calculator", {"expression": "6 * 7"})


@pytest.fixture(scope="module")
def stage(model, tmp_path_factory):
    home = tmp_path_factory.mktemp("deploy")
    variables = model.environment() | {"SKERRY_API_TOKEN": TOKEN, "SKERRY_RELAY_SECRET": RELAY_SECRET}
    variables |= {"SKERRY_READS_PER_MINUTE": "0", "SKERRY_WRITES_PER_MINUTE": "0"}
    write(home / "my shop", OWN_APP | {"email.py": tool_source("named_as_a_library")})
    variables["SKERRY_PLUGINS"] = "my shop/mine.py,my shop/email.py"
    (home / "stage.env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    with running_ministack(home) as endpoint:
        stage = Rehearsal(home, endpoint)
        stage.output = stage.deploy("--env-file", "stage.env").stdout
        yield stage
        stage.disconnect()


def test_it_shows_progress_the_url_and_the_way_to_the_token(stage):
    assert "Worker: CREATE_COMPLETE" in stage.output and f"https://{stage.id_of('RestAPI')}." in stage.output
    assert "--show token" in stage.output and TOKEN not in stage.output
    assert stage.cli("deploy", "--show", "token").stdout == f"{TOKEN}\n"


def test_the_api_has_one_address(stage):
    published = stage.aws("apigateway").get_stages(restApiId=stage.id_of("RestAPI"))["item"]
    assert [one["stageName"] for one in published] == ["api"]


def test_an_agent_runs_by_way_of_the_queue_and_the_log_holds_no_prompt(stage, model, marker):
    model.script(marker, Say(calls=[SUM]), Say("It is 42."))
    run_id = stage.submit(marker, agentId=stage.agent(enabledTools={"calculator": True}))["runId"]
    events = stage.events(run_id)
    assert text_of(events) == "It is 42." and events[-1]["type"] == "GENERATION_COMPLETE"
    assert [event["result"] for event in events if event["type"] == "TOOL_CALL_COMPLETED"] == [{"value": 42}]
    eventually(lambda: stage.lines_about(run_id) and '"RunsCompleted"' in stage.log_of("Worker"), 120)
    assert stage.lines_about(run_id)[-1]["status"] == "completed"
    logs = "".join(map(stage.log_of, SIZES))
    assert not [secret for secret in (marker, TOKEN, key_of("openai-compatible")) if secret in logs]


def test_a_plain_run_stays_on_the_small_worker(stage, marker):
    run_id = stage.ask(marker)["runId"]
    eventually(lambda: "completed" in [line.get("status") for line in stage.lines_about(run_id, "SmallWorker")], 120)
    assert stage.lines_about(run_id, "Worker") == []


@pytest.mark.parametrize(("name", "result"), [("owners", OWNERS), ("named_as_a_library", 1)])
def test_plugin_files_are_deployed_with_their_own_modules(stage, name, result):
    assert ok(stage.api.post(f"/tools/{name}/invoke", json={"input": {}})) == {"result": result}


def test_unknown_routes_and_wrong_methods_get_our_own_answers(stage):
    assert ok(stage.api.get("/nothing/here"), 404)["code"] == "unknown_route"
    assert ok(stage.api.put("/runs"), 405)["code"] == "method_not_allowed"
    assert ok(stage.api.delete("/runs/some/events"), 405)["code"] == "method_not_allowed"
    assert stage.app.get("/").headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize(
    ("language", "source"), [("javascript", "return input.n * 2"), ("python", "result = input['n'] * 2")]
)
def test_the_sandboxes_run_from_the_bundle(stage, language, source):
    fields = {"name": f"in_{language}", "description": "Doubles.", "inputSchema": {"type": "object"}}
    made = ok(stage.api.post("/functions", json=fields | {"language": language, "source": source}), 201)["function"]
    assert ok(stage.api.post(f"/functions/{made['id']}/execute", json={"input": {"n": 21}}))["result"] == 42


def test_a_laptop_syncs_with_it(stage, embedded):
    assert_a_conflict_keeps_both_sides(embedded, profile := stage.new_profile())
    profile.disconnect()


def test_a_file_is_read_from_the_bundle_and_comes_back_byte_for_byte(stage):
    data = pdf("High water at noon.") + b"%" + bytes(range(128, 256))
    attachment = attach(stage, data, "tides.pdf")
    assert "High water at noon." in attachment["extractedContent"]
    assert stage.api.get(f"/attachments/{attachment['id']}/content").content == data


def test_the_worker_indexes_a_document(stage):
    base = knowledge.new_base(stage)
    ok(knowledge.post(stage, base, knowledge.upload_of("tides.md", "Spring tides follow the full moon.")), 201)
    eventually(lambda: not knowledge.documents(stage, base, status="indexing"), 300)
    assert [hit["fileName"] for hit in knowledge.search(stage, base, "tide")["documents"]] == ["tides.md"]


def test_the_console_finds_its_files_under_the_stage(stage):
    paths = re.findall(r'(?:href|src)="([^"]+)"', stage.app.get("/").text)
    assert "/api/console/app.js" in paths
    assert {stage.app.get(path.removeprefix("/api")).status_code for path in paths} == {200}


def test_a_run_longer_than_one_invocation_goes_on_in_the_next(stage, model, marker):
    model.script(marker, Say(calls=[SUM]), Say(calls=[SUM]), Say("Done."))
    worker = {"FunctionName": stage.id_of("Worker")}
    stage.aws("lambda").update_function_configuration(**worker, Timeout=200)  # less than a model call is allowed
    answer = stage.ask(marker, agentId=stage.agent(enabledTools={"calculator": True}))
    assert answer["content"] == "Done." and len(model.requests(marker)) == 3
    eventually(lambda: {2, 3} <= {line.get("epoch") for line in stage.lines_about(answer["runId"])}, 120)
    stage.aws("lambda").update_function_configuration(**worker, Timeout=900)


def test_a_second_deploy_keeps_data_and_settings_and_so_does_a_destroy(stage, marker):
    agent = stage.agent()
    with (stage.home / "stage.env").open("a") as variables:
        variables.write("SKERRY_PUBLIC_URL=https://localhost/mapped\n")
    assert "UPDATE_COMPLETE" in stage.deploy("--env-file", "stage.env").stdout
    assert '"/mapped/console/app.js"' in stage.app.get("/").text
    ok(stage.api.get(f"/agents/{agent}"))

    assert stage.cli("destroy", input="n\n").returncode == 1
    ok(stage.api.get(f"/agents/{agent}"))
    assert stage.cli("destroy", input="y\n").returncode == 0
    assert stage.aws("lambda").list_functions()["Functions"] == []
    stage.deploy()
    assert stage.ask(marker, agentId=agent)["status"] == "completed"


def test_the_tick_recovers_a_run_whose_worker_was_killed(stage, model, marker):
    hold = threading.Event()
    model.script(marker, Say("Half an answer", hold=hold), Say("A whole answer."))
    run_id = stage.submit(marker)["runId"]
    eventually(lambda: model.requests(marker), 120)
    kill_functions(stage.home)
    hold.set()
    eventually(lambda: len(model.requests(marker)) == 2, 400)
    assert text_of(stage.events(run_id)) == "A whole answer."
    # SQS still hides the dead worker's message, so it was the tick that brought the run back.
    assert stage.hidden_messages("SmallQueue") >= 1
    eventually(lambda: 2 in [line.get("epoch") for line in stage.lines_about(run_id, "Worker")], 120)


def test_a_stage_migrates_to_a_folder_and_back(stage, own_server, marker):
    agent, file = stage.agent(), attach(stage, b"High water at noon.", "tides.txt")
    assert "is running" in stage.cli("migrate", "aws:dev", "folder").stderr
    assert stage.cli("destroy", "--yes").returncode == 0
    assert stage.cli("migrate", "aws:dev", "folder").returncode == 0
    laptop = own_server(data_dir=stage.home / "folder")
    thread = laptop.ask(marker, agentId=agent)["threadId"]
    laptop.stop()

    assert stage.cli("destroy", "--delete-data", "--yes").returncode == 0
    assert stage.cli("migrate", "folder", "aws:dev").returncode == 0
    stage.deploy("--env-file", "stage.env")
    assert stage.api.get(f"/attachments/{file['id']}/content").content == b"High water at noon."
    assert stage.messages(thread)[0]["content"] == marker


def test_destroying_with_the_data_leaves_nothing(stage):
    result = stage.cli("destroy", "--delete-data", "--yes")
    assert result.returncode == 0, result.stderr
    assert stage.aws("dynamodb").list_tables()["TableNames"] == []
    assert stage.aws("s3").list_buckets()["Buckets"] == []
    assert stage.aws("secretsmanager").list_secrets()["SecretList"] == []

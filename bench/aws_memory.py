"""The peak memory of the two small functions on AWS under heavy work: `python -m bench.aws_memory`.

Each runs in a process of its own with the template's variables, against ministack. It needs Linux, and the
Python 3.12 of the deployment's tests.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from chalicelib.platform.aws.schema import TABLE_PROPERTIES
from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.runs.agent.worker_size import SMALL_HISTORY
from chalicelib.workers.small import MOST_TURNS
from skerry.infra.template import SIZES, template
from skerry.local.aws.localstack import connect_to
from tests.support.environment import clean_environment, free_port
from tests.support.ministack import running_ministack
from tests.support.server import TOKEN, Client, eventually, ok
from tests.support.vendors import ModelServer, Say

STREAMING = "from skerry.app import app; from chalicelib.api.web_adapter import serve; serve(app)"
WORKER = """import json, sys
from skerry.app import small_worker
for line in sys.stdin:
    small_worker(json.loads(line), None)
    print("done", flush=True)
"""
LARGEST_MESSAGE = "x" * 1_000_000


class Stage(Client):
    """The small functions alone. What they pass on to the large worker stays in its queue."""

    def __init__(self, home: Path, endpoint: str, model: ModelServer) -> None:
        connect: Callable[[str], Any] = connect_to(endpoint)
        self.sqs = connect("sqs")
        connect("dynamodb").create_table(TableName="skerry", **TABLE_PROPERTIES)
        connect("s3").create_bucket(Bucket="skerry")
        self.queue = self.sqs.create_queue(QueueName="small")["QueueUrl"]
        variables = model.environment() | {"SKERRY_API_TOKEN": TOKEN, "SKERRY_WRITES_PER_MINUTE": "0"}
        text = StageSecret(variables=variables).revealed()
        secret = connect("secretsmanager").create_secret(Name="skerry", SecretString=text)
        self.references = {
            **dict.fromkeys(("Table", "Bucket", "Secret"), "skerry"),
            "Queue": self.sqs.create_queue(QueueName="large")["QueueUrl"],
            "SmallQueue": self.queue,
            "SecretVersion": secret["VersionId"],
            "AWS::StackName": "",
        }
        self.environment, self.processes = clean_environment(home, AWS_ENDPOINT_URL=endpoint), {}

    @contextmanager
    def running(self, function: str, code: str, **extra: str) -> Iterator[None]:
        given = template()["Resources"][function]["Properties"]["Environment"]["Variables"]
        variables = {name: self.references[it["Ref"]] if isinstance(it, dict) else it for name, it in given.items()}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", code], env=self.environment | variables | extra, **pipes) as child:
            self.processes[function] = child
            try:
                yield
            finally:
                child.kill()

    def is_up(self) -> bool:
        with suppress(httpx2.ConnectError):
            return self.app.get("/health").is_success
        return False

    def run(self, message: str, **fields: object) -> str:
        """Takes a run as far as the small worker does, reads its events, and gives its thread."""
        run, worker = self.submit(message, **fields), self.processes["SmallWorker"]
        (found,) = self.sqs.receive_message(QueueUrl=self.queue, WaitTimeSeconds=10)["Messages"]
        self.sqs.delete_message(QueueUrl=self.queue, ReceiptHandle=found["ReceiptHandle"])
        print(json.dumps({"Records": [{"body": found["Body"], "receiptHandle": ""}]}), file=worker.stdin, flush=True)
        assert worker.stdout.readline() == "done\n"
        ok(self.api.post(f"/runs/{run['runId']}/cancel"))  # if it was passed on
        self.events(run["runId"])
        return run["threadId"]

    def print_peaks(self, work: str) -> None:
        for function, process in self.processes.items():
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            print(f"{int(peak[1]) >> 10:4} of {SIZES[function][0]} MB in {function:14} after {work}", flush=True)


def measure(stage: Stage, model: ModelServer) -> None:
    stage.run("Hello.")
    stage.print_peaks("a plain run")
    model.script("at length", Say(("x" * 499 + " ") * 1000))
    for name in ("anthropic/claude-sonnet-4-5", "openai/gpt-5"):
        stage.run("word " * (SMALL_HISTORY // 6) + "at length", model=name)
    stage.print_peaks("both vendors' SDKs, a long question and a long answer")
    stage.run("Hello.", input={"variables": {"many": [{}] * 99_000}})
    stage.print_peaks("a body of 99,000 JSON objects")
    thread = stage.run(LARGEST_MESSAGE)
    for _ in range(MOST_TURNS - 1):
        stage.run(LARGEST_MESSAGE, threadId=thread)
    stage.print_peaks(f"{MOST_TURNS} turns of 1 MB each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, running_ministack(Path(name)) as endpoint, ModelServer() as server:
        stage, port = Stage(Path(name), endpoint, server), free_port()
        with stage.running("SmallStreaming", STREAMING, AWS_LWA_PORT=str(port)), stage.running("SmallWorker", WORKER):
            eventually(stage.connect(f"http://127.0.0.1:{port}").is_up, 300)
            measure(stage, server)

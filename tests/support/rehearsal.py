"""`skerry deploy` against ministack, with the real templates and zip."""

import io
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

from skerry.infra.template import STREAMING
from skerry.local.aws.provision import emulator_session
from tests.support.environment import cached_folder, installer_environment
from tests.support.ministack import lambda_python
from tests.support.server import SKERRY, Client


def skerry(home, *arguments, endpoint="http://127.0.0.1:1", **options):
    env = installer_environment(home, AWS_ENDPOINT_URL=endpoint)
    env["PATH"] = f"{lambda_python().parent}:{env['PATH']}"
    return subprocess.run([SKERRY, *map(str, arguments)], env=env, cwd=home, capture_output=True, text=True, **options)


def out_folder(home):
    """Gives the `--out` folder of the deploys in `home`. It starts with Lambda's libraries, which are built once."""
    out = home / "out"
    if not out.exists():
        with cached_folder("deploy") as shared:
            result = skerry(home, "deploy", "--dry-run", "--out", shared)
            assert result.returncode == 0, result.stderr
            out.mkdir()
            shutil.copy(next(shared.glob("libraries-*.zip")), out)
    return out


class Rehearsal(Client):
    def __init__(self, home, endpoint):
        self.home, self.endpoint, self._session = home, endpoint, emulator_session()

    def aws(self, service):
        return self._session.client(service, endpoint_url=self.endpoint)

    def cli(self, *arguments, **options):
        return skerry(self.home, *arguments, endpoint=self.endpoint, **options)

    def deploy(self, *arguments):
        result = self.cli("deploy", "--out", out_folder(self.home), *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        self._stand_in_for_streaming()
        self.connect(f"{self.endpoint}/_aws/execute-api/{self.id_of('RestAPI')}/api")
        return result

    def id_of(self, name):
        resources = self.aws("cloudformation").describe_stack_resources(StackName="skerry-dev")["StackResources"]
        return next(found["PhysicalResourceId"] for found in resources if found["LogicalResourceId"] == name)

    def log_of(self, function):
        events = self.aws("logs").filter_log_events(logGroupName=self.id_of(f"{function}Logs"))["events"]
        return "\n".join(event["message"] for event in events)

    def lines_about(self, run_id, function="Worker"):
        """ministack waits only 5 ms for an invocation's last lines, and files late ones with the next invocation."""
        self.aws("lambda").invoke(FunctionName=self.id_of(function), Payload=b'{"Records": []}')
        return [json.loads(line) for line in self.log_of(function).splitlines() if f'"run_id":"{run_id}"' in line]

    def hidden_messages(self, queue):
        name = "ApproximateNumberOfMessagesNotVisible"
        found = self.aws("sqs").get_queue_attributes(QueueUrl=self.id_of(queue), AttributeNames=[name])
        return int(found["Attributes"][name])

    def _stand_in_for_streaming(self):
        """The only two changes to what was deployed: the adapter's layer, and the URI that asks for a stream."""
        layer = io.BytesIO()
        with zipfile.ZipFile(layer, "w") as archive:
            archive.write(Path(__file__).with_name("web_adapter_layer.py"), "python/run.py")
        functions, gateway, api = self.aws("lambda"), self.aws("apigateway"), self.id_of("RestAPI")
        published = functions.publish_layer_version(LayerName="adapter", Content={"ZipFile": layer.getvalue()})
        for name in STREAMING:
            functions.update_function_configuration(
                FunctionName=self.id_of(name), Layers=[published["LayerVersionArn"]]
            )
        for resource in gateway.get_resources(restApiId=api, limit=500, embed=["methods"])["items"]:
            for method in resource.get("resourceMethods", ()):
                where = {"restApiId": api, "resourceId": resource["id"], "httpMethod": method}
                uri = gateway.get_integration(**where)["uri"].replace("/response-streaming-", "/")
                gateway.update_integration(**where, patchOperations=[{"op": "replace", "path": "/uri", "value": uri}])

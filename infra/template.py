"""The stack that runs: Chalice's template for the app, and what Chalice cannot say."""

import json

from chalice.config import Config
from chalice.deploy import models
from chalice.deploy.appgraph import ApplicationGraphBuilder, DependencyBuilder
from chalice.package import PackageOptions, SAMTemplateGenerator, TemplateDeepMerger

from skerry.app import app

from .bundle import STREAMING_HANDLER
from .cloudformation import Json, arn, ref, resource, sub
from .libraries import PYTHON
from .roles import role_for
from .swagger import swagger

PARAMETERS = ("Table", "Bucket", "CodeBucket", "CodeKey", "Secret", "SecretVersion")
API_STAGE = "api"
ADAPTER_LAYER = "arn:aws:lambda:${AWS::Region}:753240598075:layer:LambdaAdapterLayerX86:28"
"""The Lambda Web Adapter 1.0.1."""
LONGEST_SECONDS = 900

SIZES = {
    "APIHandler": (1769, 30),
    "Streaming": (2048, LONGEST_SECONDS),
    "SmallStreaming": (512, LONGEST_SECONDS),
    "Worker": (2048, LONGEST_SECONDS),
    "SmallWorker": (512, LONGEST_SECONDS),
    "Tick": (512, 120),
}
"""Each function's megabytes and seconds. 1,769 MB buys a whole CPU, and the two largest parse documents."""
STREAMING = ("Streaming", "SmallStreaming")
QUEUE_OF = {"Worker": "Queue", "SmallWorker": "SmallQueue"}
IMPORTED_AHEAD = {"SmallStreaming": "boto3", "SmallWorker": "boto3 chalicelib.providers.wire.chat"}
"""What their first invocation would import. Lambda is reported to give a function more CPU while it starts."""


class _Offline(PackageOptions):
    """Chalice's own asks an AWS client, which a dry run must not make."""

    def __init__(self) -> None:
        pass

    def service_principal(self, service: str) -> str:
        return f"{service}.amazonaws.com"


def template(adapter_layer: str | None = None) -> Json:
    merged = TemplateDeepMerger().merge(_additions(adapter_layer), _chalice_template())
    resources = merged["Resources"]
    for worker, queue in QUEUE_OF.items():
        (delivery,) = resources[worker]["Properties"]["Events"].values()
        delivery["Properties"]["Queue"] = arn(queue)
    for name in SIZES:
        resources[name]["Properties"].pop("Tags", None)
    for name in SIZES.keys() - STREAMING:
        # Chalice says `app.worker`, but in the bundle the name `app` is left to plug-ins.
        resources[name]["Properties"]["Handler"] = f"skerry.{resources[name]['Properties']['Handler']}"
    return merged


def _chalice_template() -> Json:
    config = Config.create(
        chalice_app=app,
        app_name=app.app_name,
        manage_iam_role=False,
        iam_role_arn="replaced",
        api_gateway_stage=API_STAGE,
        api_gateway_endpoint_type="REGIONAL",  # the other kinds cut a stream sooner
    )
    parts = DependencyBuilder().build_dependencies(ApplicationGraphBuilder().build(config, API_STAGE))
    for part in parts:
        if isinstance(part, models.RestAPI):
            part.swagger_doc = swagger(app.all_routes)
    return SAMTemplateGenerator(config, _Offline()).generate(parts)


def _additions(adapter_layer: str | None) -> Json:
    resources = _queues() | {f"{name}InvokePermission": _gateway_may_invoke(name) for name in STREAMING}
    # Unless a version is named, SAM also publishes the API under a second stage, called Stage.
    resources["RestAPI"] = {"Properties": {"BinaryMediaTypes": app.api.binary_types, "OpenApiVersion": "2.0"}}
    for name in SIZES:
        logs = resource("Logs::LogGroup", RetentionInDays=30)
        resources |= {name: _function(name), f"{name}Role": role_for(name), f"{name}Logs": logs}
    # A long run sends itself to the queue again, which Lambda would stop as a loop after 16 times.
    resources["Worker"]["Properties"]["RecursiveLoop"] = "Allow"
    resources["APIHandler"]["Properties"]["Events"] = {"KeepWarm": _keep_warm()}
    for name in STREAMING:
        streaming = resources[name]["Properties"]
        streaming |= {"Handler": STREAMING_HANDLER, "Layers": [adapter_layer or sub(ADAPTER_LAYER)]}
        streaming["Environment"]["Variables"] |= {
            "AWS_LAMBDA_EXEC_WRAPPER": "/opt/bootstrap",
            "AWS_LWA_INVOKE_MODE": "response_stream",
            "AWS_LWA_PORT": "8080",
            "AWS_LWA_READINESS_CHECK_PROTOCOL": "tcp",
            "AWS_LWA_ASYNC_INIT": "true",
        }
    return {
        "Description": "Skerry's API, worker and clock.",
        "Parameters": {name: {"Type": "String"} for name in PARAMETERS},
        "Resources": resources,
        "Outputs": {"AlarmTopic": {"Value": ref("Alarms")}},
    }


def _function(name: str) -> Json:
    megabytes, seconds = SIZES[name]
    variables: Json = {
        "SKERRY_TABLE": ref("Table"),
        "SKERRY_BUCKET": ref("Bucket"),
        "SKERRY_QUEUE_URL": ref("Queue"),
        "SKERRY_SECRET_ID": ref("Secret"),
        "SKERRY_SECRET_VERSION": ref("SecretVersion"),
        "SKERRY_LOG_SERVICE": ref("AWS::StackName"),
    }
    if name in ("APIHandler", *STREAMING):
        variables["SKERRY_SMALL_QUEUE_URL"] = ref("SmallQueue")
    if name == "SmallWorker":
        variables["SKERRY_SMALL_WORKER"] = "true"
    if name in IMPORTED_AHEAD:
        variables["SKERRY_IMPORT_AHEAD"] = IMPORTED_AHEAD[name]
    return resource(
        "Serverless::Function",
        Runtime=f"python{PYTHON}",
        Architectures=["x86_64"],
        CodeUri={"Bucket": ref("CodeBucket"), "Key": ref("CodeKey")},
        MemorySize=megabytes,
        Timeout=seconds,
        Role=arn(f"{name}Role"),
        LoggingConfig={"LogGroup": ref(f"{name}Logs")},
        Environment={"Variables": variables},
    )


def _keep_warm() -> Json:
    """Slack and Discord allow a reply three seconds, which a cold start can use up. This asks for `/ready`."""
    context = {"httpMethod": "GET", "resourcePath": "/{proxy+}", "stage": API_STAGE, "identity": {"sourceIp": "timer"}}
    unused = dict.fromkeys(("headers", "multiValueQueryStringParameters", "pathParameters", "stageVariables", "body"))
    event = {"httpMethod": "GET", "path": "/ready", "requestContext": context, **unused}
    return {"Type": "Schedule", "Properties": {"Schedule": "rate(5 minutes)", "Input": json.dumps(event)}}


def _gateway_may_invoke(function: str) -> Json:
    return resource(
        "Lambda::Permission",
        FunctionName=ref(function),
        Action="lambda:InvokeFunction",
        Principal="apigateway.amazonaws.com",
        SourceArn=sub("arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${RestAPI}/*"),
    )


def _queues() -> Json:
    queue = resource(
        "SQS::Queue",
        SqsManagedSseEnabled=True,
        VisibilityTimeout=LONGEST_SECONDS + 60,
        RedrivePolicy={"deadLetterTargetArn": arn("DeadLetters"), "maxReceiveCount": 5},
    )
    return {
        **dict.fromkeys(QUEUE_OF.values(), queue),
        "DeadLetters": resource("SQS::Queue", SqsManagedSseEnabled=True, MessageRetentionPeriod=14 * 86_400),
        "Alarms": resource("SNS::Topic"),
        "DeadLettersAlarm": resource(
            "CloudWatch::Alarm",
            AlarmDescription="A message keeps failing in Skerry's worker. Its log says why.",
            Namespace="AWS/SQS",
            MetricName="ApproximateNumberOfMessagesVisible",
            Dimensions=[{"Name": "QueueName", "Value": {"Fn::GetAtt": ["DeadLetters", "QueueName"]}}],
            Statistic="Maximum",
            Period=300,
            EvaluationPeriods=1,
            Threshold=0,
            ComparisonOperator="GreaterThanThreshold",
            TreatMissingData="notBreaching",
            AlarmActions=[ref("Alarms")],
        ),
    }

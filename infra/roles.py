"""What each function may do."""

from .cloudformation import Json, arn, policy, ref, resource, sub

IN_ACCOUNT = "${AWS::Region}:${AWS::AccountId}"


def _allow(service: str, actions: str, where: Json | list[Json]) -> Json:
    return {"Effect": "Allow", "Action": [f"{service}:{action}" for action in actions.split()], "Resource": where}


STORAGE = (
    # A transaction has no action of its own: each of its parts is checked.
    _allow(
        "dynamodb",
        "GetItem Query Scan PutItem UpdateItem DeleteItem ConditionCheckItem",
        sub(f"arn:${{AWS::Partition}}:dynamodb:{IN_ACCOUNT}:table/${{Table}}"),
    ),
    _allow("s3", "GetObject PutObject DeleteObject", sub("arn:${AWS::Partition}:s3:::${Bucket}/*")),
    # Without this, S3 answers AccessDenied for a key that is not there.
    _allow("s3", "ListBucket", sub("arn:${AWS::Partition}:s3:::${Bucket}")),
    _allow("sqs", "SendMessage", arn("Queue")),
    _allow("secretsmanager", "GetSecretValue", ref("Secret")),
)
# SKERRY_SES_REGION may name another region than the stack's. SES also checks an identity's default configuration set.
MAIL = _allow(
    "ses",
    "SendEmail SendRawEmail",
    [sub(f"arn:${{AWS::Partition}}:ses:*:${{AWS::AccountId}}:{kind}/*") for kind in ("identity", "configuration-set")],
)
# An inference profile passes a call on to its model in any of several regions, and both must be allowed.
CLAUDE = _allow(
    "bedrock",
    "InvokeModelWithResponseStream",
    [
        sub("arn:${AWS::Partition}:bedrock:*::foundation-model/anthropic.*"),
        sub("arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*.anthropic.*"),
    ],
)
RECEIVING = "ReceiveMessage DeleteMessage GetQueueAttributes"
STARTING_RUNS = _allow("sqs", "SendMessage", arn("SmallQueue"))

# The API calls a model too, to read the text in an uploaded picture.
BEYOND_STORAGE = {
    "APIHandler": [MAIL, CLAUDE, STARTING_RUNS],
    "Streaming": [MAIL, CLAUDE, STARTING_RUNS],
    "SmallStreaming": [MAIL, CLAUDE, STARTING_RUNS],
    "Worker": [MAIL, CLAUDE, _allow("sqs", RECEIVING, arn("Queue"))],
    "SmallWorker": [MAIL, CLAUDE, _allow("sqs", RECEIVING, arn("SmallQueue"))],
    "Tick": [],
}


def role_for(function: str) -> Json:
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    logs = _allow("logs", "CreateLogStream PutLogEvents", arn(f"{function}Logs"))
    return resource(
        "IAM::Role",
        AssumeRolePolicyDocument=policy(trust),
        Policies=[{"PolicyName": "skerry", "PolicyDocument": policy(*STORAGE, *BEYOND_STORAGE[function], logs)}],
    )

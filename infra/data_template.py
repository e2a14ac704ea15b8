"""The stack that holds data. It is apart from the functions, so that destroying and redeploying those loses nothing."""

from chalicelib.platform.aws.schema import TABLE_PROPERTIES, TIME_TO_LIVE

from .cloudformation import Json, policy, ref, resource, sub

KEPT = {"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}
BLOCKS = ("BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets")


def data_template() -> Json:
    table = resource(
        "DynamoDB::Table",
        **TABLE_PROPERTIES,
        TimeToLiveSpecification=TIME_TO_LIVE,
        PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True},
    )
    bucket = _private_bucket(
        {"Id": "unclaimed-uploads", "Status": "Enabled", "Prefix": "uploads/", "ExpirationInDays": 1},
        # A presigned URL is its own credential, so the origin need not be known.
        CorsConfiguration={
            "CorsRules": [{"AllowedMethods": ["PUT"], "AllowedOrigins": ["*"], "AllowedHeaders": ["*"]}]
        },
    )
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "Skerry's data.",
        "Resources": {
            "Table": table | KEPT,
            "Bucket": bucket | KEPT,
            "BucketPolicy": _only_over_tls("Bucket"),
            "CodeBucket": _private_bucket(),
        },
        "Outputs": {name: {"Value": ref(name)} for name in ("Table", "Bucket", "CodeBucket")},
    }


def _private_bucket(*rules: Json, **properties: object) -> Json:
    parts = {"Id": "cut-uploads", "Status": "Enabled", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}
    return resource(
        "S3::Bucket",
        PublicAccessBlockConfiguration=dict.fromkeys(BLOCKS, True),
        BucketEncryption={
            "ServerSideEncryptionConfiguration": [{"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]
        },
        LifecycleConfiguration={"Rules": [parts, *rules]},
        **properties,
    )


def _only_over_tls(bucket: str) -> Json:
    denial = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [sub(f"${{{bucket}.Arn}}"), sub(f"${{{bucket}.Arn}}/*")],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }
    return resource("S3::BucketPolicy", Bucket=ref(bucket), PolicyDocument=policy(denial))

"""The ports on DynamoDB, S3 and SQS. boto3 is imported by the first call, not by these modules."""

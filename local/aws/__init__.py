"""The backends that run the boto3 adapters against an emulator of AWS."""

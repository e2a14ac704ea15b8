"""Deploying to AWS: the template, the bundle and the stack."""

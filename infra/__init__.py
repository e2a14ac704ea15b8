"""Deploying to AWS: the template, the bundle and the stack.

This folder is imported as `skerry.infra`, so its modules import each other by relative names.
"""

"""Connectors: OAuth with other services, and the tools that act through it."""

"""Stored functions, and the sandboxes that they run in."""

"""Sync between installations. It is loaded on first use."""

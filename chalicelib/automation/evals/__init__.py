"""Trying an agent on cases, as real runs."""

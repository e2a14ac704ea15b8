"""Runs: the durable engine in `engine/`, and the agent that it carries in `agent/`."""

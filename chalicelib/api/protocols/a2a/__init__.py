"""A2A 1.0 over JSON-RPC. A run is a task, its answer an artifact, and a thread a context."""

"""Tools: the registry, the lifecycle that every call passes through, and the built-ins."""

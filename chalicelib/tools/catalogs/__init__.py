"""API catalogues: checking a request against one, sending it, and the two tools."""

"""Benchmarks. Each runs as `python -m bench.NAME`, against a server that it starts."""

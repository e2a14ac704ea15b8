"""Faults against real server processes. The method and the figures are in docs/measurements.md."""

"""Runs as OpenTelemetry traces, made from what they store anyway."""

"""Durable runs: accepting, leasing, stepping, ending and following them."""

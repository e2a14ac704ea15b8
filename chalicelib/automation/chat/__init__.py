"""Messaging: chat messages start runs, and their answers are posted back."""

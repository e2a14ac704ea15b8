"""Agents as models, for any OpenAI client."""

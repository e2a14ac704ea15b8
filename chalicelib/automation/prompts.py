"""Turning a stored prompt into a run's message."""

from collections.abc import Mapping

from chalicelib.platform.errors import Invalid, TooLarge
from chalicelib.resources.templates import PLACEHOLDER, fill
from chalicelib.runs.engine.start import MESSAGE_BYTES


def fill_prompt(prompt: str, values: Mapping[str, str]) -> str:
    """Measures before it builds, as a prompt may repeat a long value many times."""
    added = sum(len(values.get(name, "")) for name in PLACEHOLDER.findall(prompt))
    if added > MESSAGE_BYTES or len((message := fill(prompt, values)).encode()) > MESSAGE_BYTES:
        raise TooLarge("With its placeholders filled, the prompt is larger than the limit of 1 MB.")
    if not message.strip():
        raise Invalid("With its placeholders filled, the prompt is blank.")
    return message


def prompt_problem(prompt: str) -> str | None:
    if len(prompt.encode()) > MESSAGE_BYTES:
        raise TooLarge("A prompt is larger than the limit of 1 MB.")
    return None if prompt.strip() else "the prompt is blank"

"""The port for the built-in model. The emulator plugs one in; on AWS there is none."""

from typing import NamedTuple, Protocol


class LocalEndpoint(NamedTuple):
    base_url: str
    """Ends in `/v1`, and speaks Chat Completions as llama.cpp's server does."""
    api_key: str
    model_id: str
    context_length: int


class LocalModel(Protocol):
    @property
    def model_id(self) -> str:
        """What `builtin/default` stands for right now."""

    @property
    def calls_tools(self) -> bool:
        """False when that model is known to be unable to."""

    async def endpoint(self) -> LocalEndpoint:
        """Starts the model if need be, and waits until it answers. Raises `ModelError`."""

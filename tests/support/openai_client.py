"""The unmodified openai client, made to check every reply and event against its own types."""

import openai

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SHAPE = {"type": "object", "properties": {"shape": {"type": "string"}}, "required": ["shape"]}
DRAW = {"name": "draw", "description": "Draws a shape.", "parameters": SHAPE}


def openai_client(client, **options):
    """It has the credentials of one of the tests' own clients."""
    headers = {name: value for name, value in client.api.headers.items() if name.startswith("x-")}
    return openai.OpenAI(
        base_url=f"{client.url}/v1/openai",
        api_key=client.api.headers["Authorization"].removeprefix("Bearer "),
        default_headers=headers,
        _strict_response_validation=True,
        **options,
    )


def user(content):
    return {"role": "user", "content": content}

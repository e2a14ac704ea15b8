"""Short ways to write the messages and requests of a test."""

from chalicelib.providers.messages import Message, ModelRequest, Text, ToolCall, ToolResult, ToolSpec

WEATHER = ToolSpec("weather", "The weather in a city.", {"type": "object", "properties": {"city": {"type": "string"}}})
ONE_FOR_EACH_PROTOCOL = ("openai-compatible/scripted", "openai/scripted", "anthropic/scripted", "bedrock/scripted")
NOW = {"Retry-After": "0"}


def user(text, *parts):
    return Message(role="user", parts=[Text(text=text), *parts])


def assistant(text="", *parts):
    return Message(role="assistant", parts=[Text(text=text), *parts])


def call(call_id, name="weather", arguments="{}"):
    return ToolCall(id=call_id, name=name, arguments=arguments)


def result(call_id, content="sunny"):
    return Message(role="tool", parts=[ToolResult(call_id=call_id, content=content)])


def ask(model, *messages, **fields):
    """`model` is a name, a list of names, or None for the default. A string among the messages is the user's."""
    history = [user(message) if isinstance(message, str) else message for message in messages]
    return ModelRequest(models=[model] if isinstance(model, str) else model or (), messages=history, **fields)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

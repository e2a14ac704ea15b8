"""A scripted model server that speaks all three wire protocols and is as strict as the vendors.

    with ModelServer() as model:
        environment = model.environment()
        model.script("weather?", Say(calls=[Call("forecast", {"city": "Rome"})]), Say("Sunny."))
        ...
        assert model.requests("weather?")[-1].messages[-1].role == "tool"

Usage counts words. Input: those of the system prompt, and of every message's text and call arguments.
Output: those of the text and the thinking, and one for each call. When a request asks for caching, the system
prompt's words are a cache write the first time and a cache read after that; they are part of the input either way.

Any model id works. One that starts with `missing` is unknown, and `context-N` takes at most N input words.
A request that breaks a vendor's rule gets that vendor's error, uses up no turn, and is kept with its `rejection`.
"""

from tests.support.vendors.script import Call, Fail, Raw, Say
from tests.support.vendors.server import PROVIDERS, ModelServer, key_of

__all__ = ["PROVIDERS", "Call", "Fail", "ModelServer", "Raw", "Say", "key_of"]

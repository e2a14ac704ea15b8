"""The server: it routes, checks the key and the rules, and plays the script."""

import asyncio
import secrets
import socket
import threading
from contextlib import suppress
from dataclasses import replace

from tests.support.vendors import bedrock, chat, listings, messages, responses, rules
from tests.support.vendors.exchange import Exchange
from tests.support.vendors.request import Rejected, SeenRequest, Tokens
from tests.support.vendors.script import Fail, Raw, Say

PROVIDERS = {
    "anthropic": "anthropic",
    "openai": "responses",
    "perplexity": "responses",
    **dict.fromkeys(("google", "openrouter", "ollama", "poe", "mlx", "baseten", "cloudflare"), "chat"),
    "openai-compatible": "chat",
    "bedrock": "anthropic",
    "azure": "responses",
}
"""Each provider's protocol. The server also stands in for `builtin`, at `url("builtin")`."""
KEYLESS = ("ollama", "mlx", "openai-compatible")
PATHS = {"messages": "anthropic", "responses": "responses", "chat/completions": "chat"}
DIALECTS = {"anthropic": messages, "responses": responses, "chat": chat}


def key_of(provider):
    return f"test-key-for-{provider}"


class ModelServer:
    def __init__(self):
        self._scripts, self._seen = {}, []
        self._thoughtful_calls, self._cached = set(), set()
        self._connections = 0
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port = self._listener.getsockname()[1]
        self._stop = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def url(self, provider):
        return f"http://127.0.0.1:{self.port}/{provider}" + (
            "" if provider in ("anthropic", "bedrock", "azure") else "/v1"
        )

    def environment(self):
        variables = {"SKERRY_MODEL": "openai-compatible/scripted"}
        for provider in PROVIDERS:
            prefix = "SKERRY_" + provider.upper().replace("-", "_")
            variables |= {f"{prefix}_BASE_URL": self.url(provider), f"{prefix}_API_KEY": key_of(provider)}
        return variables

    def script(self, marker, *turns):
        """The replies, in order, to requests whose last user message contains `marker`. The last one repeats.

        A turn may be a function of the request. A message that follows a failed run is joined to the unanswered
        one, so it can hold two markers: the later in the text wins.
        """
        with self._lock:
            self._scripts[marker] = list(turns)

    def requests(self, marker=""):
        """The model calls whose last user message contains `marker`, oldest first, rejected ones included."""
        return [seen for seen in self.everything() if seen.protocol in DIALECTS and marker in seen.prompt]

    def everything(self):
        """Listings and embeddings too."""
        with self._lock:
            return list(self._seen)

    def drain(self):
        """Gives everything that it has seen and forgets it, so that a long load does not fill the memory."""
        with self._lock:
            seen, self._seen = self._seen, []
        return seen

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        server = await asyncio.start_server(self._converse, sock=self._listener, backlog=2048)
        await self._stop.wait()
        server.close()

    async def _converse(self, reader, writer):
        self._connections += 1
        connection = self._connections
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while True:
                    await self._answer(await Exchange.read(reader, writer), connection)
                    await writer.drain()
        finally:
            writer.close()

    async def _answer(self, exchange, connection):
        path, _, query = exchange.target.partition("?")
        provider, _, route = path.removeprefix("/").partition("/openai/v1/" if path.startswith("/azure/") else "/v1/")
        body = exchange.body
        if exchange.is_bedrock:
            provider, route, body = "bedrock", "messages", bedrock.as_messages_body(exchange)
        request = SeenRequest(PATHS.get(route, route), provider, body, exchange.headers, connection)
        dialect = DIALECTS[PROVIDERS.get(provider, "chat")]
        try:
            turn = self._turn_for(exchange, request, dialect, query)
        except Rejected as rejection:
            request.rejection = str(rejection)
            turn = Fail(rejection.status, request.rejection, code=rejection.code)
        with self._lock:
            self._seen.append(request)
        try:
            await self._play(exchange, request, dialect, turn(request) if callable(turn) else turn)
        except ConnectionError:
            request.abandoned.set()
            raise

    def _turn_for(self, exchange, request, dialect, query):
        try:
            if DIALECTS.get(request.protocol) is dialect:
                dialect.parse(request)
            self._authenticate(exchange, request)
            if request.provider == "bedrock":
                bedrock.check(exchange)
            if request.protocol == "models":
                return listings.models(request.provider, query)
            if request.protocol == "embeddings":
                return self._scripted(" ".join(request.body["input"])) or listings.embeddings(request.body["input"])
            if DIALECTS.get(request.protocol) is not dialect:
                raise Rejected("There is no such route.", 404)
            dialect.check(request)
            rules.check(request, self._thoughtful_calls)
        except (LookupError, TypeError, ValueError) as error:
            raise Rejected(f"The request is malformed: {error!r}") from error
        return self._scripted(request.prompt) or Say(f"echo: {request.prompt}")

    def _authenticate(self, exchange, request):
        if request.provider not in (*PROVIDERS, "builtin"):
            raise Rejected("There is no such route.", 404)
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if exchange.is_bedrock and key.startswith("AWS4-"):
            bedrock.check_signature(exchange)
        elif key != key_of(request.provider) and (key or request.provider not in KEYLESS):
            if request.provider == "google":
                raise Rejected("API key not valid. Please pass a valid API key.", 400)
            if exchange.is_bedrock:
                raise Rejected("Authentication failed: Please make sure your API Key is valid.", 403)
            if request.provider == "azure":
                raise Rejected("Access denied due to invalid subscription key or wrong API endpoint.", 401, "401")
            raise Rejected(f"Incorrect API key provided: {key}", 401)

    def _scripted(self, prompt):
        with self._lock:
            found = [marker for marker in self._scripts if marker in prompt]
            if not found:
                return None
            turns = self._scripts[max(found, key=lambda marker: (prompt.rindex(marker) + len(marker), len(marker)))]
            return turns.pop(0) if len(turns) > 1 else turns[0]

    async def _play(self, exchange, request, dialect, turn):
        if isinstance(turn, dict):
            exchange.send_json(turn)
        elif isinstance(turn, Fail) and exchange.is_bedrock:
            exchange.send_json(bedrock.error(turn.message), turn.status, turn.headers)
        elif isinstance(turn, Fail):
            exchange.send_json(dialect.error(request, turn.status, turn.message, turn.code), turn.status, turn.headers)
        elif isinstance(turn, Raw):
            await exchange.send_raw(turn)
        else:
            calls = [
                replace(call, id=f"call_{secrets.token_hex(8)}") if call.id is None else call for call in turn.calls
            ]
            say = replace(turn, calls=calls)
            if dialect.signs(request, say):
                self._thoughtful_calls |= {rules.call_key(request, call.id) for call in calls}
            await exchange.send_stream(dialect.stream(request, say, self._count(request, say)), say)

    def _count(self, request, say):
        cacheable = len(request.system.split()) if request.asks_for_caching else 0
        prefix = (request.provider, request.model, request.system)
        read = cacheable if prefix in self._cached else 0
        self._cached.add(prefix)
        return Tokens(request.input_tokens, say.output_tokens, read, cacheable - read)

"""A chat completion request as a run."""

from dataclasses import replace

from chalicelib.api.call import Call
from chalicelib.api.openai.retries import Attempts
from chalicelib.api.openai.shapes import ChatMessage, ChatRequest
from chalicelib.platform.errors import Invalid, TooLarge
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.attachments import save_attachment
from chalicelib.resources.base import JsonObject
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import FileSource, read_source
from chalicelib.runs.engine.messages import StoredMessage, seed_thread
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import (
    Idempotency,
    Submission,
    check_input,
    new_thread,
    on_thread,
    start_run,
    title_of,
)
from chalicelib.tools.schemas import check_schema

MAX_IMAGES = 50
INSTRUCTIONS = "client.instructions"
"""The client's system messages join the prompt as a variable's value, so they are never read as a template."""


def output_schema(body: ChatRequest) -> JsonObject | None:
    wanted = body.response_format
    if wanted is None or wanted.type == "text":
        return None
    schema: JsonObject = wanted.json_schema.json_schema if wanted.json_schema else {"type": "object"}
    check_schema(schema, "response_format.json_schema.schema")
    return schema


def _spec(agent: Agent, body: ChatRequest, asked: ChatMessage) -> RunSpec:
    # The client sends its whole history each time, so a summary would be paid for again with every request.
    settings = agent.default_settings.model_copy(update={"summarize": None})
    given = RunInput(message=asked.text or "(an image)")
    if instructions := "\n\n".join(said.text for said in body.messages if said.role in ("system", "developer")):
        settings.system_prompt += "\n\n{{" + INSTRUCTIONS + "}}"
        given.variables = {INSTRUCTIONS: instructions}
    if body.temperature is not None:
        settings.temperature = body.temperature
    check_input(given)
    return RunSpec.for_agent(
        agent.model_copy(update={"default_settings": settings}),
        given,
        output_schema=output_schema(body),
        interactive=True,
    )


async def start_chat(call: Call, body: ChatRequest, attempts: Attempts) -> StoredRun:
    if body.tools:
        raise Invalid.field("tools", "an agent's own tools run on the server, and a client cannot add any")
    turns = [said for said in body.messages if said.role in ("user", "assistant")]
    if not turns or turns[-1].role != "user" or not (turns[-1].text or turns[-1].image_urls):
        raise Invalid.field("messages", "the last message must be the user's, and not empty")
    if key := call.header("idempotency-key"):
        idempotency = Idempotency([key], body.model_dump(exclude={"stream", "stream_options"}))
        return await start_run(call.scope, lambda: _submission(call.scope, body, turns), idempotency)

    async def prepare() -> Submission:
        return replace(await _submission(call.scope, body, turns), writes=lambda run: [attempts.started(run)])

    says_retry = call.header("x-stainless-retry-count") not in (None, "0")  # from OpenAI's own clients
    return await attempts.run_to_rejoin(says_retry=says_retry) or await start_run(call.scope, prepare)


async def _submission(scope: Scope, body: ChatRequest, turns: list[ChatMessage]) -> Submission:
    """Each request has a thread of its own, archived so that a chatty client does not fill the sidebar."""
    scope.principal.require_agent(body.model)
    spec = _spec(await AGENTS.get(scope, body.model), body, turns[-1])
    urls = [url for said in turns for url in said.image_urls]
    if len(urls) > MAX_IMAGES:
        raise TooLarge(f"The messages hold {len(urls)} images, and the limit is {MAX_IMAGES}.")
    images = [await read_source(scope, FileSource(data_url=url)) for url in urls]

    thread = new_thread(scope, spec).model_copy(update={"title": title_of(spec.input.message), "archived": True})
    history = [
        Message(role="user" if said.role == "user" else "assistant", parts=[Text(text=said.text)])
        for said in turns[:-1]
    ]
    await seed_thread(scope, thread, [StoredMessage(author=scope.principal, message=said) for said in history])
    saved = [
        await save_attachment(
            scope, thread_id=thread.id, data=data, content_type=kind, file_name=f"image-{number}", type="user_upload"
        )
        for number, (data, kind) in enumerate(images, 1)
    ]
    spec.input.attachments = [attachment.id for attachment in saved] or None
    return await on_thread(scope, spec, thread.id)

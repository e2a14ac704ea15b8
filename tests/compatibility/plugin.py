"""A plug-in as a user of release 0.1.0 wrote it. It stands for their code, so it is never brought up to date."""

from pathlib import Path

from pydantic import BaseModel

from chalicelib.providers.messages import Message, ModelRequest, Text
from chalicelib.tools.tool import (
    Delegation,
    Input,
    Result,
    RiskTier,
    Source,
    Tool,
    ToolAction,
    ToolContext,
    ToolError,
    schema_of,
    typed,
)

__all__ = ["Input", "Result", "plug_in"]

ANYTHING = {"type": "object"}
SOURCE: Source = "embedded"
RISK: RiskTier = "high"


class Words(BaseModel):
    text: str
    times: int | None = None


async def shout(context: ToolContext, words: Words):
    if not words.text:
        raise ToolError("There is nothing to shout.")
    return words.text.upper() * (words.times or 1)


async def describe_context(context: ToolContext, arguments):
    return {
        "profileId": context.scope.profile_id,
        "threadId": context.thread_id,
        "runId": context.run_id,
        "agentId": context.agent and context.agent.id,
        "attachmentIds": list(context.attachment_ids),
        "visitorId": context.visitor_id,
    }


async def describe_own_context(context: ToolContext, arguments):
    """Makes a context, as a tool does that calls another."""
    own = ToolContext(
        context.scope,
        context.models,
        thread_id="thread",
        run_id="run",
        agent=context.agent,
        attachment_ids=["file"],
        visitor_id="visitor",
    )
    return await describe_context(own, arguments)


async def consult(context: ToolContext, words: Words):
    question = Message(role="user", parts=[Text(text=words.text)])
    request = ModelRequest(models=[await context.models.default_model()], messages=[question])
    return (await context.models.complete(request)).message.text


async def delegate(context: ToolContext, words: Words):
    return Delegation(agent=context.agent, message=words.text)


async def post(context: ToolContext, words: Words):
    """Acts outside: it adds a line to the file `ledger` in the server's working folder."""
    with Path("ledger").open("a") as ledger:  # noqa: ASYNC230
        print(words.text, file=ledger)
    return f"Posted {words.text}"


def plug_in(runtime):
    for name, run in {"shout": shout, "consult": consult, "delegate": delegate, "post": post}.items():
        runtime.tools.add(
            Tool(name=name, description="For tests.", input_schema=schema_of(Words), run=typed(Words, run))
        )
    for run in (describe_context, describe_own_context):
        runtime.tools.add(Tool(name=run.__name__, description="For tests.", input_schema=ANYTHING, run=run))
    pay = Tool(
        name="pay",
        description="Pays.",
        input_schema=schema_of(Words),
        run=typed(Words, post),
        repeatable=False,
        timeout_seconds=30,
        display_name="Pay",
        source=SOURCE,
        category="money",
        toolkit="bank",
        remote=False,
        actions=[ToolAction(id="send", display_name="Send", description="Sends money.", required_tier=None)],
        risk_tier=RISK,
        risk_explanation="It moves money.",
        requires_approval=lambda arguments: arguments["text"] != "nothing",
    )
    assert pay.spec.name == "pay"
    runtime.tools.add(pay)

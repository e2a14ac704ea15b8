"""The runs whose recordings are kept."""

from tests.support import knowledge
from tests.support.asking import answer, pending
from tests.support.assistants import CLASSIFIER, SHOP, Visitor, answers, catalog, message, new_assistant
from tests.support.receiver import Reply
from tests.support.server import ok
from tests.support.vendors import Call, Fail, Say

SUM = Call("calculator", {"expression": "6 * 7"})
SEARCH = Call("search_knowledge", {"query": "refund"})
PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def runs(server, model, api):
    """Yields each run with the name of its recording."""
    yield from _agent_runs(server, model)
    yield from _runs_with_context(server, model)
    base = knowledge.new_base(server)
    knowledge.add(server, base, "refunds.md", "A refund takes five days.", sourceUrl="https://example.test/refunds")
    yield from _assistant_runs(server, model, api, base)

    ok(server.api.post("/skills", json={"prompt": "Use 17 syllables.", "displayName": "Haiku"}), 201)
    model.script("A poem on refunds.", Say(calls=[Call("use_skill", {"skill": "Haiku"}), SEARCH]), Say("Five days."))
    yield "skills-and-knowledge", server.ask("A poem on refunds.", agentId=server.agent(knowledgeBaseIds=[base]))


def _agent_runs(server, model):
    tools = dict.fromkeys(("calculator", "pay", "shout", "sub_agent"), True)
    agent = server.agent(systemPrompt="Be brief.\nYou help {{name}}.", enabledTools=tools, temperature=0.5)

    def submit(text, *replies, **fields):
        model.script(text, *replies)
        return server.submit(text, agentId=agent, **fields)

    first = submit("What is 6 * 7?", Say("Let me see.", [SUM], thinking="Multiply."), Say("42."), model="anthropic/any")
    thread = {"threadId": first["threadId"], "model": "anthropic/any"}
    submit("This turn fails.", Fail(400), **thread)
    given = {"variables": {"name": "Ada"}, "tabContext": "A page about sums."}
    calls = [SUM, Call("calculator", "{oops"), Call("shout", {"text": ""})]
    yield "several-turns", submit("Once more.", Say(calls=calls), Say("Still 42."), input=given, **thread)

    calls = [Call("pay", {"text": "Ada"}), Call("pay", {"text": "Bob"}), SUM]
    run = submit("Pay both.", Say(calls=calls), Say("Only Ada is paid."))
    for request in pending(server, run["runId"], 2):
        ok(answer(server, run["runId"], request, "allow" if request["input"]["text"] == "Ada" else "deny"))
    yield "approvals", run

    model.script("Work it out.", Say(calls=[SUM]), Say("It is 42."))
    task = Call("sub_agent", {"agentId": agent, "message": "Work it out."})
    run = submit("Ask a colleague.", Say(calls=[task]), Say("They say 42."))
    yield "sub-agent-parent", run
    yield "sub-agent-child", {"runId": server.wait_for_event(run["runId"], "SUB_AGENT_STARTED")["childRunId"]}

    long = Call("shout", {"text": "ab", "times": 10_000}, id="call_long")
    read_on = Call("read_result", {"resultId": "call_long", "offset": 19_990})
    yield "long-result", submit("At length.", Say(calls=[long]), Say(calls=[read_on]), Say("That was long."))

    schema = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
    replies = Say("It is 42."), Say('{"total": "42"}'), Say('{"total": 42}')
    yield "output-repair", submit("As JSON.", *replies, outputSchema=schema)
    yield "failed-model-call", submit("Fail after a tool.", Say(calls=[SUM]), Fail(400))


def _runs_with_context(server, model):
    model.script("Use what is not there.", Say(calls=[Call("missing")]), Say("It is not there."))
    yield "unknown-tool", server.ask("Use what is not there.", agentId=server.agent(enabledTools={"calculator": True}))

    thread = ok(server.api.post("/threads", json={}), 201)["thread"]["id"]
    uploads = knowledge.upload_of("list.txt", "Buy milk."), {"fileName": "dot.png", "dataUrl": PIXEL}
    files = [ok(server.api.post("/attachments", json={"threadId": thread, **each}), 201) for each in uploads]
    given = {"attachments": [file["attachment"]["id"] for file in files]}
    request = {"agentId": server.agent(), "threadId": thread, "model": "anthropic/any"}
    yield "attachments", server.ask("Read these.", input=given, **request)
    yield "attachments-of-an-earlier-turn", server.ask("And again.", **request)

    said = [("system", "Be formal."), ("user", "I am Ada."), ("assistant", "Good day."), ("user", "Who am I?")]
    body = {"model": server.agent(), "messages": [{"role": role, "content": text} for role, text in said]}
    ok(server.api.post("/openai/chat/completions", json=body))
    yield "seeded-history", ok(server.api.get("/runs", params={"agentId": body["model"]}))["runs"][0]


def _assistant_runs(server, model, api, base):
    api.script("/v2/stock", Reply(body="In stock. " * 2000))
    ticket = {"type": "api_request", "catalogId": "shop", "method": "POST", "path": "/tickets"}
    actions = [message("One moment."), ticket, {"type": "search_knowledge", "prompt": "Be exact."}]
    block = SHOP | {
        "flows": [{"id": "refund", "name": "Money matters", "actions": actions}],
        "defaultActions": [{"type": "basic_reply", "prompt": "Greet."}],
        "apiCatalogs": [catalog(api, "POST /tickets", {"method": "GET", "path": "/stock", "public": True})],
        "classifierModel": CLASSIFIER,
    }
    settings = {"knowledgeBaseIds": [base], "systemPrompt": "Be kind."}
    agent = new_assistant(server, settings, public=True, preflight="routing", **block)
    thread = ok(server.api.post("/threads", json={}), 201)["thread"]["id"]
    speakers = {
        "owner": lambda text: server.ask(text, agentId=agent, threadId=thread),
        "visitor": Visitor(server, agent).say,
    }
    for who, say in speakers.items():
        model.script("Good day.", Fail(400), Say('{"flow": null}'), Say("Welcome."))
        yield f"assistant-basic-reply-{who}", say("Good day.")
        looking = Say("Let me look.", [SEARCH, Call("api_query", {"catalogId": "shop", "path": "/stock"})])
        written = Say("Five days [source: refunds.md], they say [source: made up].")
        model.script("My money, please.", answers(), Say('{"flow": "refund"}'), looking, written)
        yield f"assistant-flow-{who}", say("My money, please.")

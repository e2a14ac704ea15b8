"""The tools that reach outside the server."""

from chalicelib.runs.runtime import AgentExtra, Runtime
from chalicelib.runs.work import Work
from chalicelib.tools.builtin.search import SEARCH, has_search_service
from chalicelib.tools.builtin.send_email import SEND_EMAIL
from chalicelib.tools.builtin.web import WEB_BROWSING
from chalicelib.tools.connectors.calendar import CALENDAR
from chalicelib.tools.connectors.gmail import GMAIL


async def _offer_search(work: Work) -> AgentExtra | None:
    return AgentExtra(tools=(SEARCH.name,)) if work.run.agent_id == "general" else None


def plug_in(runtime: Runtime) -> None:
    for tool in (WEB_BROWSING, SEARCH, SEND_EMAIL, GMAIL, CALENDAR):
        runtime.tools.add(tool)
    if has_search_service(runtime.platform):
        runtime.prompt_notes.append(_offer_search)

"""The tools that reach outside the server."""

from chalicelib.runs.runtime import Runtime
from chalicelib.tools.builtin.search import SEARCH
from chalicelib.tools.builtin.send_email import SEND_EMAIL
from chalicelib.tools.builtin.web import WEB_BROWSING
from chalicelib.tools.connectors.calendar import CALENDAR
from chalicelib.tools.connectors.gmail import GMAIL


def plug_in(runtime: Runtime) -> None:
    for tool in (WEB_BROWSING, SEARCH, SEND_EMAIL, GMAIL, CALENDAR):
        runtime.tools.add(tool)

"""The built-in tools that need nothing outside the server."""

from chalicelib.runs.runtime import Runtime
from chalicelib.tools.builtin.calculator import CALCULATOR
from chalicelib.tools.builtin.clock import DATETIME
from chalicelib.tools.builtin.slate import SLATE
from chalicelib.tools.builtin.sub_agent import SUB_AGENT
from chalicelib.tools.long_results import READ_RESULT


def plug_in(runtime: Runtime) -> None:
    for tool in (CALCULATOR, DATETIME, SLATE, SUB_AGENT, READ_RESULT):
        runtime.tools.add(tool)

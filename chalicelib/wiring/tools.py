"""The built-in tools."""

from chalicelib.runs.runtime import Runtime
from chalicelib.tools.builtin.calculator import CALCULATOR


def plug_in(runtime: Runtime) -> None:
    runtime.tools.add(CALCULATOR)

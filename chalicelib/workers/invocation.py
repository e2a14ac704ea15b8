"""One invocation of the worker or the tick on Lambda."""

import logging
from collections.abc import Coroutine
from typing import Any

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.eventloop import drive

log = logging.getLogger(__name__)


def run_invocation(handler: Coroutine[Any, Any, None]) -> None:
    """Lambda logs the text of whatever is raised, and a library's may quote a prompt."""
    try:
        drive(handler)
    except Exception as error:
        log.exception("The invocation failed.")
        code = error.code if isinstance(error, SkerryError) else type(error).__name__
        raise SkerryError(f"The invocation failed: {code}.") from None
